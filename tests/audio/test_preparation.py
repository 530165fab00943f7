from itertools import product

import numpy as np
import pytest

from capsjax import CapsjaxError
from capsjax.audio.knocks import find_knocks
from capsjax.audio.preparation import TARGET_RMS, Preparation, is_silent, kept_span, prepared
from capsjax.audio.waveform import Audio, as_audio, find_audio, read_audio, resample
from experiments.inaudible import KNOCK_SECONDS, KNOCK_SHAPES, KNOCK_SOUNDS, RESAMPLERS

RATE = 16_000
DEFAULT, UNTRIMMED, FIRST = Preparation(), Preparation(False), Preparation(version=1)
NOISE = np.random.RandomState(0).randn(RATE + 1)


def syllable(seconds, pitch=130):
    times = np.arange(round(seconds * RATE)) / RATE
    wave = sum(np.cos(2 * np.pi * n * pitch * times * (1 + times / 5)) / n for n in range(1, 55))
    return 0.02 * wave * np.hanning(len(times)) ** 0.5


def pause(seconds):
    return np.zeros(round(seconds * RATE))


SPEECH = np.r_[syllable(0.3), 0.004 * NOISE[:1600], 0.7 * syllable(0.4, 110)]


def result(samples, preparation=DEFAULT, rate=RATE, to=RATE):
    return prepared(Audio(np.asarray(samples, np.float32), rate), preparation, to).samples


def span(samples, preparation=DEFAULT, rate=RATE):
    return kept_span(as_audio(samples, rate), preparation, RATE)


def rms(samples):
    return np.sqrt(np.mean(np.square(samples, dtype=float)))


def assert_alike(first, second, decibels=50):
    assert len(first) == len(second)
    assert rms(first - second) < rms(first) * 10 ** (-decibels / 20)


@pytest.mark.parametrize(
    "changed",
    [
        SPEECH / 10,
        SPEECH * 1e30,
        SPEECH + 0.1,
        np.pad(SPEECH, 777),
        np.pad(SPEECH, 777) + 0.1,
        np.pad(SPEECH + 0.1, 777),
        np.r_[1e-5 * NOISE, SPEECH, 1e-5 * NOISE],
    ],
    ids=["quiet", "loud", "offset", "padded", "padded-offset", "offset-padded", "dithered"],
)
def test_gain_offset_and_silence_change_nothing(changed):
    assert_alike(result(SPEECH), result(changed))


def test_an_offset_leaves_no_step_against_a_muted_stretch():
    muted = np.r_[SPEECH + 0.1, pause(0.3), 0.5 * SPEECH + 0.1]
    assert_alike(result(np.r_[SPEECH, pause(0.3), 0.5 * SPEECH]), result(muted))


def test_a_drifting_offset_is_removed():
    padded = np.pad(SPEECH, RATE)
    drift = 0.02 * np.sin(np.linspace(0, 2 * np.pi, len(padded)))
    assert_alike(result(padded), result(padded + drift), decibels=40)


@pytest.mark.parametrize("preparation", [DEFAULT, UNTRIMMED])
@pytest.mark.parametrize("resampler", RESAMPLERS.values())
@pytest.mark.parametrize(("rate", "to"), [(22_050, 22_050), (44_100, RATE), (48_000, 22_050)])
def test_the_stored_rate_changes_nothing(preparation, resampler, rate, to):
    stored = result(resampler(SPEECH, RATE, rate), preparation, rate, to)
    assert_alike(result(SPEECH, preparation, to=to), stored, decibels=45)


@pytest.mark.parametrize("preparation", [DEFAULT, UNTRIMMED])
@pytest.mark.parametrize("to", [RATE, 22_050])
@pytest.mark.parametrize("hertz", [7600, 9000, 15_000])
def test_what_a_16_khz_corpus_lacks_is_taken_from_wider_recordings_too(preparation, to, hertz):
    narrow = resample(as_audio(SPEECH, RATE), 48_000).samples
    top = 0.005 * np.sin(2 * np.pi * hertz / 48_000 * np.arange(len(narrow)))
    wide = narrow + top * np.hanning(len(top))
    assert_alike(*(result(x, preparation, 48_000, to) for x in (narrow, wide)))


@pytest.mark.parametrize(("rate", "to"), [(8000, RATE), (RATE, 22_050)])
def test_no_band_is_left_empty(rate, to):
    samples = result(resample(as_audio(SPEECH, RATE), rate).samples, rate=rate, to=to)
    top = np.fft.rfft(samples, norm="ortho")[-200:]
    assert rms(np.abs(top)) == pytest.approx(TARGET_RMS * 10 ** (-25 / 20), rel=0.15)


@pytest.mark.parametrize(
    ("sound", "shape", "seconds"), list(product(KNOCK_SOUNDS, KNOCK_SHAPES, KNOCK_SECONDS))
)
def test_knocks_before_and_after_change_nothing(sound, shape, seconds):
    times = np.arange(round(seconds * RATE)) / RATE
    knock = 5 * sound(times, np.random.default_rng(0)) * shape(len(times))
    for gap in (pause(0.02), pause(0.503)):
        assert_alike(result(SPEECH), result(np.r_[knock, gap, knock, gap, SPEECH]))
        assert_alike(result(SPEECH), result(np.r_[SPEECH, gap, knock]))


def test_a_knock_over_room_noise_and_a_quiet_click_are_left_out():
    room = np.pad(SPEECH, RATE) + 1e-4 * np.resize(NOISE, len(SPEECH) + 2 * RATE)
    for loudness in (0.02, 1):
        knocked = room.copy()
        knocked[4000:4800] += loudness * NOISE[:800] * np.geomspace(1, 0.01, 800)
        assert_alike(result(room), result(knocked))


def test_a_final_plosive_is_kept():
    burst = 0.02 * NOISE[:320]
    word = np.r_[syllable(0.25), pause(0.12), burst]
    assert span(np.pad(word, (0, RATE)))[1] > len(word) / RATE
    assert not find_knocks(word.astype(np.float32), RATE)


@pytest.mark.parametrize("word", [syllable(0.08), syllable(0.2), 0.02 * NOISE[:2400]])
def test_a_very_short_word_is_no_knock(word):
    clip = np.pad(word, RATE) + 2e-4 * np.resize(NOISE, len(word) + 2 * RATE)
    start, end = span(clip)
    assert 0.9 < start < 1 < 1 + len(word) / RATE < end < 1.1 + len(word) / RATE


def test_an_abrupt_word_is_kept_where_only_a_breath_would_remain():
    word, breath = syllable(0.4)[3200:], 0.002 * NOISE[:8000] * np.hanning(8000)
    assert span(np.r_[pause(1), word, pause(0.3), breath])[0] < 1


def test_a_shouted_word_before_quiet_speech_is_kept():
    assert span(np.r_[pause(1), 10 * syllable(0.2), pause(0.3), SPEECH])[0] < 1


def test_ends_are_trimmed_but_pauses_kept_and_the_level_set():
    clip = np.r_[pause(1), SPEECH, pause(0.5), SPEECH, pause(1)]
    assert span(clip) == pytest.approx((0.94, 3.16), abs=0.02)
    assert rms(result(clip)) == pytest.approx(TARGET_RMS, rel=0.05)


@pytest.mark.parametrize("preparation", [DEFAULT, UNTRIMMED, FIRST])
def test_the_kept_span_places_the_result_in_time(preparation):
    clip = resample(as_audio(np.r_[pause(0.123), SPEECH], RATE), 44_100).samples
    kept, (start, end) = result(clip, preparation, 44_100), span(clip, preparation, 44_100)
    assert end - start == pytest.approx(len(kept) / RATE)
    assert start + kept.argmax() / RATE == pytest.approx(clip.argmax() / 44_100, abs=1e-4)


def test_untrimmed_audio_keeps_its_length_and_level_but_not_its_offset():
    clip = np.pad(SPEECH, 5000)
    assert span(clip, UNTRIMMED) == (0, len(clip) / RATE)
    assert_alike(clip, result(clip + 0.1, UNTRIMMED), decibels=18)


@pytest.mark.parametrize(
    "samples",
    [pause(1), np.full(99, 0.25), [0.5], np.sign(NOISE) / 2**15, np.pad(pause(1) + 0.25, 999)],
)
def test_silence_is_flagged_and_not_amplified(samples):
    assert is_silent(as_audio(samples, RATE))
    np.testing.assert_array_equal(result(samples), np.zeros(len(samples)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate", [1000, RATE, 768_000])
@pytest.mark.parametrize(
    "samples", [[0.0, 1.0], [3e38, -3e38], [3e38, 2.9e38] * 999, NOISE / 5000, np.sign(SPEECH)]
)
def test_extreme_sounds_give_finite_audio_of_a_usual_level(samples, rate):
    assert 0 < rms(result(samples, rate=rate)) < 10 * TARGET_RMS


def test_version_1_is_what_runs_of_format_1_learned_from():
    clip = as_audio(np.r_[pause(0.1), SPEECH + 1e-4, pause(0.1)], 44_100)
    plain = resample(clip, RATE).samples
    np.testing.assert_array_equal(prepared(clip, Preparation(False, 1), RATE).samples, plain)
    kept = plain[599:5205]  # where the code of format 1 cut it
    expected = (kept * (0.05 / rms(kept))).astype(np.float32)
    np.testing.assert_array_equal(prepared(clip, FIRST, RATE).samples, expected)


def test_version_2_is_what_saved_runs_learned_from():
    samples = result(SPEECH)
    assert len(samples) == 14720
    expected = [-0.000845, -0.06384, 0.030051, 0.060956, -0.008887]
    np.testing.assert_allclose(samples[::3000], expected, atol=1e-5)


def test_an_unknown_version_is_refused():
    with pytest.raises(CapsjaxError, match="not 3"):
        Preparation(version=3)


def test_real_speech_has_no_knocks_and_survives_one(real_data):
    knock = 0.8 * np.clip(NOISE[:400], -1, 1) * np.linspace(1, 0, 400)
    for path in find_audio(real_data / "emodb")[::25]:
        speech = read_audio(path).samples
        assert not find_knocks(speech, RATE)
        assert_alike(result(speech), result(np.r_[knock, pause(0.5), speech / 10 + 0.02]))


def test_awkward_files_give_finite_audio(real_data):
    for path in find_audio(real_data / "awkward" / "edge"):
        samples = prepared(read_audio(path), DEFAULT, 22_050).samples
        assert len(samples) and np.isfinite(samples).all()
