"""An autoencoder of a few frames at a time, trained jointly with a classifier of its codes."""

import flax.linen as nn
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from capsjax.models.model import Model, Targets
from capsjax.models.recipe import Recipe
from capsjax.nn.blocks import DenseBlock
from capsjax.nn.masking import Mask, Steps, masked_mean, mean_and_deviation, stack_steps

Logits = Float[Array, "batch classes"]


class Autoencoder(nn.Module):
    classes: int
    stride: int = 4
    width: int = 96
    code: int = 48
    dropout: float = 0.2
    reconstruction_weight: float = 1.0

    def __call__(self, frames: Steps, mask: Mask, train: bool) -> Logits:
        return self.soft_objective(frames, mask, None, train)[1]

    @nn.compact
    def soft_objective(
        self, frames: Steps, mask: Mask, targets: Targets | None, train: bool
    ) -> tuple[Float[Array, " batch"] | None, Logits]:
        """The loss for each clip, and the logits. Without targets the decoder does not run."""
        steps, real = stack_steps(frames, mask, self.stride)
        x = DenseBlock(self.width, self.dropout, name="encoder")(steps, real, train)
        codes = DenseBlock(self.code, 0.0, name="code")(x, real, train)
        logits = nn.Dense(self.classes, name="readout")(mean_and_deviation(codes, real))
        if targets is None:
            return None, logits

        x = nn.leaky_relu(nn.Dense(self.width, name="decoder")(codes))
        errors = jnp.square(nn.Dense(steps.shape[-1], name="output")(x) - steps)
        by_frame = errors.reshape(len(frames), -1, frames.shape[-1])[:, : mask.shape[1]]
        reconstruction = masked_mean(by_frame, mask).mean(-1)
        loss = optax.softmax_cross_entropy(logits, targets)
        return loss + self.reconstruction_weight * reconstruction, logits


MODEL = Model(Autoencoder, "cenn107", Recipe(learning_rate=5e-3))
