"""Figures of how far a run's seeds agree."""

import numpy as np
from jaxtyping import Int
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from capsjax.evaluation.predictions import Predictions
from capsjax.report.answers import Scored, answers_of, least_stable
from capsjax.report.style import (
    BLUE,
    GREY,
    RED,
    class_colours,
    literal,
    new_figure,
    styled,
    whole_ticks,
)

MOST_COLUMNS = 2000
"""More clips than this are thinner than a pixel, so an even sample of them is drawn."""


@styled()
def counts_figure(run: Scored) -> Figure:
    """GLR and CLR at each count: the clips with one answer, or the right one, that often."""
    counts = np.arange(1, len(answers_of(run).seeds) + 1)
    repeats = run.metrics["reproducibility"]
    figure = new_figure(2.7, run.metrics["synthetic"], width=4.8)
    axes = figure.subplots()
    lines = (("glr", "the same answer", BLUE, "-o"), ("clr", "the right answer", RED, "--s"))
    for name, meaning, colour, form in lines:
        percents = 100 * np.array(repeats[f"{name}_by_count"])
        size = 4 if len(counts) <= 20 else 2
        axes.plot(counts, percents, form, color=colour, ms=size, label=f"{name.upper()}: {meaning}")
    axes.axvline((len(counts) + 1) // 2, color=GREY, ls=":", lw=1, label="Half")
    axes.set(xlabel=f"In at least this many of {len(counts)} rounds", ylabel="Clips, %")
    axes.set(xlim=(0.5, len(counts) + 0.5), ylim=(-3, 103))
    whole_ticks(axes, most=10)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@styled()
def stability_figure(run: Scored) -> Figure:
    """Every seed's answer for every test clip, and again for the least stable clips by name."""
    answers = answers_of(run)
    colours, unstable = to_rgba_array(class_colours(len(answers.classes))), least_stable(answers)
    heights = [0.14, np.clip(0.13 * len(answers.seeds), 0.5, 2.0)]
    heights += [0.15 * len(unstable)] if len(unstable) else []
    legend_height = 0.18 * -(-len(colours) // 4)
    figure = new_figure(sum(heights) + 0.4 * len(heights) + legend_height, run.metrics["synthetic"])
    truth, every, *named = figure.subplots(len(heights), height_ratios=heights)

    order = np.lexsort((answers.votes.argmax(axis=1), -answers.right.sum(axis=0), answers.labels))
    shown = order[:: -(-len(order) // MOST_COLUMNS)]
    truth.imshow(colours[answers.labels[None, shown]])
    truth.set(xticks=[], yticks=[0], yticklabels=["True class"])
    every.imshow(colours[answers.predicted[:, shown]])
    every.set(xticks=[], ylabel="Seed")
    every.set_yticks(*_seed_ticks(answers))
    truth.set_title(f"{len(order):,} test clips, by true class, then from most to least right")
    for axes in named:
        _draw_named(axes, answers, unstable, colours)
    for axes in figure.axes:
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    patches, names = [Patch(color=c) for c in colours], [literal(n) for n in answers.classes]
    figure.legend(patches, names, loc="outside lower center", ncols=4)
    return figure


def _draw_named(
    axes: Axes, answers: Predictions, clips: Int[np.ndarray, " chosen"], colours: np.ndarray
) -> None:
    seeds = len(answers.seeds)
    cells = colours[answers.predicted[:, clips].T]
    axes.pcolormesh(
        np.arange(seeds + 1) - 0.5,
        np.arange(len(clips) + 1) - 0.5,
        cells,
        ec="white",
        lw=0.4,
        rasterized=seeds > 20,
    )
    rows, columns = np.nonzero(answers.right[:, clips].T)
    axes.plot(columns, rows, "o", mfc="white", mec="black", mew=0.4, ms=3.5)
    axes.set_yticks(range(len(clips)), [literal(name, 28) for name in answers.ids[clips]])
    axes.set_xticks(*_seed_ticks(answers))
    axes.set_title("The least stable clips; a dot marks a right answer")
    axes.set(xlabel="Seed", xlim=(-0.5, seeds - 0.5), ylim=(len(clips) - 0.5, -0.5))


def _seed_ticks(answers: Predictions) -> tuple[np.ndarray, list[str]]:
    count = len(answers.seeds)
    places = np.arange(0, count, -(-count // 10))
    return places, [str(seed) for seed in answers.seeds[places]]
