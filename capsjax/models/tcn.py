"""A temporal convolutional network (Bai, Kolter and Koltun, 2018), averaged over time."""

import flax.linen as nn
from jaxtyping import Array, Float

from capsjax.models.model import Model
from capsjax.models.recipe import Recipe
from capsjax.nn.blocks import DenseBlock
from capsjax.nn.causal import CausalPair
from capsjax.nn.masking import Mask, Steps, masked_mean, stack_steps


class TCN(nn.Module):
    classes: int
    stride: int = 4
    width: int = 64
    levels: int = 3
    taps: int = 3
    dropout: float = 0.2

    @nn.compact
    def __call__(self, frames: Steps, mask: Mask, train: bool) -> Float[Array, "batch classes"]:
        x, mask = stack_steps(frames, mask, self.stride)
        x = DenseBlock(self.width, self.dropout, name="dense")(x, mask, train)
        for level in range(self.levels):
            pair = CausalPair(self.taps, 2**level, self.dropout, name=f"level{level}")
            x = nn.relu(x + pair(x, mask, train))
        return nn.Dense(self.classes, name="readout")(masked_mean(x, mask))


MODEL = Model(TCN, "cenn107", Recipe(label_smoothing=0.1))
