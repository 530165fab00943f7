"""Several runs on one test side, as one table in Markdown, CSV and LaTeX."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsjax.data.tables import write_table
from capsjax.errors import CapsjaxError
from capsjax.files import replacing
from capsjax.metrics.significance import cohens_d, holm, paired_test, relative_improvement
from capsjax.report.tables import SYNTHETIC, Table, mean_and_spread, percent
from capsjax.runs.run import Run


def compare_runs(runs: Mapping[str, Run]) -> pd.DataFrame:
    """A row for each run. The last columns say how far the first run is ahead of that row."""
    first = next(iter(runs.values()))
    tested = first.predictions.drop_duplicates("id").set_index("id")["label"].sort_index()
    speakers = first.split.drop_duplicates("id").set_index("id")["speaker"][tested.index]
    # Where speakers are unknown, each clip is taken to be independent.
    groups = speakers.where(speakers != "", tested.index).to_numpy()

    def answers(run: Run) -> NDArray:
        rows = run.predictions[~run.predictions["seed"].isin(run.metrics["diverged_seeds"])]
        by_seed = rows.pivot(index="seed", columns="id", values="predicted")
        if not by_seed.columns.equals(tested.index):
            raise CapsjaxError(f"{run.folder} and {first.folder} were tested on different clips.")
        return by_seed.to_numpy()

    said = [answers(run) for run in runs.values()]
    ours, *theirs = (each == tested.to_numpy() for each in said)
    steady, *others_steady = ((each == each[0]).all(axis=0, keepdims=True) for each in said)
    tests = [paired_test(ours, other, groups) for other in theirs]
    plr_tests = [paired_test(steady, other, groups) for other in others_steady]
    p, plr_p = (holm([test.p for test in family]) for family in (tests, plr_tests))
    leads = [
        {
            "lead": test.difference,
            "lead_low": test.low,
            "lead_high": test.high,
            "relative_improvement": relative_improvement(ours.mean(), other.mean()),
            "cohens_d": cohens_d(ours.mean(axis=1), other.mean(axis=1)),
            "p_holm": p[row],
            "plr_p_holm": plr_p[row],
        }
        for row, (other, test) in enumerate(zip(theirs, tests, strict=True))
    ]
    rows = zip(runs.items(), [{}, *leads], strict=True)
    return pd.DataFrame([{"name": name, **_own_figures(run), **lead} for (name, run), lead in rows])


def _own_figures(run: Run) -> dict[str, float]:
    metrics, models = run.metrics, run.config.folds * len(run.config.seeds)
    return {
        "accuracy": metrics["accuracy"]["mean"],
        "accuracy_std": metrics["accuracy"]["std"],
        "uar": metrics["uar"]["mean"],
        "uar_std": metrics["uar"]["std"],
        "plr": metrics["reproducibility"]["plr"],
        "pclr": metrics["reproducibility"]["pclr"],
        "parameters": run.costs["parameters"],
        "train_seconds": run.costs["train_seconds"] / models,
        "test_seconds": run.costs["test_seconds"] / models,
    }


def comparison_table(runs: Mapping[str, Run], figures: pd.DataFrame) -> Table:
    """`compare_runs` as text, with a title that says what the figures are of."""
    first_name, first = next(iter(runs.items()))
    settings, data, rows = first.config, first.config.data, []
    for (name, run), row in zip(runs.items(), figures.to_dict("records"), strict=True):
        lead = ("",) * 5
        if name != first_name:
            interval = f" ({100 * row['lead_low']:+.1f} to {100 * row['lead_high']:+.1f})"
            lead = (
                f"{100 * row['lead']:+.1f}" + ("" if np.isnan(row["lead_low"]) else interval),
                f"{100 * row['relative_improvement']:+.1f}",
                "" if np.isnan(row["cohens_d"]) else f"{row['cohens_d']:+.2f}",
                f"{row['p_holm']:.3f}",
                f"{row['plr_p_holm']:.3f}",
            )
        diverged = run.metrics["diverged_seeds"]
        trivial = " (trivial)" if run.metrics["deterministic"] or len(settings.seeds) == 1 else ""
        rows.append(
            (
                name + (f" (without NaN seeds {diverged})" if diverged else ""),
                *(mean_and_spread(run.metrics[score]) for score in ("accuracy", "uar")),
                percent(row["plr"]) + trivial,
                percent(row["pclr"]),
                f"{row['parameters']:,}",
                f"{row['train_seconds']:.1f}",
                f"{row['test_seconds']:.2f}",
                *lead,
            )
        )
    title = (
        f"{data.name}{SYNTHETIC if data.synthetic else ''}; split {Path(settings.split.kind).name}"
        f", {first.config.folds} fold(s), split seed {settings.split.seed}, "
        f"{data.test_speakers_trained_on} of {data.test_speakers} test speakers trained on; "
        f"seeds {settings.seeds[0]}-{settings.seeds[-1]}. Scores in %, seconds for one model. "
        f"The last five columns compare {first_name} with each row: in accuracy, then in PLR."
    )
    header = ("", "Accuracy", "UAR", "PLR", "PCLR", "Size", "Train s", "Test s")
    compared = ("Lead (95% interval)", "Relative, %", "Cohen's d", "p (Holm)", "p for PLR")
    return Table(title, (*header, *compared), rows)


def write_comparison(folder: Path, table: Table, figures: pd.DataFrame) -> None:
    cells = figures.astype(object).where(figures.notna(), None)
    write_table(folder / "table.csv", list(figures), cells.to_numpy().tolist())
    for name, text in (("table.md", markdown(table)), ("table.tex", latex(table))):
        with replacing(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8")


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_|<>\[\]&$])", r"\\\1", text)

    rule = ["---", *["--:"] * (len(table.header) - 1)]
    lines = [f"| {' | '.join(map(escape, row))} |" for row in (table.header, rule, *table.rows)]
    return "\n".join([escape(table.title), "", *lines, ""])


def latex(table: Table) -> str:
    """Needs the package booktabs."""
    cells = pd.DataFrame(table.rows, columns=table.header)
    style = cells.style.hide().format(escape="latex").format_index(escape="latex", axis="columns")
    alignment = "l" + "r" * (len(table.header) - 1)
    comment = "".join(f"% {line}\n" for line in table.title.splitlines())
    return comment + style.to_latex(hrules=True, column_format=alignment).replace("±", r"$\pm$")
