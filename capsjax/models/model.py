"""What the trainer needs to know about a model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from capsjax.models.recipe import Recipe

Variables = dict[str, Any]
"""Flax's collections: `params`, and any others such as `batch_stats`."""

Targets = Float[Array, "batch classes"]
"""For each clip, a distribution over the classes."""


@dataclass(frozen=True)
class Model:
    """An architecture with its default features and recipe.

    The module is built as `architecture(classes=n)`. Called as `module(frames, mask, train)` on
    frames [batch, time, features] and a mask [batch, time], it returns logits [batch, classes].
    It is trained on cross-entropy unless it has a method that returns a loss for each clip and the
    logits: `soft_objective(frames, mask, targets, train)`, or `objective` with labels for targets.
    """

    architecture: Callable[..., nn.Module]
    features: str = "cenn107"
    recipe: Recipe = field(default_factory=Recipe)
    needs_prosody: bool = False
    """The last two features must be the pitch and energy tracks."""
