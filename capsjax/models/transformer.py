"""A Transformer encoder (Vaswani et al., 2017), averaged over time."""

import flax.linen as nn
from jaxtyping import Array, Float

from capsjax.models.model import Model
from capsjax.models.recipe import Recipe
from capsjax.nn.attention import MultiHeadAttention
from capsjax.nn.dropout import Dropout
from capsjax.nn.masking import Mask, Steps, masked_mean, stack_steps
from capsjax.nn.order import sinusoids


class EncoderLayer(nn.Module):
    """Self-attention, then a feed-forward network. Each is normalised first and added back."""

    heads: int
    hidden: int
    dropout: float

    @nn.compact
    def __call__(self, x: Steps, mask: Mask, train: bool) -> Steps:
        y = MultiHeadAttention(self.heads, name="attention")(nn.LayerNorm(name="norm1")(x), mask)
        x += Dropout(self.dropout)(y, train)
        y = nn.relu(nn.Dense(self.hidden, name="widen")(nn.LayerNorm(name="norm2")(x)))
        return x + Dropout(self.dropout)(nn.Dense(x.shape[-1], name="narrow")(y), train)


class Transformer(nn.Module):
    classes: int
    stride: int = 4
    width: int = 64
    layers: int = 2
    heads: int = 2
    hidden: int = 128
    dropout: float = 0.2

    @nn.compact
    def __call__(self, frames: Steps, mask: Mask, train: bool) -> Float[Array, "batch classes"]:
        x, mask = stack_steps(frames, mask, self.stride)
        x = nn.Dense(self.width, name="embedding")(x) + sinusoids(x.shape[1], self.width)[None]
        x = Dropout(self.dropout)(x, train)
        for index in range(self.layers):
            layer = EncoderLayer(self.heads, self.hidden, self.dropout, name=f"layer{index}")
            x = layer(x, mask, train)
        pooled = masked_mean(nn.LayerNorm(name="norm")(x), mask)
        return nn.Dense(self.classes, name="readout")(pooled)


MODEL = Model(Transformer, "cenn107", Recipe(learning_rate=1e-3, label_smoothing=0.1))
