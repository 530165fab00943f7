"""A bidirectional LSTM whose steps are pooled by attention (after Mirsamadi et al., 2017)."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from capsjax.models.model import Model
from capsjax.models.recipe import Recipe
from capsjax.nn.blocks import DenseBlock
from capsjax.nn.dropout import Dropout
from capsjax.nn.masking import Mask, Steps, stack_steps
from capsjax.nn.order import reverse_steps
from capsjax.nn.recurrent import GRU, LSTM

RECIPE = Recipe(epochs=80, window=128, learning_rate=5e-3, label_smoothing=0.1)


class BiLSTM(nn.Module):
    layer: ClassVar[type[LSTM | GRU]] = LSTM

    classes: int
    stride: int = 4
    width: int = 64
    size: int = 32
    """Of each direction."""
    dropout: float = 0.1

    @nn.compact
    def __call__(self, frames: Steps, mask: Mask, train: bool) -> Float[Array, "batch classes"]:
        x, mask = stack_steps(frames, mask, self.stride)
        x = DenseBlock(self.width, self.dropout, name="dense")(x, mask, train)
        forwards = self.layer(self.size, name="forwards")(x, mask)
        backwards = self.layer(self.size, name="backwards")(reverse_steps(x, mask), mask)
        x = jnp.concatenate([forwards, reverse_steps(backwards, mask)], axis=-1)
        scores = nn.Dense(1, use_bias=False, name="attention")(x)[..., 0]
        pooled = jnp.einsum("bt,btw->bw", jax.nn.softmax(scores, where=mask), x)
        return nn.Dense(self.classes, name="readout")(Dropout(self.dropout)(pooled, train))


MODEL = Model(BiLSTM, "cenn107", RECIPE)
