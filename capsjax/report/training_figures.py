"""Figures of a run's training, from history.csv."""

from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas import DataFrame

from capsjax.report.style import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    NothingToDraw,
    new_figure,
    plot_seeds,
    styled,
    whole_ticks,
)
from capsjax.report.summary import BRANCH_NAMES
from capsjax.runs.run import Run

DIAGNOSTICS = {
    "overfitting": "Overfitting, OF",
    "model_complexity": "Model complexity, MC",
    "generalisation": "Generalisation, Ge",
    "robustness": "Robustness, Ro",
    "itr": "Trade-off, ITR",
}


@styled()
def curves_figure(run: Run) -> Figure:
    """Loss and accuracy by epoch. A faint line is one seed, averaged over folds."""
    if not run.config.stepwise:
        raise NothingToDraw(f"{run.config.model} is fitted at once, with no epochs.")
    figure = new_figure(2.7, run.config.data.synthetic)
    loss, accuracy = figure.subplots(1, 2)
    history = _history(run)
    sides = (("train", "Training", BLUE, "-"), ("validation", "Validation", RED, "--"))
    for axes, name, scale in ((loss, "loss", 1), (accuracy, "accuracy", 100)):
        for side, label, colour, dashes in sides:
            if (column := f"{side}_{name}") in history:
                _plot(axes, scale * _by_seed(history, column), colour, ls=dashes, label=label)
        _mark_epochs(axes, run)
    loss.set_ylabel("Loss")
    accuracy.set_ylabel("Accuracy, %")
    figure.legend(*loss.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


@styled()
def diagnostics_figure(run: Run) -> Figure:
    """The CENN paper's diagnostics by epoch, and which loss they chose."""
    history = _history(run)
    if "overfitting" not in history:
        raise NothingToDraw("The diagnostics need validation clips, and this run has none.")
    figure = new_figure(4.2, run.config.data.synthetic)
    *panels, choices = figure.subplots(2, 3).flat
    for axes, (column, title) in zip(panels, DIAGNOSTICS.items(), strict=True):
        _plot(axes, _by_seed(history, column), BLUE)
        axes.set_title(title)
        _mark_epochs(axes, run)
    if "loss_branch" not in history:
        choices.remove()
        return figure
    chosen = history.pivot(index=["fold", "seed"], columns="epoch", values="loss_branch")
    edges, below = np.arange(chosen.shape[1] + 1) + 0.5, np.zeros(chosen.shape[1])
    for (branch, name), colour in zip(BRANCH_NAMES.items(), PALETTE[2:], strict=False):
        above = below + 100 * (chosen.to_numpy() == branch).mean(axis=0)
        choices.stairs(above, edges, baseline=below, fill=True, color=colour, label=name)
        below = above
    choices.set(
        title="Loss in use, % of models", xlabel="Epoch", xlim=edges[[0, -1]], ylim=(0, 100)
    )
    whole_ticks(choices)
    figure.legend(*choices.get_legend_handles_labels(), loc="outside lower right", ncols=3)
    return figure


def _history(run: Run) -> DataFrame:
    return run.history[~run.history["seed"].isin(run.metrics["diverged_seeds"])]


def _by_seed(history: DataFrame, column: str) -> Float[np.ndarray, "seeds epochs"]:
    return history.groupby(["seed", "epoch"])[column].mean().unstack().to_numpy()


def _plot(axes: Axes, values: Float[np.ndarray, "seeds epochs"], colour: str, **mean: Any) -> None:
    epochs = values.shape[1]
    marker = "o" if epochs == 1 else None
    plot_seeds(axes, np.arange(1, epochs + 1), values, colour, marker=marker, **mean)


def _mark_epochs(axes: Axes, run: Run) -> None:
    recipe = run.config.recipe
    axes.set_xlabel("Epoch")
    if recipe.compression:
        axes.axvline(recipe.full_size_epochs + 0.5, color=GREY, ls=":", lw=1, label="Compression")
