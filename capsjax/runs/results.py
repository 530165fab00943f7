"""The files that finish a run: its predictions, costs, probe and metrics."""

from pathlib import Path
from typing import Any

import numpy as np

from capsjax.config.experiment import Experiment
from capsjax.data.tables import write_table
from capsjax.errors import CapsjaxError
from capsjax.evaluation.prediction_tables import prediction_rows
from capsjax.evaluation.predictions import Predictions
from capsjax.evaluation.scoring import Metrics
from capsjax.files import read_json, write_json
from capsjax.inference.ensemble import Ensemble
from capsjax.inference.probe import probe_answers, same_answers

_EVERY_RUN = ("model", "corpus", "synthetic", "split", "deterministic", "clips", "calibration")


def write_results(
    folder: Path,
    experiment: Experiment,
    ensemble: Ensemble,
    predictions: Predictions,
    metrics: Metrics,
    costs: dict[str, Any],
) -> None:
    write_table(folder / "predictions.csv", *prediction_rows(predictions))
    write_json(folder / "costs.json", costs)
    write_json(folder / "probe.json", {"answers": probe_answers(ensemble).tolist()})
    provenance = {
        "model": experiment.model,
        "corpus": experiment.data.name,
        "synthetic": experiment.data.synthetic,
        "split": experiment.split.kind,
        "deterministic": not experiment.stepwise and ensemble.module.deterministic,
    }
    # Written last, because it marks the run as finished.
    write_json(folder / "metrics.json", provenance | metrics)


def read_metrics(folder: Path) -> Metrics:
    return _read(folder / "metrics.json", *_EVERY_RUN, "seeds", "diverged_seeds")


def read_costs(folder: Path) -> dict[str, Any]:
    return _read(folder / "costs.json", "train_seconds", "test_seconds", "parameters")


def check_answers(folder: Path, experiment: Experiment, ensemble: Ensemble) -> None:
    """Refuse code that does not give the answers that the run's own code gave."""
    advice = (
        f"Restore the code that {folder} was trained with, pass capsjax.load any setting that was "
        "a function, or train again. `capsjax compare` reads the saved scores without the code."
    )
    try:
        now = probe_answers(ensemble)
    except CapsjaxError:
        raise
    except Exception as error:  # an edited module can fail in any way
        raise CapsjaxError(
            f"The saved weights do not fit the module ({error}). {advice}"
        ) from error
    if experiment.computation:
        saved = np.array(_read(folder / "probe.json", "answers")["answers"])
        if not same_answers(saved, now):
            raise CapsjaxError(f"The module no longer gives this run's answers. {advice}")


def _read(path: Path, *required: str) -> dict[str, Any]:
    saved = read_json(path)
    if missing := [key for key in required if not isinstance(saved, dict) or key not in saved]:
        raise CapsjaxError(f"{path} is damaged: it has no '{missing[0]}'.")
    return saved
