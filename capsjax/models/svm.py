"""The DC-LSTM paper's two support vector machines. Both have a Gaussian kernel."""

from itertools import combinations
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from capsjax.models.classical import (
    Classical,
    SeenLogits,
    Vectors,
    classical_model,
    squared_distances,
)


class SVM(Classical):
    """One machine for each pair of classes. A logit is the class's wins, with margins for ties."""

    C: float = 1.0
    gamma: float = 1e-3
    """Zero stands for one over the number of features."""

    def scores(self, x: Vectors) -> SeenLogits:
        distances = squared_distances(x, self.fitted("support", 1, x.shape[-1]))
        kernel = jnp.exp(-(self.gamma or 1 / x.shape[-1]) * distances)
        margins = kernel @ self.fitted("weights", 1, 1) + self.fitted("bias", 1)[None]
        first, second = (self.fitted(name, 1, self.classes) for name in ("first", "second"))
        wins = (margins >= 0) @ first + (margins < 0) @ second
        lead = margins @ (first - second)
        return wins + lead / (3 * (jnp.abs(lead) + 1))

    def estimator(self, seed: int) -> Any:
        from sklearn.svm import SVC

        return SVC(C=self.C, gamma=self.gamma or "auto", break_ties=True)

    def export(self, estimator: Any, x: NDArray, labels: NDArray) -> dict[str, NDArray]:
        seen = len(estimator.classes_)
        first, second = np.transpose(list(combinations(range(seen), 2)))
        owner = np.repeat(np.arange(seen), estimator.n_support_)[:, None]
        # A support vector has a coefficient for each class but its own.
        dual = estimator.dual_coef_.T
        weights = (owner == first) * dual[:, second - 1] + (owner == second) * dual[:, first]
        sign = (
            -1 if seen == 2 else 1
        )  # scikit-learn turns a lone machine to favour its second class
        return {
            "support": estimator.support_vectors_,
            "weights": sign * weights,
            "bias": sign * estimator.intercept_,
            "first": np.eye(seen)[first],
            "second": np.eye(seen)[second],
        }


class RBF(SVM):
    C: float = 1000.0
    gamma: float = 0.0


MODEL = classical_model(SVM)
RBF_MODEL = classical_model(RBF)
