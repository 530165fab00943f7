"""Operations over time that padding cannot influence. Real steps come first in a sequence."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

Steps = Float[Array, "*batch time width"]
Mapped = Float[Array, "*batch time features"]
"""The same steps, in another width."""
Mask = Bool[Array, "*batch time"]


def masked(x: Steps, mask: Mask) -> Steps:
    """Zero the padding, even where it holds NaN.

    >>> x, mask = jnp.array([[1.0], [3.0], [jnp.nan]]), jnp.array([True, True, False])
    >>> masked(x, mask).tolist()
    [[1.0], [3.0], [0.0]]
    """
    return jnp.where(mask[..., None], x, 0)


def masked_mean(x: Steps, mask: Mask) -> Float[Array, "*batch width"]:
    """The mean over real steps.

    >>> x, mask = jnp.array([[1.0], [3.0], [jnp.nan]]), jnp.array([True, True, False])
    >>> masked_mean(x, mask).tolist()
    [2.0]
    """
    return masked(x, mask).sum(-2) / jnp.maximum(mask.sum(-1, keepdims=True), 1)


def mean_and_deviation(x: Steps, mask: Mask) -> Float[Array, "*batch 2*width"]:
    """The mean over real steps, then the standard deviation.

    >>> x, mask = jnp.array([[1.0], [3.0], [jnp.nan]]), jnp.array([True, True, False])
    >>> mean_and_deviation(x, mask).tolist()
    [2.0, 1.0]
    """
    mean = masked_mean(x, mask)
    variance = masked_mean(jnp.square(masked(x - mean[..., None, :], mask)), mask)
    return jnp.concatenate([mean, jnp.sqrt(variance + 1e-12)], axis=-1)


def group_steps(
    x: Steps, mask: Mask, size: int
) -> tuple[Float[Array, "*batch groups size width"], Bool[Array, "*batch groups size"]]:
    """Cut time into consecutive groups of `size` steps, padding the last."""
    spare = [(0, 0)] * (mask.ndim - 1) + [(0, -mask.shape[-1] % size)]
    x, mask = jnp.pad(masked(x, mask), [*spare, (0, 0)]), jnp.pad(mask, spare)
    mask = mask.reshape(*mask.shape[:-1], -1, size)
    return x.reshape(*mask.shape, x.shape[-1]), mask


def stack_steps(
    x: Steps, mask: Mask, size: int
) -> tuple[Float[Array, "*batch groups stacked"], Bool[Array, "*batch groups"]]:
    """Shorten time by setting each `size` steps side by side.

    >>> x, mask = jnp.array([[1.0], [3.0], [jnp.nan]]), jnp.array([True, True, False])
    >>> [part.tolist() for part in stack_steps(x, mask, 2)]
    [[[1.0, 3.0], [0.0, 0.0]], [True, False]]
    """
    x, mask = group_steps(x, mask, size)
    # A reshape would do, but on a CPU it fuses with a batch's gather into one slow loop.
    return jnp.concatenate(jnp.unstack(x, axis=-2), axis=-1), mask[..., 0]


def pool_steps(
    x: Steps, mask: Mask, size: int
) -> tuple[Float[Array, "*batch groups width"], Bool[Array, "*batch groups"]]:
    """Shorten time by averaging each `size` steps.

    >>> x, mask = jnp.array([[1.0], [3.0], [jnp.nan]]), jnp.array([True, True, False])
    >>> [part.tolist() for part in pool_steps(x, mask, 2)]
    [[[2.0], [0.0]], [True, False]]
    """
    x, mask = group_steps(x, mask, size)
    return masked_mean(x, mask), mask[..., 0]
