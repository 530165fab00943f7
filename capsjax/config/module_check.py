"""Checks on a module before any time is spent on it."""

import hashlib
from typing import Any

import jax
import jax.numpy as jnp

from capsjax.errors import CapsjaxError
from capsjax.features.table import FeatureSet
from capsjax.features.transform import transformed_size
from capsjax.training.batches import Batch
from capsjax.training.compression import shrunken
from capsjax.training.objective import batch_losses
from capsjax.training.trainer import Trainer


def check_module(trainer: Trainer, features: FeatureSet, classes: int) -> None:
    """Its signature, its settings and the shape of its output."""
    rate, name = trainer.recipe.compression, type(trainer.module).__name__
    module = shrunken(trainer.module, rate) if rate else trainer.module

    def forward() -> Any:
        frames, mask, _ = _example(trainer, features, classes)
        return module.init_with_output(jax.random.key(0), frames, mask, False)[0]

    try:
        logits = jax.eval_shape(forward)
    except (TypeError, ValueError) as error:
        raise CapsjaxError(f"{name}(frames, mask, train) failed: {error}") from error
    if getattr(logits, "shape", None) != (2, classes):
        raise CapsjaxError(f"{name} must return logits [batch, {classes}]; 2 clips gave {logits}.")


def computation_hash(trainer: Trainer, features: FeatureSet, classes: int) -> str:
    """Tells an edited module from the one that a folder was trained with."""

    def computation(key: jax.Array) -> Any:
        keys, batch = {"params": key, "dropout": key}, _example(trainer, features, classes)
        return trainer.module.init_with_output(keys, batch, True, method=batch_losses)

    program = jax.jit(computation).lower(jax.random.key(0)).as_text()
    return hashlib.sha256(program.encode()).hexdigest()[:16]


def _example(trainer: Trainer, features: FeatureSet, classes: int) -> Batch:
    shape = (2, trainer.recipe.window)
    frames = jnp.zeros((*shape, transformed_size(features, classes)))
    return Batch(frames, jnp.ones(shape, bool), jnp.zeros(2, int))
