"""Many trainings that differ in one thing: a comparison of runs, or a search among settings."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from capsjax.config.choices import choose_trainer
from capsjax.config.module_check import check_module
from capsjax.config.options import Options
from capsjax.config.presets import with_preset
from capsjax.console import note
from capsjax.errors import CapsjaxError
from capsjax.evaluation.search import cross_validate, sharing_a_program
from capsjax.pipeline import carry_out, plan_run
from capsjax.report.comparison import compare_runs, comparison_table, markdown, write_comparison
from capsjax.report.comparison_figures import reproducibility_figure, scores_figure
from capsjax.report.tables import Table
from capsjax.report.terminal import show
from capsjax.runs.folder import default_folder
from capsjax.runs.run import Run
from capsjax.training.data import featurised

MOST_POINTS = 1000


@dataclass(frozen=True)
class Study:
    runs: dict[str, Run]
    figures: pd.DataFrame
    table: Table
    folder: Path
    """Holds table.md, table.csv, table.tex and the plots."""

    def show(self) -> None:
        # Markdown, because a terminal would fold so wide a table beyond reading.
        show("", markdown(self.table), f"Saved in {self.folder}")


def compare(variants: Mapping[str, Options], out: str | Path | None = None) -> Study:
    """Train each variant under `out`, or reuse its run there, and set them against the first."""
    if len(variants) < 2:
        raise CapsjaxError("A comparison needs at least two different runs.")
    out = Path(out or "runs").expanduser()
    # Configuring all first finds a mistake in the last variant before hours go into the others.
    plans = {variant: plan_run(options) for variant, options in variants.items()}
    names = [default_folder(plan.experiment).name for plan in plans.values()]
    runs: dict[str, Run] = {}
    for (variant, plan), name in zip(plans.items(), names, strict=True):
        note(f"{len(runs) + 1} of {len(variants)}: {variant}")
        runs[variant] = carry_out(plan, out / name)
    figures = compare_runs(runs)
    table = comparison_table(runs, figures)
    folder = out / f"comparison-{hashlib.sha256(repr(names).encode()).hexdigest()[:8]}"
    write_comparison(folder, table, figures)
    scores_figure(runs).savefig(folder / "scores.pdf")
    reproducibility_figure(runs).savefig(folder / "reproducibility.pdf")
    return Study(runs, figures, table, folder)


def search(options: Options, grid: Mapping[str, Sequence[Any]], folds: int = 3) -> pd.DataFrame:
    """A row for each combination, best UAR first. Scores are means over seeds, folds pooled."""
    if not grid or not 1 <= math.prod(map(len, grid.values())) <= MOST_POINTS:
        raise CapsjaxError(f"A grid has from 1 to {MOST_POINTS} combinations of settings.")
    plan, options = plan_run(options), with_preset(options)
    if plan.experiment.folds > 1:
        raise CapsjaxError("A search runs inside a single hold-out. Leave out --folds.")
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    shape = (plan.front_end.features, len(plan.dataset.corpus.classes))
    asked = (replace(options, settings={**options.settings, **point}) for point in points)
    trainers = [choose_trainer(each, *shape) for each in asked]
    groups, rows = sharing_a_program(trainers), []
    for group in groups:
        check_module(trainers[group[0]], *shape)
    for group in groups:
        recipe = trainers[group[0]].recipe
        inner = replace(plan.dataset, validated=recipe.needs_validation).cross_validated(folds)
        data = featurised(inner.in_use(), plan.front_end, recipe.speeds)
        scores = cross_validate([trainers[i] for i in group], data, plan.experiment.seeds)
        rows += [points[index] | each for index, each in zip(group, scores, strict=True)]
    return pd.DataFrame(rows).sort_values("uar", ascending=False, kind="stable", ignore_index=True)
