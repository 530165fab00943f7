import numpy as np
import pytest
from scipy.special import softmax

from capsjax.metrics.calibration import calibration_error, fit_temperature, tempered


@pytest.mark.parametrize("distortion", [0.5, 1, 3])
def test_the_temperature_undoes_a_known_distortion(distortion):
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.full(4, 0.5), 4000)
    labels = rng.multinomial(1, truth).argmax(axis=1)
    distorted = tempered(truth, 1 / distortion)
    temperature = fit_temperature(distorted, labels)
    assert temperature == pytest.approx(distortion, rel=0.08)
    assert calibration_error(tempered(distorted, temperature), labels) < 0.03


def answers(rng, speakers, clips, boldness):
    """Of speakers who differ in clarity. A boldness of 1 is about calibrated."""
    speaker = np.arange(speakers).repeat(clips)
    labels, clarity = rng.integers(5, size=len(speaker)), 2 * rng.lognormal(0, 0.3, speakers)
    evidence = rng.normal(size=(len(labels), 5)) + np.eye(5)[labels] * clarity[speaker, None]
    return softmax(2 * boldness * evidence, axis=1), labels, speaker.astype(str)


def errors_before_and_after(speakers, clips, boldness, trials):
    rng = np.random.default_rng(0)
    said, labels, _ = answers(rng, 1000, 4, boldness)
    fitted = [fit_temperature(*answers(rng, speakers, clips, boldness)) for _ in range(trials)]
    after = [calibration_error(tempered(said, temperature), labels) for temperature in fitted]
    return calibration_error(said, labels), np.mean(after)


@pytest.mark.parametrize("boldness", [0.5, 0.8, 1, 2])
def test_one_speakers_25_clips_do_no_harm(boldness):
    before, after = errors_before_and_after(1, 25, boldness, trials=60)
    assert after < before + 0.005


@pytest.mark.parametrize(("speakers", "clips", "boldness"), [(8, 50, 0.5), (1, 60, 4)])
def test_enough_speakers_or_a_gross_error_are_corrected(speakers, clips, boldness):
    before, after = errors_before_and_after(speakers, clips, boldness, trials=10)
    assert after < before / 2


def test_one_speakers_clips_count_for_less_than_independent_ones():
    said, labels, _ = answers(np.random.default_rng(0), 2000, 1, boldness=1.4)
    assert fit_temperature(said, labels) == fit_temperature(said, labels, [""] * 2000) > 1.3
    assert fit_temperature(said, labels, ["anna"] * 2000) == 1


@pytest.mark.parametrize("said", [[[0.7, 0.3]] * 4, [[1.0, 0.0]] * 25, [[np.nan, 0.5]] * 99])
def test_a_few_right_answers_or_a_nan_change_nothing(said):
    assert fit_temperature(np.array(said), np.zeros(len(said), int)) == 1


def test_calibration_error_by_hand():
    said = np.array([[1.0, 0.0], [0.9, 0.1], [0.35, 0.65], [0.65, 0.35]])
    assert calibration_error(said, np.array([0, 1, 1, 0])) == pytest.approx((0.9 + 0.7) / 4)
