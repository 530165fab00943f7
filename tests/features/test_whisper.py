import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import capsjax
from capsjax import CapsjaxError
from capsjax.features import whisper
from capsjax.features.whisper_files import PUBLISHED


def noise(samples, seed=0):
    return np.random.default_rng(seed).normal(size=samples).astype(np.float32) / 10


@pytest.mark.slow
def test_the_encoder_matches_transformers(voice):
    pytest.importorskip("transformers")
    from experiments.peers.transformers_whisper import hidden_states

    source = PUBLISHED["whisper-tiny"]
    layers = whisper.tapped_layers(source)
    for clip in (voice(150, 1.37) + noise(21_920) / 10, noise(4321), noise(480_000)):
        [mel] = whisper.log_mels([clip], source.bands)
        expected = hidden_states(source.place, source.revision, layers, clip)
        np.testing.assert_allclose(whisper.hidden_states(source, mel), expected, atol=5e-3)


def test_any_clip_is_one_finite_frame_whatever_its_company(whisper_folder):
    clips = [noise(1), np.zeros(4000), noise(4000), noise(31 * 16_000)]
    together = capsjax.extract(clips, str(whisper_folder))
    assert all(frames.shape == (1, 6 * 8) and np.isfinite(frames).all() for frames in together)
    np.testing.assert_array_equal(capsjax.extract(clips[2:3], str(whisper_folder))[0], together[2])


def test_padding_changes_nothing(whisper_folder, monkeypatch):
    expected = capsjax.extract([noise(4100)], str(whisper_folder))
    monkeypatch.setattr(whisper, "_padded_length", lambda frames: 64)
    np.testing.assert_allclose(
        capsjax.extract([noise(4100)], str(whisper_folder)), expected, atol=1e-4
    )


@pytest.mark.slow
def test_a_run_refuses_other_weights_than_its_own(whisper_folder, tiny_corpus, tmp_path):
    folder = shutil.copytree(whisper_folder, tmp_path / "whisper")
    run = capsjax.train(tiny_corpus, "probe", features=folder, seeds=1, out=tmp_path / "run")
    assert run.config.data.feature_revision.startswith("sha256:")
    weights = load_file(folder / "model.safetensors")
    save_file({name: 2 * array for name, array in weights.items()}, folder / "model.safetensors")
    with pytest.raises(CapsjaxError, match="are not those that"):
        capsjax.load(run.folder).predict(noise(4000), sample_rate=16_000)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("model.safetensors", "version https://git-lfs", "is damaged"),
        ("config.json", json.dumps({"hidden_size": 8}), "does not describe a Whisper"),
    ],
)
def test_a_wrong_folder_is_named(name, content, message, whisper_folder, tmp_path):
    folder = shutil.copytree(whisper_folder, tmp_path / "whisper")
    (folder / name).write_text(content)
    with pytest.raises(CapsjaxError, match=message):
        capsjax.extract([noise(4000)], str(folder))
