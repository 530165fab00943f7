"""Recurrent layers that stop at each sequence's true length."""

from collections.abc import Callable
from typing import TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from capsjax.nn.masking import Mapped, Mask, Steps, masked

State = TypeVar("State")


def scan_steps(
    cell: Callable[[State, Array], State], start: State, x: Steps, mask: Bool[Array, "batch time"]
) -> State:
    """The state after each step, [batch, time, ...]. Padding holds it at the last real step's."""

    def step(state: State, inputs: tuple[Array, Array]) -> tuple[State, State]:
        x_t, real = inputs
        state = jax.tree.map(lambda a, b: jnp.where(real[:, None], a, b), cell(state, x_t), state)
        return state, state

    _, states = jax.lax.scan(step, start, (x.swapaxes(0, 1), mask.T))
    return jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), states)


def lstm(
    projected: Float[Array, "batch time gates"],
    mask: Bool[Array, "batch time"],
    recurrent: Float[Array, "size gates"],
) -> Float[Array, "batch time size"]:
    """An LSTM's outputs, given `x W + b` for all steps. Gates: input, forget, cell, output."""

    def cell(state: tuple[Array, Array], x: Array) -> tuple[Array, Array]:
        h, c = state
        i, f, g, o = jnp.split(x + h @ recurrent, 4, axis=-1)
        c = nn.sigmoid(f) * c + nn.sigmoid(i) * jnp.tanh(g)
        return nn.sigmoid(o) * jnp.tanh(c), c

    zeros = jnp.zeros((len(projected), len(recurrent)), projected.dtype)
    return scan_steps(cell, (zeros, zeros), projected, mask)[0]


class LSTM(nn.Module):
    """One layer. `output[:, -1]` is each clip's output at its last real step.

    >>> x, mask = jnp.ones((2, 9, 8)), jnp.ones((2, 9), bool)
    >>> y, _ = LSTM(size=5).init_with_output(jax.random.key(0), x, mask)
    >>> y.shape
    (2, 9, 5)
    """

    size: int

    @nn.compact
    def __call__(self, x: Steps, mask: Mask) -> Mapped:
        def open_forget_gate(key: Array, shape: tuple[int], dtype: jnp.dtype) -> Array:
            return jnp.zeros(shape, dtype).at[self.size : 2 * self.size].set(1)

        projected = nn.Dense(4 * self.size, bias_init=open_forget_gate, name="input")(
            masked(x, mask)
        )  # type: ignore[arg-type]
        shape = (self.size, 4 * self.size)
        return lstm(projected, mask, self.param("kernel", nn.initializers.lecun_normal(), shape))


def gru(
    projected: Float[Array, "batch time gates"],
    mask: Bool[Array, "batch time"],
    recurrent: Float[Array, "size gates"],
) -> Float[Array, "batch time size"]:
    """A GRU's outputs, given `x W + b` for all steps. Gates: reset, update, candidate."""

    def cell(h: Array, x: Array) -> Array:
        (x_r, x_z, x_n), (h_r, h_z, h_n) = (jnp.split(y, 3, axis=-1) for y in (x, h @ recurrent))
        reset, update = nn.sigmoid(x_r + h_r), nn.sigmoid(x_z + h_z)
        return (1 - update) * jnp.tanh(x_n + reset * h_n) + update * h

    zeros = jnp.zeros((len(projected), len(recurrent)), projected.dtype)
    return scan_steps(cell, zeros, projected, mask)


class GRU(nn.Module):
    """One layer. `output[:, -1]` is each clip's output at its last real step.

    >>> x, mask = jnp.ones((2, 9, 8)), jnp.ones((2, 9), bool)
    >>> y, _ = GRU(size=5).init_with_output(jax.random.key(0), x, mask)
    >>> y.shape
    (2, 9, 5)
    """

    size: int

    @nn.compact
    def __call__(self, x: Steps, mask: Mask) -> Mapped:
        projected = nn.Dense(3 * self.size, name="input")(masked(x, mask))
        shape = (self.size, 3 * self.size)
        return gru(projected, mask, self.param("kernel", nn.initializers.lecun_normal(), shape))
