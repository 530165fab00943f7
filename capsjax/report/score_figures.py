"""Figures of how well a run did on its test clips."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import auc, confusion_matrix, roc_curve

from capsjax.report.answers import Scored, answers_of
from capsjax.report.style import (
    BLUE,
    DASHES,
    GREY,
    NothingToDraw,
    class_colours,
    heat_table,
    literal,
    new_figure,
    plot_seeds,
    styled,
)
from capsjax.runs.run import Run

MOST_NUMBERED_CLASSES = 16
SPEAKERS_IN_A_ROW, MOST_NAMED_SPEAKERS = 32, 128


@styled()
def confusion_figure(run: Scored) -> Figure:
    """For each true class, the share of all seeds' answers that named each class."""
    answers = answers_of(run)
    names, indices = [literal(name) for name in answers.classes], range(len(answers.classes))
    labels = np.tile(answers.labels, len(answers.seeds))
    shares = confusion_matrix(labels, answers.predicted.ravel(), labels=indices, normalize="true")
    shares[shares.sum(axis=1) == 0] = np.nan
    side = 2.0 + 0.03 * max(map(len, names)) + 0.22 * len(names)
    figure = new_figure(side, run.metrics["synthetic"], width=side + 0.8)
    axes = figure.subplots()
    image = heat_table(axes, 100 * shares, numbered=len(names) <= MOST_NUMBERED_CLASSES)
    axes.set_xticks(indices, names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(indices, names)
    axes.set(xlabel="Predicted", ylabel="True")
    figure.colorbar(image, label="% of the true class")
    return figure


@styled()
def roc_figure(run: Scored) -> Figure:
    """Each class against the rest, scored by the seeds' mean probability."""
    answers = answers_of(run)
    tested = np.unique(answers.labels)
    if not answers.graded:
        raise NothingToDraw("A ROC curve needs probabilities.")
    if len(tested) < 2:
        raise NothingToDraw("A ROC curve needs test clips of two classes.")
    figure = new_figure(max(3.2, 0.6 + 0.17 * len(tested)), run.metrics["synthetic"], width=5.2)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.8", lw=0.8)
    colours, ensemble = class_colours(len(answers.classes)), answers.probabilities.mean(axis=0)
    lines, names = [], []
    for label in tested:
        false, true, _ = roc_curve(answers.labels == label, ensemble[:, label])
        lines += axes.plot(false, true, color=colours[label], ls=DASHES[label % len(DASHES)])
        names.append(f"{literal(answers.classes[label])}, AUC {auc(false, true):.2f}")
    axes.set(xlabel="False positive rate", ylabel="True positive rate")
    figure.legend(lines, names, loc="outside right center", handlelength=3)
    return figure


@styled()
def speakers_figure(run: Scored) -> Figure:
    """Each test speaker's accuracy, worst first: the seeds' mean, and their range."""
    answers = answers_of(run)
    speakers = answers.speakers
    by_seed = pd.DataFrame(100.0 * answers.right.T).groupby(speakers).mean()
    by_seed = by_seed.drop("", errors="ignore")
    if by_seed.empty:
        raise NothingToDraw("The corpus names no speakers.")
    scores = pd.DataFrame(
        {"mean": by_seed.mean(axis=1), "low": by_seed.min(axis=1), "high": by_seed.max(axis=1)}
    ).sort_values("mean", kind="stable")
    named = len(scores) <= MOST_NAMED_SPEAKERS
    rows = -(-len(scores) // SPEAKERS_IN_A_ROW) if named else 1
    in_a_row = -(-len(scores) // rows)
    longest = min(scores.index.str.len().max(), 16) if named else 0
    upright = longest * in_a_row > 64
    height = 0.8 + rows * (1.5 + 0.07 * longest * upright)
    figure = new_figure(height, run.metrics["synthetic"], width=min(7, 3.6 + 0.5 * in_a_row))
    for row, axes in enumerate(figure.subplots(rows, squeeze=False).flat):
        some = scores.iloc[row * in_a_row :][:in_a_row]
        places = np.arange(len(some))
        spread = axes.vlines(places, some["low"], some["high"], color=BLUE, alpha=0.4, lw=2)
        (mean,) = axes.plot(places, some["mean"], "o", color=BLUE)
        overall = axes.axhline(100 * run.metrics["accuracy"]["mean"], color=GREY, ls="--", lw=0.8)
        axes.set(ylabel="Accuracy, %", ylim=(-4, 104), xlim=(-0.7, in_a_row - 0.3))
        if named:
            axes.set_xticks(places, [literal(s, 16) for s in some.index], rotation=90 * upright)
    axes.set_xlabel("Speaker" if named else "Speakers, worst first")
    names = ["Mean of seeds", "Range of seeds", "All clips"]
    figure.legend([mean, spread, overall], names, loc="outside lower center", ncols=3)
    return figure


@styled()
def before_and_after_figure(run: Run) -> Figure:
    """Each seed's accuracy before and after compression, and what the capsule layers shed."""
    if "compression" not in run.costs:
        raise NothingToDraw("This run was not compressed.")
    before, after = (run.costs["compression"][stage] for stage in ("before", "after"))
    figure = new_figure(2.3, run.metrics["synthetic"])
    accuracy, size = figure.subplots(1, 2, width_ratios=(2, 3))
    scores = np.array([before["accuracy"]["per_seed"], after["accuracy"]["per_seed"]], float).T
    plot_seeds(accuracy, [0, 1], 100 * scores[np.isfinite(scores).all(axis=1)], BLUE, marker="o")
    accuracy.set_xticks([0, 1], ["Before", "After fine-tuning"])
    accuracy.set(ylabel="Accuracy, %", xlim=(-0.3, 1.3))
    left = {
        f"{part.capitalize()}, {title}": 100 * after[part][cost] / before[part][cost]
        for part in ("capsules", "model")
        for cost, title in (("parameters", "parameters"), ("flops", "operations"))
        if before.get(part, {}).get(cost)
    }
    size.bar_label(
        size.barh(list(left), list(left.values()), 0.6, color=BLUE), fmt="%.0f", padding=3
    )
    size.set(xlabel="Left after compression, %", xlim=(0, 112))
    size.invert_yaxis()
    return figure
