"""A run's CSV files."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from capsjax.data.corpus import Clip
from capsjax.data.dataset import Dataset
from capsjax.data.splits import write_split
from capsjax.data.tables import read_table, write_table
from capsjax.evaluation.predictions import Predictions
from capsjax.evaluation.rescoring import KnownClip
from capsjax.training.state import History


def write_dataset(folder: Path, dataset: Dataset) -> None:
    """split.csv, and clips.csv, by which `evaluate` recognises these recordings elsewhere."""
    write_split(folder / "split.csv", dataset.corpus, dataset.split)
    rows = ((id, facts.digest, facts.seconds) for id, facts in dataset.survey.facts.items())
    write_table(folder / "clips.csv", ("id", "digest", "seconds"), rows)


def write_history(folder: Path, seeds: Sequence[int], history: History) -> None:
    names = ["train_loss", *sorted(history.keys() - {"train_loss"})]
    rows = (
        (fold, seeds[seed], epoch + 1, *(history[name][fold, seed, epoch] for name in names))
        for fold, seed, epoch in np.ndindex(history["train_loss"].shape)
    )
    write_table(folder / "history.csv", ("fold", "seed", "epoch", *names), rows)


def read_known_clips(folder: Path) -> list[KnownClip]:
    roles = defaultdict(list)
    for row in read_table(folder / "split.csv", ("id", "label", "fold", "role")):
        roles[row["id"]].append(row)
    return [
        KnownClip(
            row["id"],
            row["digest"],
            float(row["seconds"]),
            label=rows[0]["label"],
            test_fold=next((int(r["fold"]) for r in rows if r["role"] == "test"), None),
            trained_on=any(r["role"] in ("train", "validation") for r in rows),
        )
        for row in read_table(folder / "clips.csv", ("id", "digest", "seconds"))
        for rows in [roles[row["id"]]]
    ]


def write_predictions(folder: Path, predictions: Predictions) -> None:
    classes = predictions.classes
    rows = (
        (clip.id, fold, seed, clip.label, classes[p.argmax()] if np.isfinite(p).all() else "", *p)
        for seed, of_seed in zip(predictions.seeds, predictions.probabilities, strict=True)
        for clip, fold, p in zip(predictions.clips, predictions.folds, of_seed, strict=True)
    )
    header = ("id", "fold", "seed", "label", "predicted", *(f"p_{name}" for name in classes))
    write_table(folder / "predictions.csv", header, rows)


def read_predictions(folder: Path, seeds: Sequence[int], classes: tuple[str, ...]) -> Predictions:
    rows = read_table(folder / "predictions.csv", ["id"])
    speakers = {row["id"]: row["speaker"] for row in read_table(folder / "split.csv", ["id"])}
    first = rows[: len(rows) // len(seeds)]
    clips = [Clip(row["id"], Path(), row["label"], speakers[row["id"]]) for row in first]
    each = np.array([[float(row[f"p_{name}"]) for name in classes] for row in rows])
    folds = np.array([int(row["fold"]) for row in first])
    return Predictions(
        clips, folds, np.array(seeds), classes, each.reshape(len(seeds), len(clips), -1)
    )
