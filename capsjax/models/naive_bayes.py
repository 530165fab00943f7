"""The DC-LSTM paper's Gaussian naive Bayes."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from capsjax.models.classical import Classical, SeenLogits, Vectors, classical_model


class NaiveBayes(Classical):
    var_smoothing: float = 1e-9
    """Share of the largest variance that is added to every variance."""

    def scores(self, x: Vectors) -> SeenLogits:
        centres, precisions = (
            self.fitted(name, self.classes, x.shape[-1])[None] for name in ("centres", "precisions")
        )
        distances = jnp.sum(precisions * jnp.square(x[:, None] - centres), axis=-1)
        return self.fitted("bias", self.classes)[None] - distances / 2

    def estimator(self, seed: int) -> Any:
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB(var_smoothing=self.var_smoothing)

    def export(self, estimator: Any, x: NDArray, labels: NDArray) -> dict[str, NDArray]:
        return {
            "centres": estimator.theta_,
            "precisions": 1 / estimator.var_,
            "bias": np.log(estimator.class_prior_) - np.log(estimator.var_).sum(axis=1) / 2,
        }


MODEL = classical_model(NaiveBayes)
