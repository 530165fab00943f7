"""A fixed, random network of leaky integrate-and-fire neurons (Maass et al., 2002).

Currents, weights and potentials are whole numbers. Their sums are then exact in any order, so the
shape of a batch cannot tip a neuron over its threshold and change every later spike.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from capsjax.nn.masking import Mapped, Mask, Steps, masked
from capsjax.nn.recurrent import scan_steps

THRESHOLD = 256
INPUT_LEVELS = 16
"""Whole numbers to one standard deviation of an input."""
INHIBITORY_SHARE = 0.2
COLUMN_SIDE = 4


class State(NamedTuple):
    potential: Array
    spikes: Array


def integrate_and_fire(
    currents: Float[Array, "batch time neurons"],
    mask: Bool[Array, "batch time"],
    synapses: Float[Array, "neurons neurons"],
    retention: float,
) -> Float[Array, "batch time neurons"]:
    """Spikes. Each takes the threshold off its own potential, and reaches others a step later."""

    def cell(state: State, current: Array) -> State:
        potential = jnp.floor(retention * state.potential) + current + state.spikes @ synapses
        spikes = (potential >= THRESHOLD).astype(potential.dtype)
        return State(jnp.clip(potential - THRESHOLD * spikes, 0, THRESHOLD), spikes)

    rest = jnp.zeros_like(currents[:, 0])
    return scan_steps(cell, State(rest, rest), currents, mask).spikes


def input_synapses(
    key: PRNGKeyArray, inputs: int, neurons: int, fan_in: int
) -> Float[Array, "inputs neurons"]:
    """Each neuron hears `fan_in` inputs, and each input is heard about equally often."""
    source_key, sign_key = jax.random.split(key)
    sources = jax.random.permutation(source_key, fan_in * neurons).reshape(fan_in, -1) % inputs
    signs = jax.random.rademacher(sign_key, (fan_in, neurons), float)
    strength = max(round(THRESHOLD / 2 / INPUT_LEVELS / fan_in**0.5), 1)
    return strength * jnp.einsum("fn,fni->in", signs, jax.nn.one_hot(sources, inputs))


def recurrent_synapses(
    key: PRNGKeyArray, neurons: int, strength: float
) -> Float[Array, "neurons neurons"]:
    """[from, to] in a column, where near neurons join most. A neuron only excites or inhibits."""
    link_key, kind_key, size_key = jax.random.split(key, 3)
    places = jnp.stack(jnp.unravel_index(jnp.arange(neurons), (neurons, COLUMN_SIDE, COLUMN_SIDE)))
    squared = jnp.square(places[:, :, None] - places[:, None]).sum(0)
    linked = jax.random.bernoulli(link_key, 0.3 * jnp.exp(-squared / 4)) & (squared > 0)
    inhibits = jax.random.bernoulli(kind_key, INHIBITORY_SHARE, (neurons, 1))
    # The few that inhibit are strong enough to balance the rest.
    signs = jnp.where(inhibits, 1 - 1 / INHIBITORY_SHARE, 1)
    sizes = jax.random.uniform(size_key, linked.shape, maxval=2 * strength * THRESHOLD)
    return jnp.round(linked * signs * sizes)


class Reservoir(nn.Module):
    """From standardised inputs to spikes. Its synapses are the untrained collection `reservoir`."""

    neurons: int
    fan_in: int
    retention: float
    strength: float

    @nn.compact
    def __call__(self, x: Steps, mask: Mask) -> Mapped:
        def drawn(name: str, draw: Callable[..., Array], *sizes: float) -> Array:
            return self.variable(
                "reservoir", name, lambda: draw(self.make_rng("params"), *sizes)
            ).value

        incoming = drawn("input", input_synapses, x.shape[-1], self.neurons, self.fan_in)
        synapses = drawn("recurrent", recurrent_synapses, self.neurons, self.strength)
        # A steady background current lets weak inputs move the rate both ways.
        currents = jnp.round(INPUT_LEVELS * masked(x, mask)) @ incoming + THRESHOLD // 4
        return integrate_and_fire(currents, mask, synapses, self.retention)
