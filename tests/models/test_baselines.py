"""What is particular to each neural baseline."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from capsjax.models.cpac import gate_by_attention
from capsjax.models.table import MODELS
from capsjax.models.timnet import Direction
from capsjax.nn.order import reverse_steps, sinusoids
from capsjax.nn.reservoir import THRESHOLD, Reservoir, integrate_and_fire

BATCH, TIME, FEATURES, CLASSES = 2, 48, 5, 3
FRAMES = np.random.default_rng(0).normal(size=(BATCH, TIME, FEATURES)).astype(np.float32)
MASK = np.arange(TIME) < np.array([[TIME], [29]])
LABELS = np.array([2, 0])


def built(name, **fields):
    """A module and random weights, since some start at zero and would hide a fault."""
    module = MODELS[name].architecture(classes=CLASSES, **fields)
    labels = [np.eye(CLASSES)[LABELS]] if hasattr(module, "soft_objective") else []
    init = partial(module.init, train=False, method="soft_objective" if labels else None)
    shapes = jax.eval_shape(init, jax.random.key(0), FRAMES, MASK, *labels)
    rng = np.random.default_rng(1)

    def draw(path, leaf):
        values = rng.normal(0, 0.4, leaf.shape).astype(np.float32)
        return np.abs(values) + 0.5 if path[-1].key in ("var", "scale") else values

    return module, jax.tree.map_with_path(draw, shapes)


def forward(module, variables, frames, **options):
    return jax.jit(partial(module.apply, train=False, **options))(variables, frames, MASK)


def changed_steps(module, variables, frame, *path):
    """The steps of a layer's output that one frame of the first clip reaches."""

    def output(frames):
        _, seen = module.apply(variables, frames, MASK, False, capture_intermediates=True)
        for name in ("intermediates", *path, "__call__", 0):
            seen = seen[name]
        return seen[0]

    moved = FRAMES.copy()
    moved[0, frame] += 3
    before, after = map(jax.jit(output), (FRAMES, moved))
    return np.flatnonzero((before != after).any(-1)).tolist()


def test_reversal_leaves_the_padding_at_the_end():
    x = np.float32([[1, 2, 3, 4], [5, 6, 0, 0]])
    result = reverse_steps(x[..., None], x > 0)[..., 0]
    np.testing.assert_array_equal(result, [[4, 3, 2, 1], [6, 5, 0, 0]])


@pytest.mark.parametrize(("name", "gates"), [("lstm", 4), ("gru", 3)])
def test_recurrent_models_read_both_ways_with_their_own_cell(name, gates):
    module, variables = built(name, stride=1, width=16, size=7)
    assert variables["params"]["forwards"]["kernel"].shape == (7, gates * 7)
    assert changed_steps(module, variables, 10, "forwards")[0] == 10
    assert changed_steps(module, variables, 10, "backwards")[0] == TIME - 1 - 10


def test_sinusoids_follow_the_formula():
    expected = [np.sin(3), np.cos(3), np.sin(3 / 100), np.cos(3 / 100)]
    np.testing.assert_allclose(sinusoids(5, 4)[3], expected, atol=1e-6)


def test_the_transformer_knows_the_order_of_its_steps():
    model = built("transformer", stride=1, width=8, hidden=16)
    difference = forward(*model, FRAMES) - forward(*model, reverse_steps(FRAMES, MASK))
    assert np.abs(difference).max() > 1e-3


def test_the_tcn_is_causal_and_its_reach_doubles_with_each_level():
    model = built("tcn", stride=1, width=16)
    reach = 2 * (3 - 1) * (1 + 2 + 4)
    assert changed_steps(*model, 10, "level2") == list(range(10, 10 + reach + 1))


def test_the_autoencoder_rebuilds_real_frames_only():
    module, variables = built("autoencoder", width=16, code=7, reconstruction_weight=2.0)
    variables["params"]["output"] = jax.tree.map(np.zeros_like, variables["params"]["output"])
    frames = np.where(MASK[..., None], FRAMES, np.nan)
    loss, logits = forward(
        module, variables, frames, targets=np.eye(CLASSES)[LABELS], method="soft_objective"
    )
    cross_entropy = -jax.nn.log_softmax(logits)[np.arange(BATCH), LABELS]
    np.testing.assert_allclose(loss - cross_entropy, 2 * np.nanmean(frames**2, (1, 2)), rtol=1e-4)


def test_a_neuron_leaks_fires_and_drives_its_neighbour_a_step_later():
    currents = np.tile(np.float32([0.625, 0, 0.375]) * THRESHOLD, (1, 7, 1))
    synapses = np.zeros((3, 3), np.float32)
    synapses[0, 1] = THRESHOLD
    spikes = integrate_and_fire(currents, np.ones((1, 7), bool), synapses, retention=0.5)
    expected = [[0, 0, 1, 0, 0, 1, 0], [0, 0, 0, 1, 0, 0, 1], [0] * 7]
    np.testing.assert_array_equal(spikes[0].T, expected)


def test_the_reservoir_spikes_recurrently_and_ignores_its_batch_mates():
    liquid = Reservoir(neurons=64, fan_in=1, retention=0.9, strength=0.05)
    spikes, variables = jax.jit(liquid.init_with_output)(jax.random.key(0), FRAMES, MASK)
    assert set(np.unique(spikes)) == {0, 1}
    assert 0.05 < spikes[0].mean() < 0.5
    np.testing.assert_array_equal(liquid.apply(variables, FRAMES[:1], MASK[:1]), spikes[:1])

    synapses = np.asarray(variables["reservoir"]["recurrent"])
    excites, inhibits = (synapses > 0).any(1), (synapses < 0).any(1)
    assert excites.sum() > inhibits.sum() > 0
    assert not (excites & inhibits).any()
    variables["reservoir"]["recurrent"] = 0 * synapses
    assert (liquid.apply(variables, FRAMES, MASK) != spikes).any()


def test_the_reservoir_depends_on_the_seed_and_only_the_readout_is_trained():
    module = MODELS["lsm"].architecture(classes=CLASSES, neurons=64)
    init = jax.jit(partial(module.init, train=False))
    variables, other = (init(jax.random.key(seed), FRAMES, MASK) for seed in (0, 1))
    assert set(variables["params"]) == {"norm", "readout"}
    same = jax.tree.map(np.array_equal, variables["reservoir"], other["reservoir"])
    assert not any(jax.tree.leaves(same))
    step = jax.jit(partial(module.apply, train=True, mutable=True))
    _, after = step(variables, FRAMES, MASK, rngs={"dropout": jax.random.key(2)})
    chex.assert_trees_all_equal(after["reservoir"], variables["reservoir"])


def test_cpac_gates_each_capsule_by_the_real_capsules_like_it():
    capsules = np.float32([[[[1, 0], [0, 1]], [[9, 9], [9, 9]]]])
    gated = gate_by_attention(capsules, np.array([[True, False]]), jnp.log(3) / 2**0.5)
    np.testing.assert_allclose(gated[0, 0], 0.75 * 2**0.5 * np.eye(2), rtol=1e-5)


def test_cpac_pools_three_times_and_sows_its_routing():
    _, seen = forward(*built("cpac", width=8), FRAMES, mutable="intermediates")
    (routing,) = seen["intermediates"]["classes"]["routing"]
    shares = routing.couplings[:, -1].sum(-1).mean(-1)
    np.testing.assert_allclose(shares, MASK[:, :: 2 * 2**3], atol=1e-6)


def test_timnet_has_eight_levels_of_39_filters_in_each_direction():
    params = built("timnet")[1]["params"]
    for direction in ("forwards", "backwards"):
        kernels = [leaf.shape for leaf in jax.tree.leaves(params[direction]) if leaf.ndim == 3]
        assert kernels == [(2, 39, 39)] * 2 * 8
    assert params["fusion"].shape == (8,)


def test_timnet_treats_the_two_directions_alike():
    module, variables = built("timnet", width=7, levels=3)
    swapped = {
        name: {**tree, "forwards": tree["backwards"], "backwards": tree["forwards"]}
        for name, tree in variables.items()
    }
    mirrored = forward(module, swapped, reverse_steps(FRAMES, MASK))
    np.testing.assert_allclose(forward(module, variables, FRAMES), mirrored, atol=1e-5)


def test_a_tap_that_training_never_reaches_stays_silent():
    direction = Direction(width=7, levels=3, taps=2, dropout=0.0)
    window = (FRAMES[:, :4], MASK[:, :4])
    variables = jax.jit(partial(direction.init, train=False))(jax.random.key(0), *window)
    gradient = jax.jit(jax.grad(lambda v: direction.apply(v, *window, False).sum()))(variables)
    assert gradient["params"]["level1"]["kernel1"][0].any()
    assert not gradient["params"]["level2"]["kernel1"][0].any()
    assert not variables["params"]["level2"]["kernel1"][0].any()
