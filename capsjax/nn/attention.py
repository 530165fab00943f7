"""Multi-head self-attention (Vaswani et al., 2017) over padded sequences."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from capsjax.nn.linear import Dense
from capsjax.nn.masking import Mask, Steps, masked

Heads = Float[Array, "*batch time heads dim"]


def attend(
    queries: Heads, keys: Heads, values: Heads, mask: Mask
) -> tuple[Heads, Float[Array, "*batch heads time time"]]:
    """softmax(Q Kᵀ / √dim) V over the real steps; also returns the softmax.

    >>> heads = jnp.ones((3, 1, 4))
    >>> attend(heads, heads, heads, jnp.array([True, True, False]))[1][0, 0].tolist()
    [0.5, 0.5, 0.0]
    """
    scores = _products(queries * queries.shape[-1] ** -0.5, keys)
    return _softmax_average(scores, values, mask)


def _products(queries: Heads, keys: Heads) -> Float[Array, "*batch heads time time"]:
    """Q Kᵀ, transposed: with the queries last, a softmax over the keys vectorises."""
    return jnp.einsum("...khd,...qhd->...hkq", keys, queries)


def _softmax_average(scores: Array, values: Heads, mask: Mask) -> tuple[Heads, Array]:
    """softmax(scores) V, and the softmax. It divides the small result, and not the scores."""
    scores = jnp.where(mask[..., None, :, None], scores, jnp.finfo(scores.dtype).min)
    raised = jnp.exp(scores - jax.lax.stop_gradient(scores.max(axis=-2, keepdims=True)))
    total = raised.sum(axis=-2, keepdims=True)
    attended = jnp.einsum("...khd,...hkq->...hdq", values, raised) / total
    return jnp.moveaxis(attended, -1, -3), (raised / total).mT


class MultiHeadAttention(nn.Module):
    """Self-attention that keeps the width. Sows its weights as `attention`.

    >>> x, mask = jnp.ones((2, 9, 8)), jnp.ones((2, 9), bool)
    >>> y, _ = MultiHeadAttention(heads=2).init_with_output(jax.random.key(0), x, mask)
    >>> y.shape
    (2, 9, 8)
    """

    heads: int

    @nn.compact
    def __call__(self, x: Steps, mask: Mask) -> Steps:
        width = x.shape[-1]
        if width % self.heads:
            raise ValueError(f"a width of {width} cannot be shared among {self.heads} heads")
        x = masked(x, mask)
        queries, keys, values = (
            Dense(width, name=name)(x).reshape(*mask.shape, self.heads, -1)
            for name in ("query", "key", "value")
        )
        attended, weights = attend(queries, keys, values, mask)
        self.sow("intermediates", "attention", weights)
        return Dense(width, name="output")(attended.reshape(x.shape))
