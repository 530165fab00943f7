"""Runs that build on others, and runs with no test side."""

import shutil

import chex
import jax
import numpy as np
import pandas as pd
import pytest

import capsjax
from capsjax import CapsjaxError
from capsjax.data.demo import write_demo
from capsjax.parallel import fitting
from capsjax.report.summary import caveats, facts

QUICK = {"model": "cenn-plus", "seeds": 2, "epochs": 3, "calibration_folds": 0}


@pytest.fixture(scope="module")
def final(tiny_corpus, tmp_path_factory):
    """Trained on all of speakers s0 to s3."""
    return capsjax.train(tiny_corpus, **QUICK, split="none", out=tmp_path_factory.mktemp("final"))


@pytest.fixture(scope="module")
def wider(tmp_path_factory):
    """Those speakers and two more, with one class less and one class more."""
    classes = ("angry", "neutral", "sad")
    return write_demo(tmp_path_factory.mktemp("wider"), 6, sentences=3, classes=classes)


def test_a_final_model_trains_on_everything_and_claims_no_score(final, wider):
    run = capsjax.load(final.folder)
    assert set(run.split["role"]) == {"train"} and not {"accuracy", "uar"} & set(run.metrics)
    assert "no score" in caveats(run.metrics)[0] and (run.folder / "report.html").exists()
    with pytest.raises(CapsjaxError, match="no test clips"):
        run.evaluate()
    scores = run.evaluate(wider)
    assert (scores["clips"], scores["left_out"]["trained_on"]) == (12, 24)


def test_a_run_begins_from_saved_weights_and_only_a_new_class_is_new(final, wider, tmp_path):
    run = capsjax.train(
        wider, start_from=final.folder, seeds=3, epochs=1, keep_every=1, folds=2, out=tmp_path
    )
    old, new = final.ensemble.weights, run._ensemble(0).weights
    before, after = (jax.tree.map(lambda x: x[-1], w.variables["params"]) for w in (old, new))
    np.testing.assert_array_equal(
        after["primary"]["kernel"], before["primary"]["kernel"][[0, 1, 0]]
    )
    np.testing.assert_array_equal(new.transform.mean[1, 2], old.transform.mean[0, 0])
    heads = [params["classes"]["kernel"][0] for params in (before, after)]
    np.testing.assert_array_equal(heads[0][:, [0, 2]], heads[1][:, [0, 2]])
    assert np.isfinite(heads[1]).all() and not np.allclose(heads[0][:, 1], heads[1][:, 1])


def test_no_clip_that_an_earlier_run_trained_on_is_scored(final, wider, tiny_corpus, tmp_path):
    copies = shutil.copytree(wider.parent, tmp_path / "copies")
    table = pd.read_csv(copies / wider.name)
    for path in table["path"]:
        (copies / path).rename(copies / f"x{path}")
    table = table.assign(path=[copies / f"x{path}" for path in table["path"]])
    quick = {"seeds": 1, "epochs": 1, "calibration_folds": 0}
    run = capsjax.train(table, start_from=final, folds=2, **quick, out=tmp_path / "second")
    met = run.predictions["id"].str.contains("s[0-3]_.*_(?:angry|sad)")
    assert len(run.predictions) == 54 - 24 and not met.any()
    assert "heard 4 of the test speakers, and 24 clips" in " ".join(facts(run))
    # The first run's happy clips are in neither corpus since, and are still known.
    with pytest.raises(CapsjaxError, match="every clip to be tested"):
        capsjax.train(tiny_corpus, start_from=run.folder, **quick, out=tmp_path / "third")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": "cenn"}, "Leave out --model"),
        ({"features": "mfcc39"}, "are not those"),
        ({"types": 4}, "do not fit"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(keywords, message, final, wider, tmp_path):
    with pytest.raises(CapsjaxError, match=message):
        capsjax.train(wider, start_from=final.folder, folds=2, out=tmp_path / "run", **keywords)
    assert not (tmp_path / "run").exists()


def test_more_seeds_train_only_the_new_ones_and_end_as_if_all_were(
    tiny_run, tiny_corpus, tiny_options, tmp_path, monkeypatch
):
    def train(name, **changes):
        options = tiny_options | {"keep_every": 2, "out": tmp_path / name} | changes
        return capsjax.train(tiny_corpus, **options)

    train("one", seeds=1, first_seed=1)
    trained = []
    monkeypatch.setattr(
        "capsjax.pipeline.fit_models",
        lambda *a: trained.append([draw.seed for draw in a[2]]) or fitting.fit_models(*a),
    )
    both = train("two")
    train("other", epochs=2)
    assert trained == [[0], [0, 1]]
    for name in ("predictions.csv", "history.csv", "metrics.json"):
        assert (both.folder / name).read_bytes() == (tiny_run.folder / name).read_bytes()
    chex.assert_trees_all_equal(both._ensemble(2).weights, tiny_run._ensemble(2).weights)


def test_a_callback_sees_each_epoch_once_and_in_order(tiny_corpus, tiny_options, tmp_path):
    seen = []
    run = capsjax.train(
        tiny_corpus, **tiny_options, on_epoch=lambda *a: seen.append(a), out=tmp_path
    )
    assert [epoch for epoch, _ in seen] == [1, 2, 3, 4]
    losses = np.stack([figures["train_loss"] for _, figures in seen], axis=-1)
    np.testing.assert_allclose(losses.ravel(), run.history["train_loss"], rtol=1e-6)
