"""Predictions that another tool made."""

import json

import numpy as np
import pandas as pd
import pytest

import capsjax
from capsjax import CapsjaxError
from capsjax.cli import main

ROWS = pd.DataFrame(
    {
        "id": [*"abcd"] * 2,
        "seed": [7] * 4 + [9] * 4,
        "label": ["angry", "angry", "angry", "sad"] * 2,
        "predicted": ["angry", "angry", "sad", "sad", "angry", "sad", "sad", "calm"],
        "sex": [*"ffmm"] * 2,
    }
)


def test_figures_by_hand():
    metrics = capsjax.score(ROWS)
    assert metrics["seeds"] == [7, 9] and metrics["accuracy"]["per_seed"] == [3 / 4, 1 / 4]
    assert metrics["uar"]["per_seed"] == pytest.approx([5 / 6, 1 / 6])
    assert metrics["weighted_f1"]["per_seed"][0] == pytest.approx(3 / 4 * 0.8 + 1 / 4 * 2 / 3)
    repeats = metrics["reproducibility"]
    assert (repeats["plr"], repeats["pclr"], repeats["clr"]) == (1 / 2, 1 / 4, 3 / 4)
    by_sex = {"f": {"clips": 2, "accuracy": 3 / 4, "uar": 3 / 4}}
    by_sex["m"] = {"clips": 2, "accuracy": 1 / 4, "uar": 1 / 4}
    assert metrics["by_column"] == {"sex": by_sex} and metrics["calibration"] is None


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: rows.rename(columns=str.title),
        lambda rows: rows.assign(predicted=rows["predicted"].replace({"angry": "Anger"})),
        lambda rows: rows.assign(seed=rows["seed"] * 1.0, loss=np.arange(8) // 3),
        lambda rows: pd.concat([rows, rows[:2]]),
    ],
)
def test_the_way_it_was_saved_does_not_matter(change, tmp_path):
    change(ROWS).to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    assert capsjax.score(tmp_path / "a.csv") | {"table": 0, "corpus": 0} == (
        capsjax.score(ROWS) | {"table": 0, "corpus": 0}
    )


def test_classes_may_be_numbers_and_seeds_names(tmp_path):
    codes = {"angry": 0, "sad": 1, "calm": 2}
    rows = ROWS.assign(
        label=ROWS["label"].map(codes),
        predicted=ROWS["predicted"].map(codes) * 1.0,
        seed=ROWS["seed"].map("run {}".format),
    )
    assert capsjax.score(rows, tmp_path)["accuracy"] == capsjax.score(ROWS)["accuracy"]
    assert "A ROC curve needs probabilities" in (tmp_path / "report.html").read_text()


def test_a_runs_own_table_gives_its_own_figures(tiny_run, tmp_path, capsys):
    main(["score", str(tiny_run.folder / "predictions.csv"), "--out", str(tmp_path)])
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    for name in ("accuracy", "uar", "reproducibility", "ensemble", "by_speaker", "by_fold"):
        assert metrics[name] == tiny_run.metrics[name]
    assert "PCLR" in capsys.readouterr().out and "ROC" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[:-1], "seed 9 has no row for 'd'"),
        (lambda rows: rows.assign(seed=7), "two different rows"),
        (lambda rows: rows.assign(label=["sad", *rows["label"][1:]]), "disagree on the label"),
        (lambda rows: rows.assign(predicted=0), "it predicts '0'"),
        (lambda rows: rows.assign(label="NA"), "is no label"),
        (lambda rows: rows.assign(p_angry=1.0), "each class"),
        (lambda rows: rows.assign(p_angry=2.0, p_sad=-1.0, p_calm=0.0), "not probabilities"),
        (lambda rows: rows.drop(columns="seed"), "seed"),
    ],
)
def test_an_ambiguous_table_gets_a_message(change, message):
    with pytest.raises(CapsjaxError, match=message):
        capsjax.score(change(ROWS))
