"""The encoder of Whisper (Radford et al., 2022), for one clip of any length up to 30 s.

Weights keep the names and layouts of the published files. Each stage is a function of its own, so
that one compiled layer serves every depth.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from capsjax.nn.attention import attend
from capsjax.nn.convolution import convolve

Weights = dict[str, Array]
Steps = Float[Array, "steps width"]

STRIDE = 2


def embed(
    weights: Weights, mel: Float[Array, "frames bands"], mask: Bool[Array, " frames"]
) -> Steps:
    """Two convolutions, the second keeping every other frame, and the positions."""
    x = mel
    for name in ("conv1", "conv2"):
        x = convolve(x, mask, weights[f"{name}.weight"].T) + weights[f"{name}.bias"][None]
        x = _gelu(x)
    x = x[::STRIDE]
    return x + weights["embed_positions.weight"][: len(x)]


def layer(weights: Weights, x: Steps, mask: Bool[Array, " steps"], heads: int) -> Steps:
    """Self-attention, then a perceptron, each on normalised input and added to it."""
    y = normalise(weights, "self_attn_layer_norm", x)
    queries, keys, values = (
        _dense(weights, f"self_attn.{name}_proj", y).reshape(len(x), heads, -1) for name in "qkv"
    )
    attended, _ = attend(queries, keys, values, mask)
    x += _dense(weights, "self_attn.out_proj", attended.reshape(x.shape))
    y = normalise(weights, "final_layer_norm", x)
    return x + _dense(weights, "fc2", _gelu(_dense(weights, "fc1", y)))


def normalise(weights: Weights, name: str, x: Steps) -> Steps:
    standard = jax.nn.standardize(x, epsilon=1e-5)
    return standard * weights[f"{name}.weight"][None] + weights[f"{name}.bias"][None]


def _dense(weights: Weights, name: str, x: Steps) -> Float[Array, "steps features"]:
    y = jnp.inner(x, weights[f"{name}.weight"])
    return y + weights[f"{name}.bias"][None] if f"{name}.bias" in weights else y


def _gelu(x: Array) -> Array:
    return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2
