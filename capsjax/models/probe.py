"""A linear probe: ridge regression on the classes, to show what the features alone are worth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsjax.models.classical import Classical, SeenLogits, Vectors, classical_model


class Probe(Classical):
    alphas: tuple[float, ...] = (10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4)
    """Penalties to choose among, by leaving out one training clip at a time."""

    def scores(self, x: Vectors) -> SeenLogits:
        kernel = self.fitted("kernel", x.shape[-1], self.classes)
        return x @ kernel + self.fitted("bias", self.classes)[None]

    def estimator(self, seed: int) -> Any:
        from sklearn.linear_model import RidgeClassifierCV

        return RidgeClassifierCV(self.alphas)

    def export(self, estimator: Any, x: NDArray, labels: NDArray) -> dict[str, NDArray]:
        kernel, bias = np.atleast_2d(estimator.coef_), np.atleast_1d(estimator.intercept_)
        if len(kernel) == 1:  # of two classes, scikit-learn scores only the second
            kernel, bias = np.vstack([-kernel, kernel]), np.hstack([-bias, bias])
        return {"kernel": kernel.T, "bias": bias}


MODEL = classical_model(Probe)
