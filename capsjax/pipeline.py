"""One run, from top to bottom.

audio → corpus → split → features → train(key, fold) × folds × seeds → run folder → metrics, report
"""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from capsjax.config import choices
from capsjax.config.experiment import Experiment, define
from capsjax.config.options import Options
from capsjax.config.presets import with_preset
from capsjax.console import note
from capsjax.data.dataset import Dataset, split_corpus
from capsjax.evaluation.calibrate import calibrated
from capsjax.evaluation.costs import inference_costs, parameter_count
from capsjax.evaluation.predictions import predict_part
from capsjax.evaluation.scoring import score
from capsjax.features.front_end import FrontEnd
from capsjax.files import write_json
from capsjax.inference.ensemble import Ensemble
from capsjax.parallel import hosts
from capsjax.parallel.fitting import Draw, fit_models
from capsjax.runs.folder import claimed, default_folder, is_begun, is_finished
from capsjax.runs.recorder import Recorder, discard_resume_points
from capsjax.runs.run import Run
from capsjax.runs.tables import write_dataset, write_predictions
from capsjax.runs.weights import load_ensemble
from capsjax.training.data import Data, featurised
from capsjax.training.trainer import Trainer


class Plan(NamedTuple):
    """An experiment, with the clips and the code that carry it out."""

    experiment: Experiment
    dataset: Dataset
    front_end: FrontEnd
    trainer: Trainer


def plan_run(options: Options) -> Plan:
    """audio → corpus → split, checking all that can be checked before anything is written."""
    hosts.join()
    with hosts.together():
        options = with_preset(options)
        front_end = choices.choose_front_end(options)
        corpus = choices.choose_corpus(options)
        trainer = choices.choose_trainer(options, front_end.features, len(corpus.classes))
        split, validated = choices.choose_split(options, corpus), trainer.recipe.needs_validation
        dataset = split_corpus(corpus, split, validated, options.skip_unreadable)
        experiment = define(options, dataset, front_end, trainer)
    hosts.require_same("the settings or the clips", experiment.identity())
    return Plan(experiment, dataset, front_end, trainer)


def carry_out(plan: Plan, out: Path | None) -> Run:
    """features → training → run folder → metrics → report. Resumes or finds an earlier attempt."""
    folder = Path(out or default_folder(plan.experiment)).expanduser()
    run = Run(folder.absolute(), plan.experiment, plan.trainer, plan.front_end)
    with ExitStack() as held:
        hosts.on_writer(held.enter_context, claimed(folder, plan.experiment))
        hosts.require_same(f"what {folder} holds", (is_begun(folder), is_finished(folder)))
        if is_finished(folder):
            note(f"{folder} already holds this run, so nothing was trained.")
        else:
            hosts.on_writer(write_dataset, folder, plan.dataset)
            with hosts.together():
                data = featurised(plan.dataset, plan.front_end, plan.trainer.recipe.speeds)
            seconds = _train(folder, plan, data)
            with hosts.together():
                # Testing goes through the checkpoint, so what is reported is what was saved.
                ensemble = load_ensemble(folder, plan.experiment, plan.trainer)
            hosts.on_writer(_test, folder, plan, calibrated(ensemble, data), data, seconds)
        hosts.on_writer(discard_resume_points, folder)
        hosts.on_writer(_report, run)
    return run


def _train(folder: Path, plan: Plan, data: Data) -> float:
    """Write the checkpoints and the history. Returns the seconds spent."""
    experiment, recorder = plan.experiment, Recorder(folder, plan.experiment)
    draws = [Draw(seed) for seed in experiment.seeds]
    folds, every = data.shared_folds(), experiment.keep_every
    for snapshot in fit_models(plan.trainer, folds, draws, recorder.resume, every):
        hosts.on_writer(recorder.save, snapshot)
    return recorder.seconds


def _test(folder: Path, plan: Plan, ensemble: Ensemble, data: Data, train_seconds: float) -> None:
    """Write the predictions, the costs and, since it marks the run as finished, last the metrics."""
    experiment, recipe, started = plan.experiment, plan.trainer.recipe, time.monotonic()
    predictions = predict_part(ensemble, data)
    costs = {
        "train_seconds": train_seconds,
        "test_seconds": time.monotonic() - started,
        "parameters": parameter_count(ensemble),
    }
    write_predictions(folder, predictions)
    metrics = score(predictions, ensemble.temperatures)
    if recipe.compression:
        full_size = load_ensemble(folder, experiment, plan.trainer, recipe.full_size_epochs)
        before = score(predict_part(full_size, data))
        costs["compression"] = {  # type: ignore[assignment]
            "before": {**inference_costs(full_size), "accuracy": before["accuracy"]},
            "after": {**inference_costs(ensemble), "accuracy": metrics["accuracy"]},
        }
    write_json(folder / "costs.json", costs)
    provenance = {
        "model": experiment.model,
        "corpus": experiment.data.name,
        "synthetic": experiment.data.synthetic,
        "split": experiment.split.kind,
        "deterministic": getattr(plan.trainer.module, "deterministic", False) is True,
    }
    write_json(folder / "metrics.json", provenance | metrics)


def _report(run: Run) -> None:
    if not (run.folder / "report.html").exists():
        # Imported late, so that a mistaken option is named without waiting for matplotlib.
        from capsjax.report.page import write_report

        write_report(run)
