"""How far a score might move with other speakers or clips.

An interval is the wider of two: one from the spread between speakers, and one from the number of
clips, which still holds when a few speakers happen to score alike.
"""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy import special

NORMAL_95 = 1.959964
SKEW_ALLOWANCE = 1.1  # a sample often lacks the rare poor speaker; plain t then covers only 92%
TIE_VARIANCE = 1 / 8  # in clips²: two speakers who score the same may differ by part of a clip

PerClip = Float[np.ndarray, " clips"]


class Intervals(NamedTuple):
    """95% intervals as `[low, high]`, or None where none can hold its level."""

    accuracy: list[float] | None
    uar: list[float] | None
    unit: Literal["speakers", "clips"]


class Estimate(NamedTuple):
    """A weighted mean over clips, and what the spread between speakers says of its error."""

    mean: float
    weights: PerClip
    error: float
    """0 if no speaker is known, and NaN if there is only one."""
    freedom: float

    @property
    def reach(self) -> float:
        """Half the width of Student's 95% interval."""
        return float(special.stdtrit(self.freedom, 0.975) * self.error)


def score_intervals(right: ArrayLike, labels: ArrayLike, speakers: ArrayLike) -> Intervals:
    """95% intervals of accuracy and UAR. `right` is each clip's mean over seeds.

    A clip whose speaker is "" is taken to be independent. One speaker alone gives no interval,
    since nothing then shows how speakers differ.
    """
    values = np.asarray(right, float)
    accuracy, uar = (_share_interval(estimate(values, speakers, by)) for by in (None, labels))
    return Intervals(accuracy, uar, "speakers" if _are_known(speakers).any() else "clips")


def independent_units(speakers: ArrayLike) -> Int[np.ndarray, " clips"]:
    """A number from 0 for each speaker, and for each clip whose speaker is unknown."""
    numbers = np.unique(np.asarray(speakers, str), return_inverse=True)[1]
    numbers = np.where(_are_known(speakers), numbers, -1 - np.arange(len(numbers)))
    return np.unique(numbers, return_inverse=True)[1]


def estimate(values: PerClip, speakers: ArrayLike, labels: ArrayLike | None) -> Estimate:
    """The mean of `values`, or the mean of the classes' means if there are `labels`.

    The error is a jackknife's: each speaker is compared with what the others scored on the same
    classes. With equal shares of the clips, that is the usual error of the speakers' means.
    """
    classes = np.zeros(len(values)) if labels is None else np.asarray(labels)
    _, label, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    weights = 1 / (len(sizes) * sizes[label])
    mean, unit = float(np.mean(np.bincount(label, values) / sizes)), independent_units(speakers)
    if not _are_known(speakers).any():
        return Estimate(mean, weights, 0.0, np.inf)
    if not unit.any():
        return Estimate(mean, weights, np.nan, np.nan)

    def others_mean(group: Int[np.ndarray, " clips"], otherwise: PerClip) -> PerClip:
        own = unit * len(sizes) + group
        total, count = (
            np.bincount(group, x)[group] - np.bincount(own, x)[own] for x in (values, None)
        )
        return np.where(count > 0, total / np.maximum(count, 1), otherwise)

    expected = others_mean(label, otherwise=others_mean(np.zeros_like(label), values))
    surprises, shares = np.bincount(unit, weights * (values - expected)), np.bincount(unit, weights)
    concentration = np.sum(shares**2)
    own_part = 1 / (1 + (concentration - shares**2) / (1 - shares) ** 2)  # the others err too
    variance = own_part @ surprises**2 + TIE_VARIANCE * clip_variance(weights)
    error = SKEW_ALLOWANCE * float(np.sqrt(variance))
    return Estimate(mean, weights, error, max(1 / concentration - 1, 1))


def clip_variance(weights: PerClip) -> float:
    """What one clip more, of any class, would add to the variance of the weighted mean."""
    return float(np.sum(weights**3))


def _are_known(speakers: ArrayLike) -> np.ndarray:
    return np.asarray(speakers, str) != ""


def _share_interval(score: Estimate) -> list[float] | None:
    if np.isnan(score.error):
        return None
    share, clips = min(max(score.mean, 0.0), 1.0), 1 / np.sum(score.weights**2)
    # Wilson's interval for as many clips as the speakers are worth, which stays within 0 and 1.
    spread = share * (1 - share)
    added = score.reach**2 / max(spread, 1 / clips)
    centre, half = share + added / 2, np.sqrt(added * (spread + added / 4))
    low, high = (centre - half) / (1 + added), (centre + half) / (1 + added)
    # Clopper and Pearson's for the clips themselves.
    hits, misses = share * clips, (1 - share) * clips
    low = min(low, special.betaincinv(hits, misses + 1, 0.025)) if hits else 0
    high = max(high, special.betaincinv(hits + 1, misses, 0.975)) if misses else 1
    return [float(low), float(high)]
