"""How far a score might move with other speakers or clips."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy import special

NORMAL_95 = 1.959964

PerClip = Float[np.ndarray, " clips"]


class Intervals(NamedTuple):
    """95% intervals as `[low, high]`, or None where none can hold its level."""

    accuracy: list[float] | None
    uar: list[float] | None
    unit: Literal["speakers", "clips"]

    # For runs/outcomes.py, until it reads the fields.
    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __getitem__(self, key):  # type: ignore[no-untyped-def]
        return getattr(self, key) if isinstance(key, str) else tuple(self)[key]


class Estimate(NamedTuple):
    """A mean of class means, and what the spread between speakers says of its error."""

    mean: float
    error: float
    freedom: float
    weights: PerClip


def independent_units(speakers: ArrayLike) -> Int[np.ndarray, " clips"]:
    """A number for each speaker, and for each clip whose speaker is unknown."""
    names = np.asarray(speakers).astype(str)
    known = np.unique(names, return_inverse=True)[1]
    return np.unique(np.where(names == "", -1 - np.arange(len(names)), known), return_inverse=True)[
        1
    ]


def estimate(values: PerClip, speakers: ArrayLike, labels: ArrayLike | None) -> Estimate:
    """The mean of `values`, with classes weighted equally if there are `labels`."""
    unit = independent_units(speakers)
    classes = np.zeros(len(values)) if labels is None else np.asarray(labels)
    _, label, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    weights = 1 / (len(sizes) * sizes[label])
    mean, shares = float(weights @ values), np.bincount(unit, weights)
    if len(shares) < 2:
        return Estimate(mean, np.nan, np.nan, weights)

    def of_others(x: PerClip) -> tuple[PerClip, PerClip]:
        cell = unit * len(sizes) + label
        in_class = np.bincount(label, x)[label] - np.bincount(cell, x)[cell]
        return in_class, x.sum() - np.bincount(unit, x)[unit]

    (total, any_total), (count, any_count) = of_others(values), of_others(np.ones(len(values)))
    expected = np.where(count > 0, total / np.maximum(count, 1), any_total / any_count)
    surprises = np.bincount(unit, weights * (values - expected))
    squares = shares**2
    inflation = 1 + (squares.sum() - squares) / (1 - shares) ** 2
    error = np.sqrt(np.sum(surprises**2 / inflation))
    return Estimate(mean, float(error), max(1 / squares.sum() - 1, 1), weights)


def score_intervals(right: ArrayLike, labels: ArrayLike, speakers: ArrayLike) -> Intervals:
    """95% intervals of accuracy and UAR. `right` is each clip's mean over seeds."""
    values = np.asarray(right, float)
    accuracy, uar = (_share_interval(estimate(values, speakers, by)) for by in (None, labels))
    known = (np.asarray(speakers).astype(str) != "").any()
    return Intervals(accuracy, uar, "speakers" if known else "clips")


def _share_interval(score: Estimate) -> list[float] | None:
    if np.isnan(score.error):
        return None
    reach = special.stdtrit(score.freedom, 0.975) * score.error
    added = max(
        NORMAL_95**2 * np.sum(score.weights**2), reach**2 / max(score.mean * (1 - score.mean), 1e-9)
    )
    half = np.sqrt(added * (score.mean * (1 - score.mean) + added / 4))
    return np.clip((score.mean + added / 2 + np.array([-half, half])) / (1 + added), 0, 1).tolist()
