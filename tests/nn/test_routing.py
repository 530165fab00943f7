import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capsjax import route
from capsjax.nn.routing import route_over_time

pytestmark = pytest.mark.usefixtures("strict_ranks")
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
routed = jax.jit(route, static_argnames="iterations")


def route_by_loops(votes, iterations, weight=1.0):
    inputs, outputs, dim = votes.shape
    logits = np.zeros((inputs, outputs))
    for _ in range(iterations):
        couplings = np.array([np.exp(row) / np.exp(row).sum() for row in logits])
        capsules = np.zeros((outputs, dim))
        for j in range(outputs):
            s = weight * sum(couplings[i, j] * votes[i, j] for i in range(inputs))
            capsules[j] = s * np.linalg.norm(s) / (1 + s @ s)
            for i in range(inputs):
                logits[i, j] += votes[i, j] @ capsules[j]
    return capsules, couplings


@given(generators, st.sampled_from([1, 2, 3, 5]), st.floats(0.01, 2))
def test_route_matches_a_plain_loop(rng, iterations, scale):
    votes = scale * rng.normal(size=(7, 3, 5))
    for ours, theirs in zip(
        routed(votes, iterations), route_by_loops(votes, iterations), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=5e-5)


@given(generators, st.integers(1, 11))
def test_factored_routing_matches_the_loop_over_formed_votes(rng, steps):
    inputs, matrices = rng.normal(size=(11, 2, 5)), rng.normal(size=(2, 3, 5, 7)) / 3
    votes = np.einsum("tki,koid->tkod", inputs[:steps], matrices).reshape(-1, 3, 7)
    capsules, couplings = route_by_loops(votes, 3, weight=1 / steps)
    inputs[steps:] = np.nan
    ours = jax.jit(route_over_time, static_argnums=3)(inputs, matrices, np.arange(11) < steps, 3)
    np.testing.assert_allclose(ours.capsules[-1], capsules, atol=2e-5)
    np.testing.assert_allclose(
        np.array(ours.couplings)[-1, :steps].reshape(-1, 3), couplings, atol=2e-5
    )


@given(generators, st.sampled_from([0, 1e30, np.nan, np.inf]))
def test_padding_has_no_vote(rng, garbage):
    votes, mask = rng.normal(size=(7, 3, 5)), rng.permutation(7) < 4
    capsules, couplings = map(
        np.array, routed(np.where(mask[:, None, None], votes, garbage), 3, mask)
    )
    np.testing.assert_allclose(capsules, route_by_loops(votes[mask], 3)[0], atol=2e-5)
    np.testing.assert_allclose(couplings.sum(axis=1), mask, atol=1e-6)


@given(generators)
def test_order_of_inputs_and_rotation_of_votes_change_nothing_else(rng):
    votes, order = rng.normal(size=(7, 3, 5)), rng.permutation(7)
    rotation, _ = np.linalg.qr(rng.normal(size=(5, 5)))
    capsules, couplings = map(np.array, routed(votes, 3))
    moved_capsules, moved_couplings = routed(votes[order] @ rotation, 3)
    np.testing.assert_allclose(moved_capsules, capsules @ rotation, atol=5e-5)
    np.testing.assert_allclose(moved_couplings, couplings[order], atol=5e-5)


@pytest.mark.parametrize(("fill", "real"), [(0.0, True), (1.0, False), (np.nan, False)])
def test_gradients_are_zero_at_zero_and_under_padding(fill, real):
    gradient = jax.grad(lambda votes: routed(votes, 3, jnp.full(7, real))[0].sum())
    np.testing.assert_array_equal(gradient(jnp.full((7, 3, 5), fill)), 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)),), "votes must be"),
        ((np.ones((2, 3, 5)), 0), "at least one iteration"),
        ((np.ones((2, 3, 5)), 3, np.ones(3)), "mask must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        inspect.unwrap(route)(*arguments)  # as users have it, without the check of annotations
