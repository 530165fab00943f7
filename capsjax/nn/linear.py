"""The matrix product of a layer that is applied to every step, arranged for a quick gradient.

XLA gives a CPU's quick kernels the gradient of a `[features, width]` kernel, but not that of the
usual `[width, features]` one, which takes about twice as long.
"""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def linear(
    x: Float[Array, "*steps width"], kernel: Float[Array, "width features"], **options: Any
) -> Float[Array, "*steps features"]:
    """`x @ kernel`, with `jnp.inner`'s options, such as `precision`."""
    # The barrier keeps the compiler from undoing the transposition.
    return jnp.inner(x, jax.lax.optimization_barrier(kernel.T), **options)


def _dot_general(x: Array, kernel: Array, _: Any, **options: Any) -> Array:
    return linear(x, kernel, **options)


Dense = partial(nn.Dense, dot_general=_dot_general)
"""`nn.Dense`, with the same parameters, computed by `linear`."""
