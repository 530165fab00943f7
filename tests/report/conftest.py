from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from capsjax.data.corpus import Clip
from capsjax.data.tables import write_table
from capsjax.evaluation.prediction_tables import prediction_rows
from capsjax.evaluation.predictions import Predictions
from capsjax.evaluation.scoring import score
from capsjax.files import write_json
from capsjax.runs.run import Run


def invent_run(like, folder, classes, seeds=3, clips=40, speakers=4, folds=1, diverged=(), tag=""):
    """A run of any size with random answers, and without the training. It has no checkpoints."""
    random, seeds = np.random.default_rng(0), tuple(range(seeds))
    labels, fold_of = np.arange(clips) % len(classes), np.arange(clips) % folds
    voices = [f"{tag}s{s}" for s in random.integers(speakers, size=clips)] if speakers else None
    tested = [
        Clip(f"{tag}clip{i}", Path(), classes[label], voices[i] if voices else "")
        for i, label in enumerate(labels)
    ]
    evidence = 2 * np.eye(len(classes))[labels] + random.normal(size=(clips, len(classes)))
    odds = np.exp(evidence + 0.5 * random.normal(size=(len(seeds), *evidence.shape)))
    odds[list(diverged)] = np.nan
    each = np.float32(odds / odds.sum(-1)[..., None])
    outcomes = Predictions(tested, fold_of, np.array(seeds), classes, each)
    write_table(folder / "predictions.csv", *prediction_rows(outcomes))
    write_json(folder / "metrics.json", like.metrics | score(outcomes))
    write_json(folder / "costs.json", like.costs)
    rows = (
        (c.id, c.speaker, c.label, fold, "test" if own == fold else "unused")
        for fold in range(folds)
        for c, own in zip(tested, fold_of, strict=True)
    )
    write_table(folder / "split.csv", ("id", "speaker", "label", "fold", "role"), rows)

    first = like.history.query("fold == 0 and seed == 0")
    rows = []
    for fold, seed in product(range(folds), seeds):
        noisy = first * (np.nan if seed in diverged else random.uniform(0.9, 1, first.shape))
        kept = {name: first[name] for name in ("epoch", "loss_branch")}
        rows += noisy.assign(fold=fold, seed=seed, **kept).itertuples(index=False)
    write_table(folder / "history.csv", list(first), rows)

    sizes = {"test": np.bincount(fold_of), "unused": clips - np.bincount(fold_of)}
    data = replace(like.config.data, classes=classes, sizes=sizes, name=f"{tag}corpus")
    config = replace(like.config, seeds=seeds, data=data)
    return Run(folder, config)


@pytest.fixture
def invented(tiny_run, tmp_path_factory):
    return lambda *args, **sizes: invent_run(
        tiny_run, tmp_path_factory.mktemp("run"), *args, **sizes
    )
