import numpy as np
import pytest

import capsjax
from capsjax import CapsjaxError
from capsjax.cli import main
from capsjax.data.sources import open_corpus


def bands(count, longest=10**6):
    def spectrum(waveform):
        frames = waveform[: min(len(waveform), longest) // 320 * 320].reshape(-1, 320)
        return np.log(
            np.abs(np.fft.rfft(frames))[:, :160].reshape(len(frames), count, -1).mean(-1) + 1e-6
        )

    return spectrum


@pytest.fixture
def arrays(tiny_corpus):
    """Each clip's array gives its class away."""
    corpus, rng = open_corpus(tiny_corpus), np.random.default_rng(0)
    return {
        clip.id: np.eye(4)[corpus.classes.index(clip.label)] + rng.normal(0, 0.01, (3 + n % 4, 4))
        for n, clip in enumerate(corpus.clips)
    }


def test_a_function_of_the_waveform_trains_loads_and_predicts(tiny_corpus, tmp_path):
    def train(function):
        return capsjax.train(tiny_corpus, "probe", features=function, seeds=1, out=tmp_path)

    saved = train(bands(8)).predictions
    with pytest.raises(CapsjaxError, match=r"load\(run, features=spectrum\)"):
        capsjax.load(tmp_path).predict(tiny_corpus)
    run = capsjax.load(tmp_path, features=bands(8))
    again = run.predict([tiny_corpus.parent / f"{id}.wav" for id in saved["id"]])
    np.testing.assert_allclose(again.filter(regex="^p_"), saved.filter(regex="^p_"), atol=1e-5)
    with pytest.raises(CapsjaxError, match="are not those"):
        capsjax.load(tmp_path, features=lambda x: 2 * bands(8)(x)).predict(tiny_corpus)
    with pytest.raises(CapsjaxError, match="features' computation has changed"):
        train(bands(8, longest=20_000))


def test_arrays_by_clip_id_from_python_or_a_file(tiny_corpus, arrays, tmp_path):
    run = capsjax.train(tiny_corpus, "probe", features=arrays, seeds=1, out=tmp_path / "a")
    assert run.metrics["accuracy"]["mean"] == run.evaluate()["accuracy"]["mean"] == 1
    assert run.predict({"new": np.eye(4)[[2, 2, 2]]})["predicted"].tolist() == ["sad"]
    with pytest.raises(CapsjaxError, match="cannot make them from audio"):
        run.predict(tiny_corpus)

    np.savez(tmp_path / "x.npz", **arrays)
    flags = f"--model probe --seeds 1 --features {tmp_path}/x.npz --out {tmp_path}/b"
    main(["repro", "--corpus", str(tiny_corpus), *flags.split()])
    assert capsjax.load(tmp_path / "b").predictions.equals(run.predictions)
    arrays["s0_t0_sad"][0, 0] += 1
    with pytest.raises(CapsjaxError, match="features' computation has changed"):
        capsjax.train(tiny_corpus, "probe", features=arrays, seeds=1, out=tmp_path / "a")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda arrays: arrays | {"s1_t0_sad": np.ones((3, 5))},
            r"'s1_t0_sad' must give \[frames, 4",
        ),
        (lambda arrays: arrays | {"s1_t0_sad": np.full(4, np.nan)}, "NaN"),
        (lambda arrays: {"other": np.ones(4)}, "no array for the clips 's0_t0_angry'"),
        (lambda arrays: lambda waveform: np.ones((1, 2, 3)), r"not \[1, 2, 3\]"),
        (lambda arrays: lambda waveform: None, "array of numbers"),
        (lambda arrays: 3, "a name, a function or a dict"),
    ],
)
def test_bad_features_are_named(spoil, message, tiny_corpus, arrays):
    with pytest.raises(CapsjaxError, match=message):
        capsjax.prepare(tiny_corpus, "cnn", features=spoil(arrays))
