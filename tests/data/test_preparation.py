import numpy as np
import pytest

from capsjax.data.audio import as_audio, find_audio, read_audio
from capsjax.data.first_preparation import TARGET_RMS
from capsjax.data.preparation import is_silent, prepare

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=16001)
ABRUPT = 0.1 * RANDOM.normal(size=8000)
FADING = ABRUPT * np.hanning(8000) ** 2


def prepared(samples):
    return prepare(as_audio(samples, 16000)).samples


@pytest.mark.parametrize("speech", [ABRUPT, FADING])
@pytest.mark.parametrize(("gain", "noise"), [(0.1, 0), (1, 0), (1, 1e-5), (0.1, 1e-6)])
def test_gain_and_added_silence_change_nothing(speech, gain, noise):
    padded = np.concatenate([noise * NOISE, gain * speech, noise * NOISE])
    np.testing.assert_allclose(prepared(padded), prepared(speech), atol=1e-6)


def test_real_speech_too(real_data):
    for path in find_audio(real_data / "emodb")[::25]:
        speech = read_audio(path).samples
        padded = np.concatenate([1e-5 * NOISE, 0.1 * speech, 1e-5 * NOISE])
        np.testing.assert_allclose(prepared(padded), prepared(speech), atol=1e-6)


def test_ends_are_trimmed_but_pauses_kept_and_the_level_set():
    samples = prepared(
        np.concatenate([np.zeros(999), ABRUPT, np.zeros(5000), ABRUPT, np.zeros(99)])
    )
    assert len(samples) == pytest.approx(21000, abs=5)
    assert np.sqrt(np.mean(samples**2)) == pytest.approx(TARGET_RMS)


@pytest.mark.parametrize(
    "samples", [np.zeros(99), np.full(99, 0.25), [0.5], np.sign(NOISE) / 2**15]
)
def test_silence_is_flagged_and_not_amplified(samples):
    audio = as_audio(samples, 16000)
    assert is_silent(audio)
    np.testing.assert_array_equal(prepare(audio).samples, audio.samples)


@pytest.mark.parametrize("samples", [[0.0, 1.0], [3e38, -3e38], 2e-3 * ABRUPT])
def test_extreme_sounds_are_levelled(samples):
    assert np.sqrt(np.mean(prepared(samples) ** 2)) == pytest.approx(TARGET_RMS)
