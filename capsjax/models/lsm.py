"""A liquid state machine (Maass et al., 2002): a linear read-out of a reservoir's firing rates."""

import flax.linen as nn
from jaxtyping import Array, Float

from capsjax.models.model import Model
from capsjax.models.recipe import Recipe
from capsjax.nn.dropout import Dropout
from capsjax.nn.masking import Mask, Steps, masked_mean, pool_steps
from capsjax.nn.reservoir import Reservoir


class LSM(nn.Module):
    classes: int
    stride: int = 2
    """Frames averaged into one step of the reservoir."""
    neurons: int = 320
    fan_in: int = 1
    """Features that a neuron hears."""
    retention: float = 0.9
    """Share of its potential that a neuron keeps for a step."""
    strength: float = 0.05
    """The mean excitatory synapse, as a share of the threshold."""
    dropout: float = 0.2

    @nn.compact
    def __call__(self, frames: Steps, mask: Mask, train: bool) -> Float[Array, "batch classes"]:
        x, mask = pool_steps(frames, mask, self.stride)
        liquid = Reservoir(self.neurons, self.fan_in, self.retention, self.strength, name="liquid")
        rates = masked_mean(liquid(x, mask), mask)
        rates = nn.BatchNorm(not train, momentum=0.9, name="norm")(rates)
        return nn.Dense(self.classes, name="readout")(Dropout(self.dropout)(rates, train))


MODEL = Model(LSM, "cenn107", Recipe(epochs=40, learning_rate=5e-3, weight_decay=1.0))
