"""report.html: one file that needs no other, no script and no network."""

from base64 import b64encode
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import jinja2

from capsjax.files import replacing
from capsjax.report.answers import answers_of, unstable_tables
from capsjax.report.figures import FIGURES, Entry
from capsjax.report.style import NothingToDraw
from capsjax.report.tables import (
    Table,
    caveats,
    compression_tables,
    facts,
    percent,
    score_tables,
)
from capsjax.runs.run import Run

REPORT_NAME = "report.html"
PIXELS_AN_INCH = 128
DATA_TERMS = {
    "data_complexity": "Data complexity, DC",
    "class_imbalance": "Class imbalance, CI",
    "wasserstein": "Shift, W",
    "simpson_diversity": "Diversity, S",
}


class Section(NamedTuple):
    title: str
    text: str
    svg: str = ""
    """In base 64. Empty if the run has nothing to draw, and `text` then says why."""
    width: int = 0


def write_report(run: Run) -> Path:
    """Write the run's report.html, in place of any that is there."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("capsjax.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = pages.get_template(REPORT_NAME).render(
        config=run.config,
        facts=facts(run),
        caveats=caveats(run.metrics),
        scores=score_tables(run.metrics),
        sections={name: _section(entry, run) for name, entry in FIGURES.items()},
        tables={
            "confusion": [_class_table(run)],
            "stability": unstable_tables(answers_of(run)),
            "diagnostics": _data_term_tables(run),
            "compression": compression_tables(run),
        },
        settings=_settings_tables(run),
    )
    with replacing(path := run.folder / REPORT_NAME) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")
    return path


def _section(entry: Entry, run: Run) -> Section:
    try:
        figure = entry.draw(run)
    except NothingToDraw as reason:
        return Section(entry.title, str(reason))
    figure.savefig(svg := BytesIO(), format="svg", metadata={"Date": None}, dpi=150)
    width = round(PIXELS_AN_INCH * figure.get_figwidth())
    return Section(entry.title, entry.caption, b64encode(svg.getvalue()).decode(), width)


def _class_table(run: Run) -> Table:
    rows = [
        (name, *(percent(scores[score]) for score in ("precision", "recall", "f1")))
        for name, scores in run.metrics["by_class"].items()
    ]
    return Table("By class, over all seeds, %", ("Class", "Precision", "Recall", "F1"), rows)


def _data_term_tables(run: Run) -> list[Table]:
    if not DATA_TERMS.keys() <= set(run.history):
        return []
    by_fold = run.history.groupby("fold")[list(DATA_TERMS)].first()
    rows = [(str(fold), *(f"{x:.3f}" for x in terms)) for fold, *terms in by_fold.itertuples()]
    return [Table("The terms that depend only on the data", ("Fold", *DATA_TERMS.values()), rows)]


def _settings_tables(run: Run) -> list[Table]:
    settings, environment = run.config, dict(run.config.environment)
    seconds = {name: f"{run.costs[name]:.1f}" for name in ("train_seconds", "test_seconds")}
    groups = {
        "Architecture": settings.architecture,
        "Recipe": {} if not run.config.stepwise else asdict(settings.recipe),
        "Software and hardware": environment.pop("versions") | environment | seconds,
    }
    return [
        Table(title, ("Name", "Value"), [(name, str(value)) for name, value in values.items()])
        for title, values in groups.items()
        if values
    ]
