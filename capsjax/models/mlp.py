"""The DC-LSTM paper's perceptron with one hidden layer."""

from typing import Any

import flax.linen as nn
import numpy as np
from numpy.typing import NDArray

from capsjax.models.classical import Classical, SeenLogits, Vectors, classical_model


class MLP(Classical):
    deterministic = False

    hidden: int = 100
    alpha: float = 1.0
    """Strength of the L2 penalty."""
    learning_rate_init: float = 1e-3
    max_iter: int = 200
    tol: float = 1e-3
    early_stopping: bool = True
    """On a tenth of the training clips."""

    def scores(self, x: Vectors) -> SeenLogits:
        x = x @ self.fitted("hidden_kernel", x.shape[-1], self.hidden)
        x = nn.relu(x + self.fitted("hidden_bias", self.hidden)[None])
        x = x @ self.fitted("kernel", self.hidden, self.classes)
        return x + self.fitted("bias", self.classes)[None]

    def estimator(self, seed: int) -> Any:
        from sklearn.neural_network import MLPClassifier

        return MLPClassifier(
            (self.hidden,),
            alpha=self.alpha,
            learning_rate_init=self.learning_rate_init,
            max_iter=self.max_iter,
            tol=self.tol,
            early_stopping=self.early_stopping,
            random_state=seed,
        )

    def export(self, estimator: Any, x: NDArray, labels: NDArray) -> dict[str, NDArray]:
        (hidden_kernel, kernel), (hidden_bias, bias) = estimator.coefs_, estimator.intercepts_
        # Two classes share one logistic output, which is a softmax whose first logit is zero.
        missing = (len(estimator.classes_) - len(bias), 0)
        return {
            "hidden_kernel": hidden_kernel,
            "hidden_bias": hidden_bias,
            "kernel": np.pad(kernel, ((0, 0), missing)),
            "bias": np.pad(bias, missing),
        }


MODEL = classical_model(MLP)
