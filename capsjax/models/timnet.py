"""TIM-Net (Ye et al., 2023): gated causal blocks run both ways, and a sum over their scales."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from capsjax.models.model import Model
from capsjax.models.recipe import Recipe
from capsjax.nn.causal import CausalPair
from capsjax.nn.masking import Mask, Steps, masked, masked_mean
from capsjax.nn.order import reverse_steps


class Direction(nn.Module):
    """Blocks that each gate their input, at doubling dilations. Returns each one's time average."""

    width: int
    levels: int
    taps: int
    dropout: float

    @nn.compact
    def __call__(self, x: Steps, mask: Mask, train: bool) -> Float[Array, "batch filters levels"]:
        # Around zero, standardised features would give the gates little to pass on to an average.
        x = nn.Dense(self.width, bias_init=nn.initializers.ones, name="input")(masked(x, mask))
        averages = []
        for level in range(self.levels):
            pair = CausalPair(self.taps, 2**level, self.dropout, name=f"level{level}")
            x *= nn.sigmoid(pair(x, mask, train))
            averages.append(masked_mean(x, mask))
        return jnp.stack(averages, axis=-1)


class TIMNet(nn.Module):
    classes: int
    width: int = 39
    levels: int = 8
    taps: int = 2
    dropout: float = 0.1

    @nn.compact
    def __call__(self, frames: Steps, mask: Mask, train: bool) -> Float[Array, "batch classes"]:
        sizes = (self.width, self.levels, self.taps, self.dropout)
        forwards = Direction(*sizes, name="forwards")(frames, mask, train)
        backwards = Direction(*sizes, name="backwards")(reverse_steps(frames, mask), mask, train)
        # A gate passes about 0.6 of its input at first, so these give the levels an equal say.
        weights = self.param(
            "fusion", lambda _: 0.6 ** -jnp.arange(1, self.levels + 1) / self.levels
        )
        return nn.Dense(self.classes, name="readout")((forwards + backwards) @ weights)


MODEL = Model(
    TIMNet,
    "mfcc39",
    Recipe(epochs=40, batch_size=16, window=64, learning_rate=1e-2, label_smoothing=0.1),
)
