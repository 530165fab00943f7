"""What training is given, and what it carries from epoch to epoch."""

from typing import Any, NamedTuple

import optax
from flax import struct
from jaxtyping import Array, Float, Int

from capsjax.features.transform import Transform
from capsjax.metrics.data_terms import DataTerms
from capsjax.metrics.diagnostics import Errors
from capsjax.models.model import Variables


class Clips(NamedTuple):
    """Clips' frames, packed end to end as in `FeatureStore`, and their classes."""

    frames: Float[Array, "total features"]
    starts: Int[Array, "clips variants"]
    lengths: Int[Array, "clips variants"]
    labels: Int[Array, " clips"]
    votes: Float[Array, "clips classes"]
    """The raters' shares, or all for the label if there are none."""


class Part(NamedTuple):
    """Some clips, padded so that every fold has one shape. Only the first `size` are real."""

    indices: Int[Array, " most"]
    size: Int[Array, ""]


class Fold(NamedTuple):
    """A fold as training sees it: it has no test side."""

    clips: Clips
    train: Part
    transform: Transform
    class_weights: Float[Array, " classes"]
    """Inverse to each class's training clips, with a mean of 1 over those clips."""
    validation: Part | None
    data_terms: DataTerms | None


class Weights(struct.PyTreeNode):
    """A model, as far as predicting needs it."""

    variables: Variables
    transform: Transform
    compressed: bool = struct.field(pytree_node=False)


class TrainState(Weights):
    """A model in training. Keys are folded from the epoch, so this is enough to resume."""

    optimiser: optax.OptState
    learning_rate: Float[Array, " *models"]
    weight_decay: Float[Array, " *models"]
    epoch: Int[Array, " *models"]
    branch: Int[Array, " *models"]
    """The adaptive loss that the next epoch uses."""
    errors: Errors


History = dict[str, Any]
"""Figures by their names in history.csv: of one epoch, or with a last axis of epochs."""
