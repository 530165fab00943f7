"""The order of a sequence's steps: reversing it, and telling a layer about it."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from capsjax.nn.masking import Mask, Steps


def reverse_steps(x: Steps, mask: Mask) -> Steps:
    """Reverse each clip's real steps. The padding stays at the end, so the mask still holds."""
    source = (mask.sum(-1, keepdims=True) - jnp.ones_like(mask, int).cumsum(-1)) % mask.shape[-1]
    return jnp.take_along_axis(x, source[..., None], axis=-2, mode="promise_in_bounds")


def sinusoids(time: int, width: int) -> Float[Array, "time width"]:
    """Vaswani et al.'s positions: sin(t / 10000^(2i / width)) in column 2i, its cosine next."""
    pair, is_cosine = jnp.divmod(jnp.arange(width), 2)
    angles = jnp.outer(jnp.arange(time), 10_000 ** (-2 * pair / width))
    return jnp.where(is_cosine[None], jnp.cos(angles), jnp.sin(angles))
