from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from capsjax.metrics.data_terms import DataTerms
from capsjax.metrics.diagnostics import Errors
from capsjax.models.recipe import Recipe
from capsjax.training.adaptive_loss import Branch, choose_branch, diagnose_weights, penalty

DATA = DataTerms(complexity=0.1, imbalance=0.5, diversity=0.5, shift=0.2)
RECIPE = Recipe(l2_strength=0.1, complexity_scale=1.0, complexity_norm=2)
PARAMS = {"dense": jnp.array([[3.0, 4.0]]), "conv": jnp.ones((1, 2, 2)), "bias": jnp.ones((2, 2))}


@pytest.mark.parametrize(
    ("overfitting", "threshold", "branch"),
    [
        (0.01, 0.02, Branch.PLAIN),
        (0.3, 0.5, Branch.PLAIN),
        (0.1, 0.02, Branch.DENSE_L2_AND_ITR),
        (0.02, 0.02, Branch.ALL_L2),
    ],
)
def test_the_first_matching_condition_wins(overfitting, threshold, branch):
    assert choose_branch(overfitting, DATA, threshold) == branch


def test_penalties_by_hand():
    errors = Errors(0.5, 1.0, 0.8)
    diagnostics = diagnose_weights(PARAMS, errors, DATA, RECIPE)
    assert diagnostics.model_complexity == pytest.approx(5 + 2)
    penalties = [penalty(PARAMS, branch, errors, DATA, RECIPE) for branch in Branch]
    assert penalties == pytest.approx([0, 0.05 * 25 + float(diagnostics.itr), 0.05 * 29])


def test_itr_has_a_gradient_and_is_bounded_where_its_divisor_crosses_zero():
    itr = partial(penalty, branch=1, data=DATA, recipe=Recipe(l2_strength=0, complexity_norm=2))
    gaps = jnp.linspace(0.1, 9, 200)
    each = jax.jit(jax.vmap(lambda gap: jax.value_and_grad(itr)(PARAMS, errors=Errors(0, gap, 1))))
    values, gradients = jax.device_get(each(gaps))
    assert abs(values).max() <= 1 and np.isfinite(gradients["dense"]).all()
    assert gradients["dense"][0].all() and not gradients["bias"].any()


def test_seeds_take_different_branches_in_one_vmapped_step(toy):
    key = jax.random.key(0)

    def first_moment(branch):
        state = toy.trainer.init(key, toy.fold).replace(branch=branch)
        state, _ = toy.trainer.step(key, state, toy.fold)
        return state.optimiser[1][0].mu["head"]

    moments = jax.device_get(jax.jit(jax.vmap(first_moment))(jnp.array([0, 2, 0])))
    matrices = moments["classes"]["kernel"]
    np.testing.assert_allclose(matrices[0], matrices[2], atol=1e-8)
    assert abs(matrices[0] - matrices[1]).max() > 1e-6
