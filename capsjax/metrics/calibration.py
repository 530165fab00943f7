"""Make a probability of 0.8 come true four times in five (Guo et al., 2017)."""

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from capsjax.metrics.intervals import PerClip, independent_units

Probabilities = Float[np.ndarray, "clips classes"]
Labels = Int[np.ndarray, " clips"]

BINS = 10
TEMPERATURES = np.geomspace(0.05, 20, 241)
STANDARD_ERRORS = 2.0
SPEAKER_SPREAD = 0.25  # the usual deviation of one speaker's best log temperature


def tempered(probabilities: Probabilities, temperature: float) -> Probabilities:
    """p ** (1 / temperature), normalised. The order of the classes stays."""
    raised = (probabilities / probabilities.max(axis=-1, keepdims=True)) ** (1 / temperature)
    return raised / raised.sum(axis=-1, keepdims=True)


def fit_temperature(
    probabilities: Probabilities, labels: Labels, speakers: ArrayLike | None = None
) -> float:
    """The temperature with the least cross-entropy, shrunk toward 1 to what the clips support.

    It is 1 if the best temperature is within two standard errors of 1, or a probability is NaN,
    and nearly the best beyond four. Clips are independent where `speakers` is None or "".
    """
    if not len(labels) or not np.isfinite(probabilities).all():
        return 1.0
    clips, classes = probabilities.shape
    truth = np.eye(classes)[labels]
    # Smoothed by one clip's worth, so that a few right answers do not ask for certainty.
    targets = (clips * truth + 1 / classes) / (clips + 1)
    logs = np.log(np.maximum(probabilities, 1e-30), dtype=np.float64)

    def logs_at(temperature: float) -> Probabilities:
        logits = logs / temperature
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    best = max(TEMPERATURES, key=lambda temperature: np.sum(targets * logs_at(temperature)))
    shift, fitted = np.log(best), logs_at(best)
    deviance = 2 * np.sum(truth * (fitted - logs_at(1)))
    if deviance <= STANDARD_ERRORS**2:
        return 1.0
    slopes = np.sum((targets - np.exp(fitted)) * fitted, axis=1)
    unit = independent_units(np.full(clips, "") if speakers is None else speakers)
    error = np.sqrt(_variance(shift**2 / deviance, slopes, unit))
    return float(best ** max(1 - (STANDARD_ERRORS * error / shift) ** 4, 0))


def _variance(by_clips: float, slopes: PerClip, unit: Int[np.ndarray, " clips"]) -> float:
    """Of the log temperature. A few speakers cannot show their spread, so a usual one stands in."""
    shares = np.bincount(unit) / len(unit)
    expected = by_clips + SPEAKER_SPREAD**2 * np.sum(shares**2)
    seen = by_clips**2 * np.sum(np.bincount(unit, slopes) ** 2)
    return max(by_clips, (2 * expected + len(shares) * seen) / (len(shares) + 1))


def calibration_error(probabilities: Probabilities, labels: Labels) -> float:
    """The mean gap between confidence and accuracy, over ten equal ranges of confidence (ECE)."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(labels))
