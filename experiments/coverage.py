"""Do the 95% intervals hold their level? A seeded simulation, in which the truth is known.

    python -m experiments.coverage

It takes about seven minutes of one core.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, logit

from capsjax.cli import run_command
from capsjax.metrics.intervals import score_intervals
from capsjax.metrics.significance import paired_test

FIGURES = ("Accuracy", "UAR", "Lead in accuracy", "Lead in UAR")
CLASS_SHARES = np.array([0.4, 0.25, 0.17, 0.12, 0.06])
CLASS_EASE = np.linspace(0.5, -0.5, len(CLASS_SHARES))
SHARED_SKILL, OWN_SKILL = 0.8, 0.6  # of two models with one speaker; the squares sum to 1
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(31)


class World(NamedTuple):
    """Speakers' skills are normal in log odds, and their numbers of clips are log-normal."""

    speakers: int
    """0 stands for independent clips of unknown speakers."""
    accuracy: float
    skill_spread: float
    clips: int
    """For each speaker, on average."""
    clips_spread: float
    gap: float
    """How far the second model is behind, in log odds."""


def worlds(speakers: int) -> Iterator[World]:
    sizes = ((15, 0.0), (15, 0.7), (80, 0.0), (80, 0.7)) if speakers else ((25, 0.0), (400, 0.0))
    for accuracy, spread, size, gap in product((0.5, 0.85, 0.98), (0.3, 1.0), sizes, (0.0, 0.7)):
        yield World(speakers, accuracy, spread, *size, gap)


def trial(world: World, rng: Generator) -> tuple[NDArray, NDArray]:
    """For each of `FIGURES`, whether its interval holds the truth, and its width."""
    counts = world.clips * rng.lognormal(
        -(world.clips_spread**2) / 2, world.clips_spread, world.speakers
    )
    speaker = np.arange(world.speakers or world.clips)
    speaker = speaker.repeat(np.maximum(counts.astype(int), 2) if world.speakers else 1)
    names = speaker.astype(str) if world.speakers else np.full(world.clips, "")
    labels = rng.choice(len(CLASS_SHARES), len(speaker), p=CLASS_SHARES)

    centre = logit(world.accuracy) * np.sqrt(1 + 0.35 * world.skill_spread**2)
    odds = centre + CLASS_EASE[None] - np.array([[0], [world.gap]])
    skills = world.skill_spread * rng.normal(size=(3, speaker.max() + 1))
    chances = expit(
        odds[:, labels] + (SHARED_SKILL * skills[:1] + OWN_SKILL * skills[1:])[:, speaker]
    )
    own, shared, choice = rng.random((3, len(labels)))  # half the clips are equally hard for both
    first, second = np.stack([shared, np.where(choice < 0.5, shared, own)]) < chances

    recalls = (
        expit(odds[..., None] + world.skill_spread * NODES) @ NODE_WEIGHTS / NODE_WEIGHTS.sum()
    )
    scores = np.stack([recalls @ CLASS_SHARES, recalls[:, np.unique(labels)].mean(axis=1)], axis=1)
    truths = np.concatenate([scores[0], scores[0] - scores[1]])
    intervals = score_intervals(first, labels, names)
    leads = (paired_test(first[None], second[None], names, by) for by in (None, labels))
    low, high = np.array([intervals.accuracy, intervals.uar, *((t.low, t.high) for t in leads)]).T
    return (low <= truths) & (truths <= high), high - low


def simulate(world: World, trials: int) -> NDArray:
    """The coverage and the mean width of each of `FIGURES`, as `[2, 4]`."""
    rng = np.random.default_rng([round(100 * value) for value in world])
    return np.mean([trial(world, rng) for _ in range(trials)], axis=0)


def main(trials: int = 2000) -> None:
    """Print the coverage in the worst world and on average, and the mean width.

    Args:
        trials: Simulated test sets in each world.
    """
    print("Speakers", *FIGURES, sep=" | ")
    for speakers in (2, 3, 5, 10, 30, 0):
        covered, widths = 100 * np.stack([simulate(w, trials) for w in worlds(speakers)], axis=1)
        cells = zip(covered.min(axis=0), covered.mean(axis=0), widths.mean(axis=0), strict=True)
        row = (f"{worst:.1f}, {mean:.1f} ({width:.0f})" for worst, mean, width in cells)
        print(speakers or "Unknown", *row, sep=" | ", flush=True)


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.coverage")
