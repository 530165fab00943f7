"""The metrics and the report, for predictions that another tool has made."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from capsjax.evaluation import scoring
from capsjax.evaluation.prediction_tables import read_predictions
from capsjax.evaluation.predictions import Predictions
from capsjax.files import write_json
from capsjax.outputs import check_output_folder, json_with
from capsjax.report.page import REPORT_NAME, write_page

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class _ScoredTable:
    answers: Predictions
    metrics: scoring.Metrics


def score(table: "str | Path | DataFrame", out: str | Path | None = None) -> scoring.Metrics:
    """Figures in the shape of metrics.json, which with `out` is written beside report.html.

    The table has a row for each seed and clip: `id`, `seed`, `label` and `predicted`, and
    optionally `speaker`, `fold`, a column `p_<class>` for each class, and others to score by.

    >>> rows = {"id": [1, 2, 1, 2], "seed": [0, 0, 1, 1], "label": ["sad", "angry"] * 2}
    >>> metrics = score(pd.DataFrame(rows).assign(predicted=["sad", "sad", "sad", "angry"]))
    >>> metrics["accuracy"]["per_seed"], metrics["reproducibility"]["plr"]
    ([0.5, 1.0], 0.5)
    """
    source = Path(table).expanduser() if isinstance(table, str | Path) else table
    name = source.name if isinstance(source, Path) else "a frame"
    folder = Path(out).expanduser() if out else None
    if folder:
        inputs = [source] if isinstance(source, Path) else []
        check_output_folder(folder, ("metrics.json", REPORT_NAME), json_with("table"), inputs)
    answers = read_predictions(source)
    about = {"table": name, "corpus": name, "synthetic": False, "deterministic": False}
    metrics = about | scoring.score(answers)
    if folder:
        write_json(folder / "metrics.json", metrics)
        facts = ["Made by another tool, so whether a test clip reached training is not known."]
        write_page(
            folder / REPORT_NAME, f"Predictions in {name}", facts, _ScoredTable(answers, metrics)
        )
    return metrics
