"""Predictions as a table with a row for each seed and clip: ours, or any other tool's."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from capsjax.data.corpus import Clip
from capsjax.data.names import class_key, class_name, is_unknown, listed, one_spelling, speaker_key
from capsjax.data.sheets import Frame, title
from capsjax.data.tables import number, one_table
from capsjax.errors import CapsjaxError
from capsjax.evaluation.predictions import NO_ANSWER, Predictions

REQUIRED = ("id", "seed", "label", "predicted")
SUM_TOLERANCE = 0.05  # probabilities are often saved with two decimals

Rows = Sequence[Mapping[str, str]]


def prediction_rows(predictions: Predictions) -> tuple[Sequence[str], Iterator[tuple]]:
    """The header, and a row for each seed and clip."""
    names, clips, folds = (*predictions.classes, ""), predictions.clips, predictions.folds
    each = zip(predictions.seeds, predictions.predicted, predictions.probabilities, strict=True)
    rows = (
        (clip.id, fold, seed, clip.label, names[answer], *shares, clip.speaker or "")
        for seed, answers, of_seed in each
        for clip, fold, answer, shares in zip(clips, folds, answers, of_seed, strict=True)
    )
    columns = (f"p_{name}" for name in predictions.classes)
    return ("id", "fold", "seed", "label", "predicted", *columns, "speaker"), rows


def read_predictions(source: Path | Frame, classes: Sequence[str] | None = None) -> Predictions:
    """Rows are joined by id and seed, so their order does not matter, and none may be missing."""
    rows = one_table(source, lambda header: [name for name in REQUIRED if name not in header]).rows
    try:
        return _joined(rows, classes)
    except ValueError as error:
        raise CapsjaxError(f"{title(source)}: {error}") from None


def _joined(rows: Rows, known: Sequence[str] | None) -> Predictions:
    if not rows:
        raise ValueError("it holds no predictions")
    seeds, grid = _grid(rows)
    shares = [name for name in rows[0] if name.startswith("p_")]
    classes, index = _classes(rows, shares, known)
    predicted = np.array([[index.get(row["predicted"], NO_ANSWER) for row in of] for of in grid])
    probabilities = np.eye(len(classes))[predicted]
    if shares or known:
        columns = {index[name[2:]]: name for name in shares}
        probabilities = _probabilities(grid, [columns[place] for place in range(len(classes))])
    probabilities[predicted == NO_ANSWER] = np.nan

    speakers = one_spelling((row.get("speaker", "") for row in rows), speaker_key)
    clips, others = [], [name for name in rows[0] if name not in (*REQUIRED, *shares, "speaker")]
    # A column that differs between seeds, such as a loss, says nothing about the clip.
    steady = [
        name for name in others if all(_is_steady(of, name) for of in zip(*grid, strict=True))
    ]
    for of_clip in zip(*grid, strict=True):
        facts = {(index[row["label"]], speakers[row.get("speaker", "")]) for row in of_clip}
        if len(facts) > 1:
            raise ValueError(f"the seeds disagree on the label or speaker of '{of_clip[0]['id']}'")
        (label, speaker), row = facts.pop(), of_clip[0]
        columns_of_clip = {name: row[name] for name in steady if name != "fold"}
        clips.append(Clip(row["id"], Path(), classes[label], speaker, columns=columns_of_clip))
    folds = np.array([row["fold"] if "fold" in steady else "0" for row in grid[0]])
    return Predictions(
        clips, _whole(folds), seeds, classes, probabilities, stated=predicted, graded=bool(shares)
    )


def _grid(rows: Rows) -> tuple[NDArray, list[list[Mapping[str, str]]]]:
    """The seeds, and for each the row of every clip, both in sorted order."""
    if blank := next((row for row in rows if not (row["id"] and row["seed"])), None):
        raise ValueError(f"the row '{', '.join(blank.values())}' has no id or no seed")
    seed_of = _whole(np.array([row["seed"] for row in rows]))
    by_key: dict[tuple[object, str], Mapping[str, str]] = {}
    for seed, row in zip(seed_of.tolist(), rows, strict=True):
        if by_key.setdefault((seed, row["id"]), row) != row:
            raise ValueError(f"seed {seed} has two different rows for '{row['id']}'")
    seeds, ids = np.unique(seed_of), sorted({row["id"] for row in rows})
    for seed in seeds.tolist():
        if missing := [id for id in ids if (seed, id) not in by_key]:
            raise ValueError(f"seed {seed} has no row for {listed(missing)}")
    return seeds, [[by_key[seed, id] for id in ids] for seed in seeds.tolist()]


def _classes(
    rows: Rows, shares: Sequence[str], known: Sequence[str] | None
) -> tuple[tuple[str, ...], dict[str, int]]:
    """The classes, and the place among them of every spelling in the table."""
    labels = {row["label"] for row in rows}
    answers = {row["predicted"] for row in rows}
    named = {name[2:] for name in shares}
    if known:
        classes, key = tuple(known), class_name
    else:
        if unknown := set(filter(is_unknown, labels)):
            raise ValueError(f"{listed(unknown)} is no label; leave out the clips that have none")
        answers = {answer for answer in answers if not is_unknown(answer)}
        spelt = {class_key(n): class_name(n) for n in (*sorted(answers), *named, *sorted(labels))}
        classes, key = tuple(sorted(spelt.values())), class_key
    answers.discard("")
    if (named or known) and (odd := set(map(key, classes)) ^ set(map(key, named))):
        raise ValueError(f"there must be a column p_<class> for each class, unlike {listed(odd)}")
    if answers and not known and not set(map(key, answers)) & set(map(key, labels)):
        raise ValueError(f"it predicts {listed(answers)}, but the labels are {listed(labels)}")
    places = {key(name): place for place, name in enumerate(classes)}
    if foreign := {name for name in labels | answers if key(name) not in places}:
        raise ValueError(f"{listed(foreign)} is not among the classes")
    return classes, {name: places[key(name)] for name in labels | answers | named}


def _probabilities(grid: Sequence[Rows], columns: Sequence[str]) -> NDArray:
    def shares(row: Mapping[str, str]) -> list[float]:
        if is_unknown(row["predicted"]) and all(is_unknown(row[name]) for name in columns):
            return [np.nan] * len(columns)
        try:
            values = [number(row[name]) for name in columns]
        except ValueError:
            values = []
        if not (abs(sum(values) - 1) < SUM_TOLERANCE and min(values) >= 0):
            raise ValueError(
                f"the p_ columns of '{row['id']}', seed {row['seed']}, are not probabilities that "
                f"sum to 1: {', '.join(row[name] for name in columns)}"
            )
        return values

    return np.array([list(map(shares, rows)) for rows in grid])


def _is_steady(rows: Rows, column: str) -> bool:
    return len({row[column] for row in rows}) == 1


def _whole(cells: NDArray) -> NDArray:
    """As whole numbers if they all are, and otherwise as they were."""
    names, places = np.unique(cells, return_inverse=True)
    try:
        values = np.array([number(name) for name in names.tolist()])
    except ValueError:
        return cells
    return cells if (values % 1).any() else values.astype(int)[places]
