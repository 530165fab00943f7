"""Beginning from weights that were trained for other classes."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from capsjax.errors import CapsjaxError
from capsjax.models.model import Variables
from capsjax.models.recipe import Recipe
from capsjax.training.compression import Axes, field_axes, variable_shapes
from capsjax.training.state import Fold

NEW_CLASS = -1


def aligned(
    saved: Variables, sources: Sequence[int], module: nn.Module, recipe: Recipe, fold: Fold
) -> Variables:
    """`saved` in the shapes of `module`, with NaN for each weight that must be drawn afresh.

    `sources` gives each class's place among the saved classes, or `NEW_CLASS`.
    """
    shapes = variable_shapes(module, recipe, fold)
    axes: Axes = jax.tree.map(lambda _: -1, shapes)
    if "classes" in module.__dataclass_fields__:
        axes = field_axes(module, "classes", recipe, fold)
    places = np.array(sources)

    def align(array: np.ndarray, like: jax.ShapeDtypeStruct, axis: int) -> np.ndarray:
        if axis >= 0 and like.shape[axis] != len(places):
            return np.full(like.shape, np.nan, like.dtype)
        if axis >= 0:
            blank = np.full_like(array.take([0], axis), np.nan)
            array = np.concatenate([array, blank], axis).take(places, axis)
        if array.shape != like.shape:
            raise ValueError(f"an array of {list(array.shape)} would be {list(like.shape)}")
        return array

    try:
        return jax.tree.map(align, saved, shapes, axes)
    except ValueError as error:
        reason = str(error)[:200]
        raise CapsjaxError(f"The weights to start from do not fit this module: {reason}") from None


def adopted(fresh: Variables, saved: Variables) -> Variables:
    return jax.tree.map(lambda new, old: jnp.where(jnp.isnan(old), new, old), fresh, saved)
