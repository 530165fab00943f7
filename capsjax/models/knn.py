"""The DC-LSTM paper's nearest neighbours: Euclidean distance and equal votes."""

from typing import Any

import jax
import jax.numpy as jnp
from numpy.typing import NDArray

from capsjax.models.classical import (
    Classical,
    SeenLogits,
    Vectors,
    classical_model,
    squared_distances,
)

NO_VOTES = 1e-7
"""Keeps the logarithm finite for a class that no neighbour has."""


class KNN(Classical):
    neighbours: int = 10
    """If there are fewer training clips, all of them vote."""

    def scores(self, x: Vectors) -> SeenLogits:
        votes = self.fitted("votes", 1, self.classes)
        distances = squared_distances(x, self.fitted("clips", 1, x.shape[-1]))
        nearness = jnp.where(votes.any(axis=1)[None], -distances, -jnp.inf)
        _, nearest = jax.lax.top_k(nearness, min(self.neighbours, len(votes)))
        return jnp.log(jnp.asarray(votes)[nearest].sum(axis=1) + NO_VOTES)

    def estimator(self, seed: int) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(self.neighbours, metric="euclidean")

    def export(self, estimator: Any, x: NDArray, labels: NDArray) -> dict[str, NDArray]:
        return {"clips": x, "votes": labels[:, None] == estimator.classes_}


MODEL = classical_model(KNN)
