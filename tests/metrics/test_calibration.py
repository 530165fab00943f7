import numpy as np
import pytest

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


def test_a_few_right_answers_do_not_ask_for_certainty():
    said = np.array([[0.7, 0.3]] * 4)
    assert tempered(said, fit_temperature(said, np.zeros(4, int)))[0, 0] == pytest.approx(0.9, 0.01)


def test_calibration_error_by_hand():
    said = np.array([[1.0, 0.0], [0.9, 0.1], [0.35, 0.65], [0.65, 0.35]])
    assert calibration_error(said, np.array([0, 1, 1, 0])) == pytest.approx((0.9 + 0.7) / 4)
