"""A run's figures as sentences and tables of text, for the terminal and the report alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capsjax.data.corpus import listed
from capsjax.runs.run import Run
from capsjax.training.adaptive_loss import Branch

Metrics = dict[str, Any]

SCORE_NAMES = {"accuracy": "Accuracy", "precision": "Precision", "uar": "Recall (UAR)", "f1": "F1"}
BRANCH_NAMES = {
    Branch.PLAIN: "cross-entropy alone",
    Branch.DENSE_L2_AND_ITR: "with dense L2 and ITR",
    Branch.ALL_L2: "with L2 on all layers",
}
SYNTHETIC = " (SYNTHETIC speech: its figures say nothing about real voices)"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def percent(share: float | None) -> str:
    return "NaN" if share is None else f"{100 * share:.2f}"


def mean_and_spread(score: dict[str, Any]) -> str:
    several = len(score["per_seed"]) > 1
    return percent(score["mean"]) + (f" ± {percent(score['std'])}" if several else "")


def facts(run: Run) -> list[str]:
    """What was run, on which corpus and split, and whatever a reader must know about it."""
    settings, data = run.config, run.config.data
    split, seeds = settings.split, settings.seeds
    folds = f"{run.config.folds} folds" if run.config.folds > 1 else "one hold-out"
    sizes = ", ".join(
        f"{_span(n)} {role}" for role, n in data.sizes.items() if any(n) or role != "unused"
    )
    epochs = "" if not run.config.stepwise else f", {settings.recipe.epochs} epochs"
    lines = [
        f"Corpus: {data.name}{SYNTHETIC if data.synthetic else ''}, {len(data.classes)} classes",
        f"Split: {Path(split.kind).name}, {folds}, split seed {split.seed}; clips: {sizes}",
        f"Speaker overlap: {data.test_speakers_trained_on} of {data.test_speakers} test speakers "
        "were also trained on"
        if data.test_speakers
        else "Speaker overlap: unknown, as the corpus names no speakers",
        f"Model: {settings.model} on {settings.features}, {run.costs['parameters']:,} parameters"
        f"{epochs}, seeds {_span(seeds)}",
    ]
    if "loss_branch" in run.history:
        shares = run.history["loss_branch"].value_counts(normalize=True)
        parts = (f"{shares.get(branch, 0):.0%} {name}" for branch, name in BRANCH_NAMES.items())
        lines.append(f"Adaptive loss, by epochs: {', '.join(parts)}")
    if data.duplicates:
        groups = listed(" = ".join(group) for group in data.duplicates)
        lines.append(f"The same recording, never on both sides: {groups}")
    if data.silent:
        lines.append(f"Silent clips: {listed(data.silent)}")
    if data.skipped:
        lines.append(f"Unreadable and skipped: {listed(data.skipped)}")
    if data.ignored:
        lines.append(f"Not part of the corpus: {data.ignored} audio files; `inspect` names them")
    return lines


def caveats(metrics: Metrics) -> list[str]:
    """What the figures leave out."""
    lines, left_out = [], metrics.get("left_out", {})
    if diverged := metrics["diverged_seeds"]:
        lines.append(f"DIVERGED to NaN, and in no figure: seed {', '.join(map(str, diverged))}")
    if metrics["deterministic"] or len(metrics["seeds"]) - len(diverged) == 1:
        reason = "the model is deterministic" if metrics["deterministic"] else "there is one seed"
        lines.append(f"A PLR of 100 is trivial here: {reason}")
    if left_out.get("trained_on"):
        lines.append(f"Left out: {left_out['trained_on']} clips that the run was trained on")
    if left_out.get("other_classes"):
        count, names = left_out["clips_of_other_classes"], listed(left_out["other_classes"], 20)
        lines.append(f"Left out: {count} clips of classes that the run lacks: {names}")
    if left_out.get("answers"):
        lines.append(
            f"Left out as answers, since the corpus lacks them: {listed(left_out['answers'], 20)}. "
            f"With them, accuracy is {percent(left_out['accuracy_with_them'])}"
        )
    if left_out.get("unreadable"):
        lines.append(f"Left out as unreadable: {listed(left_out['unreadable'])}")
    return lines


def score_tables(metrics: Metrics) -> list[Table]:
    """The counterparts of the CENN paper's Tables 1 and 2."""
    corpus = metrics["corpus"] + (" (synthetic)" if metrics["synthetic"] else "")
    repeats = metrics["reproducibility"]
    rounds = len(repeats["glr_by_count"])
    # The paper lists every count from half the rounds up; of many rounds we show six.
    half = (rounds + 1) // 2
    counts = sorted({round(half + (rounds - half) * step / 5) for step in range(6)})

    def extremes(name: str) -> list[str]:
        values = [value for value in metrics[name]["per_seed"] if value is not None]
        return [percent(min(values)), percent(max(values))]

    def interval(name: str) -> str:
        return "-".join(f"{100 * end:.1f}" for end in metrics[name].get("interval", ()))

    calibration = metrics["calibration"]
    calibrated = percent(calibration["error"]) if calibration["temperatures"] else "not done"
    return [
        Table(
            f"Scores on {metrics['clips']} test clips of {corpus}, % "
            f"(intervals resample {metrics['intervals_resample']})",
            ("", "Mean ± std", "95% interval", "Worst", "Best", "Ensemble"),
            [
                (
                    title,
                    mean_and_spread(metrics[name]),
                    interval(name),
                    *extremes(name),
                    percent(metrics["ensemble"][name]),
                )
                for name, title in SCORE_NAMES.items()
            ],
        ),
        Table(
            f"Clips with one answer in at least k of {rounds} rounds, %",
            ("", *(f"k = {k}" for k in counts)),
            [
                (name.upper(), *(percent(repeats[f"{name}_by_count"][k - 1]) for k in counts))
                for name in ("glr", "clr")
            ],
        ),
        Table(
            "Reproducibility, %",
            names := ("GLR", "FLR", "PLR", "CLR", "FCLR", "PCLR"),
            [[percent(repeats[name.lower()]) for name in names]],
        ),
        Table(
            "Calibration error of the ensemble, %",
            ("Plain mean", "Calibrated"),
            [(percent(calibration["uncalibrated_error"]), calibrated)],
        ),
    ]


def compression_tables(run: Run) -> list[Table]:
    """The model before and after compression, or nothing if there was none."""
    if "compression" not in run.costs:
        return []
    stages = [run.costs["compression"][stage] for stage in ("before", "after")]
    figures = [
        ("parameters", "parameters", 1, ",.0f"),
        ("flops", "MFLOP a clip", 1e-6, ".2f"),
        ("seconds", "µs a clip", 1e6, ".0f"),
    ]
    rows = [
        (
            f"{part.capitalize()}, {unit}",
            *(format(stage[part][name] * scale, form) for stage in stages),
        )
        for part in ("capsules", "model")
        for name, unit, scale, form in figures
        if part in stages[0]
    ]
    rows.append(("Accuracy, %", *(mean_and_spread(stage["accuracy"]) for stage in stages)))
    title = f"Compression at rate {run.config.recipe.compression}"
    return [Table(title, ("", "Before", "After fine-tuning"), rows)]


def _span(numbers: Sequence[int]) -> str:
    low, high = min(numbers), max(numbers)
    return str(low) if low == high else f"{low}-{high}"
