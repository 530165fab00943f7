"""Summaries for the terminal."""

from collections.abc import Iterable

import rich.table
from rich import box
from rich.console import Console

from capsjax.evaluation.scoring import Metrics
from capsjax.report.summary import caveats, facts
from capsjax.report.tables import Table, compression_tables, group_tables, score_tables
from capsjax.runs.run import Run


def show(*items: str | Table) -> None:
    """Print lines and tables. Users' text is never read as markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    for item in items:
        if isinstance(item, str):
            console.print(item, soft_wrap=True)
            continue
        table = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False)
        for column, name in enumerate(item.header):
            table.add_column(name, justify="right" if column else "left", overflow="fold")
        for row in item.rows:
            table.add_row(*row)
        console.print(f"\n{item.title}", style="bold", soft_wrap=True)
        console.print(table)


def show_run(run: Run) -> None:
    show_scores(facts(run), run.metrics)
    by_split = group_tables(run.metrics).get(run.config.split.kind)
    show(*([by_split] if by_split and run.config.split.kind != "speaker" else []))
    show(*compression_tables(run), "", f"Saved in {run.folder}")
    if run.config.data.synthetic:
        show("For real speech: python -m experiments.repro --seeds 10 --corpus emodb")


def show_evaluation(run: Run, metrics: Metrics) -> None:
    show_scores(
        ["Trained as follows.", *facts(run), "", f"Scored on {metrics['corpus']}."], metrics
    )


def show_scores(lines: Iterable[str], metrics: Metrics) -> None:
    show(*lines, *caveats(metrics), *score_tables(metrics))
