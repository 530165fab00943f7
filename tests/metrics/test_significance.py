import numpy as np
import pytest
from scipy.stats import ttest_1samp

from capsjax.metrics.intervals import SKEW_ALLOWANCE
from capsjax.metrics.significance import cohens_d, holm, paired_test, relative_improvement

RIGHT, WRONG = np.ones((3, 60), bool), np.zeros((3, 60), bool)
UNKNOWN = np.full(60, "")


def test_one_speaker_gives_no_interval():
    test = paired_test(RIGHT, WRONG, np.full(60, "anna"))
    assert (test.difference, test.p) == (1, 1)
    assert np.isnan([test.low, test.high]).all()


def test_one_lucky_speaker_proves_nothing():
    speakers = np.arange(60) % 6
    test = paired_test(RIGHT, RIGHT & (speakers > 0), speakers.astype(str))
    assert test.difference == pytest.approx(1 / 6)
    assert test.low < 0 and test.p > 0.3
    assert paired_test(RIGHT, RIGHT & (speakers > 0), UNKNOWN).p < 0.01


def test_speakers_of_one_size_get_students_interval_with_the_allowance():
    wins = np.array([100, 300, 250, 50, 400])
    first = (np.arange(1000) < wins[:, None]).reshape(1, -1)
    test = paired_test(first, 0 * first, np.repeat(list("abcde"), 1000))
    low, high = ttest_1samp(wins / 1000, 0).confidence_interval()
    assert test.high - test.low == pytest.approx(SKEW_ALLOWANCE * (high - low), rel=1e-3)


@pytest.mark.parametrize("speakers", [UNKNOWN, (np.arange(60) % 10).astype(str)])
def test_models_that_agree_on_a_few_clips_may_yet_differ(speakers):
    test = paired_test(RIGHT, RIGHT, speakers)
    assert (test.difference, test.p) == (0, 1)
    assert test.high == -test.low > 0.04


def test_labels_weight_the_classes_equally():
    labels = np.where(np.arange(60) < 6, "rare", "common")
    misses_the_rare = RIGHT & (labels == "common")
    assert paired_test(RIGHT, misses_the_rare, UNKNOWN).difference == pytest.approx(0.1)
    assert paired_test(RIGHT, misses_the_rare, UNKNOWN, labels).difference == pytest.approx(0.5)


def test_p_is_below_5_per_cent_exactly_when_the_interval_excludes_zero():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        speakers = rng.choice(["", *"abcdefg"][: rng.choice([1, 3, 8])], 60)
        first, second = rng.random((2, 3, 60)) < np.reshape([0.8, 0.65], (2, 1, 1))
        test = paired_test(first, second, speakers, rng.integers(3, size=60))
        assert (test.p < 0.05) == (test.low > 0 or test.high < 0)
        verdicts.append(test.p < 0.05)
    assert 0.1 < np.mean(verdicts) < 0.9


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.9]), [0.09, 0.04, 0.09, 0.9])


def test_effect_sizes_by_hand():
    assert cohens_d([3, 4, 5], [1, 2, 3]) == pytest.approx(2)
    assert np.isnan(cohens_d([0.7] * 3, [0.1] * 3)) and np.isnan(cohens_d([1], [2, 3]))
    assert relative_improvement(0.9, 0.75) == pytest.approx(0.2)
