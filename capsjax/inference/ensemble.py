"""A run's trained models, as they score clips."""

from collections.abc import Sequence
from dataclasses import dataclass

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Bool, Float

from capsjax.errors import CapsjaxError
from capsjax.features.framing import Frames
from capsjax.metrics.calibration import tempered
from capsjax.parallel.clipwise import probabilities
from capsjax.training.state import Weights
from capsjax.training.trainer import Trainer

Chosen = Bool[np.ndarray, "folds seeds"]


@dataclass(frozen=True)
class Ensemble:
    trainer: Trainer
    weights: Weights
    """Stacked [folds, seeds, ...]."""
    classes: tuple[str, ...]
    seeds: tuple[int, ...]
    temperatures: Sequence[float] | None = None
    """For each fold's mean, if it is calibrated."""

    @property
    def module(self) -> nn.Module:
        return self.trainer.module_of(self.weights)

    @property
    def diverged(self) -> Chosen:
        leaves = jax.tree.leaves(self.weights.variables)
        return ~np.all([np.isfinite(x).all(axis=tuple(range(2, x.ndim))) for x in leaves], axis=0)

    def chosen(self, fold: int | None, seed: int | None = None) -> Chosen:
        """The models of that fold and seed; None stands for all."""
        folds, seeds = np.arange(len(self.weights.transform.mean)), np.array(self.seeds)
        for name, wanted, known in (("fold", fold, folds), ("seed", seed, seeds)):
            if wanted is not None and wanted not in known:
                raise CapsjaxError(
                    f"This run has no {name} {wanted}; its {name}s are {known[0]} to {known[-1]}."
                )
        return np.outer((folds == fold) | (fold is None), (seeds == seed) | (seed is None))

    def stacked(self, chosen: Chosen) -> Weights:
        """The chosen models, [models, ...]."""
        weights = Weights(self.weights.variables, self.weights.transform, self.weights.compressed)
        return jax.tree.map(lambda leaf: leaf[chosen], weights)

    def probabilities(
        self, clips: Sequence[Frames], chosen: Chosen
    ) -> Float[np.ndarray, "models clips classes"]:
        return probabilities(self.trainer, self.stacked(chosen), clips)

    def mean(
        self, each: Float[np.ndarray, "models clips classes"], chosen: Chosen
    ) -> Float[np.ndarray, "clips classes"]:
        """The chosen models' mean, with each fold's share of it calibrated."""
        folds = np.nonzero(chosen)[0]
        if self.temperatures is None:
            return each.mean(axis=0)
        used, counts = np.unique(folds, return_counts=True)
        shares = [tempered(each[folds == f].mean(axis=0), self.temperatures[f]) for f in used]
        return np.average(shares, axis=0, weights=counts).astype(each.dtype)
