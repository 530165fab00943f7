"""Is one model better than another, beyond the luck of who was recorded?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from capsjax.metrics.intervals import NORMAL_95, clip_variance, estimate


@dataclass(frozen=True)
class PairedTest:
    """A difference in a score, its 95% interval (NaN if none holds) and its two-sided p-value."""

    difference: float
    low: float
    high: float
    p: float


def paired_test(
    first: NDArray, second: NDArray, speakers: ArrayLike, labels: ArrayLike | None = None
) -> PairedTest:
    """Compare two models on the same clips; `first` and `second` are right or not, [seeds, clips].

    The difference is in accuracy, or in UAR if there are `labels`. It must stand out both from the
    spread between speakers and from that between clips, so p is below 0.05 exactly when the
    interval excludes zero. `speakers` are as in `score_intervals`.
    """
    gains = np.mean(first, axis=0) - np.mean(second, axis=0)
    gain = estimate(gains, speakers, labels)
    if np.isnan(gain.error):
        return PairedTest(gain.mean, np.nan, np.nan, 1.0)
    # One more win for each side (Bonett and Price, 2012): agreement on a few clips leaves doubt.
    unseen = 2 * clip_variance(gain.weights)
    clip_error = np.sqrt(gain.weights**2 @ (gains - gain.mean) ** 2 + unseen)
    reach = max(gain.reach, float(NORMAL_95 * clip_error))
    by_clips = special.ndtr(-abs(gain.mean) / clip_error)
    by_speakers = special.stdtr(gain.freedom, -abs(gain.mean) / gain.error) if gain.error else 0
    low, high = max(gain.mean - reach, -1.0), min(gain.mean + reach, 1.0)
    return PairedTest(gain.mean, low, high, float(2 * max(by_clips, by_speakers)))


def holm(p_values: ArrayLike) -> NDArray:
    """Adjust p-values for having made several comparisons (Holm, 1979)."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def cohens_d(first: ArrayLike, second: ArrayLike) -> float:
    """Equations 10-11 of the DC-LSTM paper, over seeds. NaN where the seeds have no spread."""
    first, second = np.asarray(first), np.asarray(second)
    if min(len(first), len(second)) < 2 or np.ptp(first) + np.ptp(second) == 0:
        return np.nan
    pooled = np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)
    return float((first.mean() - second.mean()) / pooled)


def relative_improvement(new: float, old: float) -> float:
    """Equation 12 of the DC-LSTM paper, as a share."""
    return (new - old) / old if old else np.nan
