"""The two sums over votes that routing needs, arranged to be quick.

Everything that has a value for each input keeps the inputs last, where a softmax vectorises.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


class Votes(NamedTuple):
    """One clip's votes û, as far as routing uses them."""

    weighted_sum: Callable[[Array], Array]
    """Couplings c → Σᵢ cᵢⱼ ûⱼ|ᵢ, [outputs, dim]."""
    agreement: Callable[[Array], Array]
    """Output capsules v → ûⱼ|ᵢ · vⱼ, shaped like the couplings."""
    real: Bool[Array, "*types outputs inputs"]
    """Which couplings belong to an input that is not padding."""


def stored_votes(votes: Float[Array, "inputs outputs dim"], mask: Bool[Array, " inputs"]) -> Votes:
    """Votes that are already computed."""
    votes = jnp.where(mask[:, None, None], votes, 0)
    return Votes(
        weighted_sum=lambda couplings: jnp.einsum("oi,iod->od", couplings, votes),
        agreement=lambda capsules: jnp.einsum("od,iod->oi", capsules, votes),
        real=jnp.broadcast_to(mask, (votes.shape[1], len(mask))),
    )


def factored_votes(
    inputs: Float[Array, "time types dim_in"],
    matrices: Float[Array, "types outputs dim_in dim_out"],
    mask: Bool[Array, " time"],
) -> Votes:
    """The votes `W[type, output] u[time, type]`, without ever forming them.

    The matrices do not depend on time, so they are applied after the sum over time, and once for
    all steps in the agreement. That sum is a mean: otherwise long clips would saturate the squash.
    """
    by_type = jnp.where(mask[None, None], jnp.moveaxis(inputs, 0, -1), 0)
    by_type = jax.lax.optimization_barrier(by_type)  # or each product would transpose them again
    steps = jnp.maximum(mask.sum(), 1)

    def weighted_sum(couplings: Array) -> Array:
        pooled = jnp.einsum("kot,kit->koi", couplings, by_type) / steps
        return jnp.einsum("koi,koid->od", pooled, matrices)

    def agreement(capsules: Array) -> Array:
        wanted = jnp.einsum("od,koid->koi", capsules, matrices)
        return jnp.einsum("koi,kit->kot", wanted, by_type)

    return Votes(weighted_sum, agreement, jnp.broadcast_to(mask, (*matrices.shape[:2], len(mask))))


def softmax_over_outputs(logits: Array) -> Array:
    return jax.nn.softmax(logits, axis=-2)


def inputs_first(values: Array) -> Array:
    """Logits or couplings in the order that readers expect."""
    return jnp.moveaxis(values, -1, 0)
