"""The pair of dilated causal convolutions that temporal convolutional networks are made of."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from capsjax.nn.blocks import BatchNorm
from capsjax.nn.convolution import convolve
from capsjax.nn.dropout import Dropout
from capsjax.nn.masking import Mask, Steps


def present_only(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """A kernel whose taps on the past start at zero.

    A tap that reaches beyond the training window gets no gradient. Left random, it would add noise
    to every clip longer than that.
    """
    return jnp.zeros(shape).at[-1].set(nn.initializers.lecun_normal()(key, shape[1:]))


class CausalPair(nn.Module):
    """Twice: a causal convolution that keeps the width, batch norm, ReLU, dropout of channels."""

    taps: int
    dilation: int
    dropout: float

    @nn.compact
    def __call__(self, x: Steps, mask: Mask, train: bool) -> Steps:
        for layer in (1, 2):
            kernel = self.param(
                f"kernel{layer}", present_only, (self.taps, x.shape[-1], x.shape[-1])
            )
            x = convolve(x, mask, kernel, self.dilation, causal=True)
            x = nn.relu(BatchNorm(name=f"norm{layer}")(x, mask, train))
            x *= Dropout(self.dropout)(jnp.ones_like(x[..., :1, :]), train)
        return x
