from dataclasses import replace
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from capsjax.errors import CapsjaxError
from capsjax.models.cnn import CNN
from capsjax.models.dclstm import DCLSTM
from capsjax.training import compression
from capsjax.training.batches import central_batch
from capsjax.training.compression import shrunken
from capsjax.training.objective import batch_losses
from capsjax.training.trainer import Trainer

MODULE = DCLSTM(
    3, width=8, types=2, primary_dim=4, class_dim=6, decoder=(7,), pitch_size=3, energy_size=2
)
KEPT = {"primary_dim": np.array([0, 3]), "class_dim": np.array([1, 2, 5])}


@pytest.fixture(scope="module")
def setup(toy):
    trainer = Trainer(MODULE, replace(toy.trainer.recipe, compression=0.5))
    state = jax.jit(trainer.init)(jax.random.key(0), toy.fold)
    axes = {
        field: compression.field_axes(MODULE, field, trainer.recipe, toy.fold) for field in KEPT
    }
    return trainer, toy.fold, state, axes


def switched_off(variables, axes):
    for field, kept in KEPT.items():
        on = np.isin(np.arange(getattr(MODULE, field)), kept)
        variables = compression.switch_off(variables, axes[field], on)
    return variables


def test_the_shrunken_model_equals_the_masked_one(setup):
    trainer, fold, state, axes = setup
    batch = central_batch(fold.clips, jnp.arange(7), fold.transform, trainer.recipe)
    small = state.variables
    for field, kept in KEPT.items():
        small = compression.keep_only(small, axes[field], kept)

    @partial(jax.jit, static_argnums=0)
    def scores(module: nn.Module, variables):
        return module.apply(variables, batch, False, method=batch_losses, mutable="intermediates")

    masked, seen = scores(MODULE, switched_off(state.variables, axes))
    np.testing.assert_allclose(scores(shrunken(MODULE, 0.5), small)[0], masked, atol=1e-5)
    capsules = np.array(seen["intermediates"]["head"]["classes"]["routing"][0].capsules)
    assert np.flatnonzero(capsules.any(axis=(0, 1, 2))).tolist() == KEPT["class_dim"].tolist()


def test_the_dimensions_whose_loss_is_felt_least_go(setup):
    trainer, fold, state, axes = setup
    # Dimensions that are already dead are the ones whose removal changes nothing.
    variables = switched_off(state.variables, axes)
    matrices = jax.jit(trainer.compress)(state.replace(variables=variables), fold).variables
    matrices = matrices["params"]["head"]["classes"]["kernel"]
    original = np.array(variables["params"]["head"]["classes"]["kernel"])
    np.testing.assert_array_equal(
        matrices, original[:, :, KEPT["primary_dim"]][..., KEPT["class_dim"]]
    )


def test_one_dimension_always_stays_and_a_model_needs_capsules():
    assert shrunken(MODULE, 0.99).primary_dim == 1
    with pytest.raises(CapsjaxError, match="no capsules"):
        shrunken(CNN(3), 0.5)
