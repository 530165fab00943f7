"""Routing by agreement (Sabour, Frosst and Hinton, 2017), for one clip."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from capsjax.nn.squash import squash
from capsjax.nn.votes import Votes, factored_votes, inputs_first, softmax_over_outputs, stored_votes


class Routing(NamedTuple):
    """What each iteration computed. The last iteration's capsules are the result."""

    logits: Float[Array, "iterations *inputs outputs"]
    couplings: Float[Array, "iterations *inputs outputs"]
    capsules: Float[Array, "iterations outputs dim"]


def route(
    votes: Float[ArrayLike, "inputs outputs dim"],
    iterations: int = 3,
    mask: Bool[ArrayLike, " inputs"] | None = None,
) -> tuple[Float[Array, "outputs dim"], Float[Array, "inputs outputs"]]:
    """Route votes to output capsules; return those and the couplings that produced them.

    An input's couplings sum to one over the outputs, or are zero where `mask` is false.

    >>> votes = jnp.array([[[2.0], [2.0]], [[2.0], [-2.0]]])  # they agree on output 0 only
    >>> print((100 * route(votes)[1]).round())
    [[97.  3.]
     [97.  3.]]
    """
    votes = jnp.asarray(votes)
    if votes.ndim != 3:
        raise ValueError(f"votes must be [inputs, outputs, dim], not {list(votes.shape)}")
    mask = jnp.ones(len(votes), bool) if mask is None else jnp.asarray(mask, bool)
    if mask.shape != votes.shape[:1]:
        raise ValueError(f"mask must be [{len(votes)}], one value an input, not {list(mask.shape)}")
    routing = route_votes(votes.astype(jnp.result_type(votes, float)), mask, iterations)
    return routing.capsules[-1], routing.couplings[-1]


def route_by_agreement(votes: Votes, iterations: int) -> Routing:
    """From b = 0, repeat: c = softmax(b) over the outputs; v = squash(Σ c û); b += û · v."""
    if iterations < 1:
        raise ValueError(f"routing needs at least one iteration, not {iterations}")

    def iteration(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Routing]:
        logits, shares = state
        couplings = jnp.where(votes.real, shares, 0)
        capsules = squash(votes.weighted_sum(couplings))
        seen = Routing(inputs_first(logits), inputs_first(couplings), capsules)
        logits += votes.agreement(capsules)
        return (logits, softmax_over_outputs(logits)), seen

    # The first softmax is written out, or the compiler would spend seconds computing it.
    zeros = jnp.zeros_like(votes.real, jax.eval_shape(votes.weighted_sum, votes.real).dtype)
    start = (zeros, zeros + 1 / votes.real.shape[-2])
    # Unrolled, the compiler drops the last agreement and whatever the caller does not read.
    return jax.lax.scan(iteration, start, length=iterations, unroll=True)[1]


def route_over_time(
    inputs: Float[Array, "time types dim_in"],
    matrices: Float[Array, "types outputs dim_in dim_out"],
    mask: Bool[Array, " time"],
    iterations: int,
) -> Routing:
    """Route the votes of matrices that all steps share."""
    return route_by_agreement(factored_votes(inputs, matrices, mask), iterations)


def route_votes(
    votes: Float[Array, "inputs outputs dim"], mask: Bool[Array, " inputs"], iterations: int
) -> Routing:
    """Route votes that are already computed."""
    return route_by_agreement(stored_votes(votes, mask), iterations)
