"""Remove the least useful instantiation parameters (DC-LSTM paper, section 3.2).

A module can be compressed if its fields `primary_dim` and `class_dim` are the lengths of axes of
its arrays. Those are found by seeing which ones change length with the field.
"""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from capsjax.errors import CapsjaxError
from capsjax.models.model import Variables
from capsjax.models.recipe import Recipe
from capsjax.training.objective import initial_variables, part_losses
from capsjax.training.state import Fold, Part, Weights

CAPSULE_FIELDS = ("primary_dim", "class_dim")
MOST_RANKING_CLIPS = 256

Axes = Any
"""A tree shaped like the variables: for each array, the axis that a field sizes, or -1."""


def shrunken(module: nn.Module, rate: float) -> nn.Module:
    """The architecture with `rate` of each capsule layer's dimensions gone; one always stays."""
    has_fields = all(hasattr(module, field) for field in CAPSULE_FIELDS)
    if not (has_fields and getattr(module, "capsules", True)):
        raise CapsjaxError(f"{type(module).__name__} has no capsules to compress.")
    sizes: dict[str, Any] = {
        field: max(round(getattr(module, field) * (1 - rate)), 1) for field in CAPSULE_FIELDS
    }
    return module.clone(**sizes)


def variable_shapes(module: nn.Module, recipe: Recipe, fold: Fold) -> Variables:
    return jax.eval_shape(partial(initial_variables, module, recipe), jax.random.key(0), fold)


def field_axes(module: nn.Module, field: str, recipe: Recipe, fold: Fold) -> Axes:
    def changed_axis(a: jax.ShapeDtypeStruct, b: jax.ShapeDtypeStruct) -> int:
        return next((axis for axis in range(a.ndim) if a.shape[axis] != b.shape[axis]), -1)

    wider = module.clone(**{field: getattr(module, field) + 1})
    shapes = variable_shapes(module, recipe, fold)
    if field == "classes":
        votes = jnp.pad(fold.clips.votes, ((0, 0), (0, 1)))
        fold = fold._replace(clips=fold.clips._replace(votes=votes))
    return jax.tree.map(changed_axis, shapes, variable_shapes(wider, recipe, fold))


def switch_off(variables: Variables, axes: Axes, on: Bool[Array, " dim"]) -> Variables:
    """Zero the weights that make and read the other dimensions, which are then exactly zero."""

    def switch(array: Array, axis: int) -> Array:
        others = [other for other in range(array.ndim) if other != axis]
        return array if axis < 0 else jnp.where(jnp.expand_dims(on, others), array, 0)

    return jax.tree.map(switch, variables, axes)


def keep_only(variables: Variables, axes: Axes, kept: Int[Array, " fewer"]) -> Variables:
    """Cut the other dimensions out of the arrays."""
    return jax.tree.map(lambda x, axis: x if axis < 0 else x.take(kept, axis), variables, axes)


def importance(
    module: nn.Module, recipe: Recipe, weights: Weights, fold: Fold, axes: Axes, dim: int
) -> Float[Array, " dim"]:
    """How far the loss on training clips moves when each dimension is switched off in turn."""
    train = fold.train
    count = min(len(train.indices), MOST_RANKING_CLIPS)
    sample = Part(train.indices[jnp.arange(count) * train.size // count], jnp.int32(count))

    def loss(on: Array) -> Array:
        switched = weights.replace(variables=switch_off(weights.variables, axes, on))
        return part_losses(module, recipe, switched, fold.clips, sample).loss

    losses = jax.lax.map(loss, ~jnp.eye(dim + 1, dim, dtype=bool))  # the last has every one on
    return jnp.abs(losses[:-1] - losses[-1])


def compress(module: nn.Module, recipe: Recipe, weights: Weights, fold: Fold) -> Variables:
    """The variables of the `shrunken` module."""
    variables, small = weights.variables, shrunken(module, recipe.compression)
    for field in CAPSULE_FIELDS:
        axes = field_axes(module, field, recipe, fold)
        sizes = jax.tree.map(lambda x, axis: x.shape[axis] if axis >= 0 else None, variables, axes)
        if set(jax.tree.leaves(sizes)) != {getattr(module, field)}:
            name = type(module).__name__
            raise CapsjaxError(f"{name} cannot be compressed: no axis is just {field} long.")
        changes = importance(module, recipe, weights, fold, axes, getattr(module, field))
        kept = jax.lax.top_k(changes, getattr(small, field))[1]
        variables = keep_only(variables, axes, jnp.sort(kept))
    return variables
