"""Make a probability of 0.8 come true four times in five (Guo et al., 2017)."""

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

Probabilities = Float[np.ndarray, "clips classes"]
Labels = Int[np.ndarray, " clips"]

BINS = 10
TEMPERATURES = np.geomspace(0.05, 20, 241)


def tempered(probabilities: Probabilities, temperature: float) -> Probabilities:
    """p ** (1 / temperature), normalised. The order of the classes stays."""
    raised = (probabilities / probabilities.max(axis=-1, keepdims=True)) ** (1 / temperature)
    return raised / raised.sum(axis=-1, keepdims=True)


def fit_temperature(
    probabilities: Probabilities, labels: Labels, speakers: ArrayLike | None = None
) -> float:
    """The temperature with the least cross-entropy, or 1 if a probability is NaN.

    The labels are smoothed by one clip's worth, so that a few clips that all happen to be right do
    not ask for certainty.
    """
    if not np.isfinite(probabilities).all():
        return 1.0
    clips, classes = probabilities.shape
    targets = (clips * np.eye(classes)[labels] + 1 / classes) / (clips + 1)
    logs = np.log(np.maximum(probabilities, 1e-30), dtype=np.float64)

    def loss(temperature: float) -> float:
        logits = logs / temperature
        return np.mean(np.logaddexp.reduce(logits, axis=1) - (targets * logits).sum(axis=1))

    return float(min(TEMPERATURES, key=loss))


def calibration_error(probabilities: Probabilities, labels: Labels) -> float:
    """The mean gap between confidence and accuracy, over ten equal ranges of confidence (ECE)."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(labels))
