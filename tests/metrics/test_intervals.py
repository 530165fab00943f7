import numpy as np
import pytest
from scipy.stats import binomtest

from capsjax.metrics.intervals import score_intervals
from experiments.coverage import World, simulate

RIGHT, LABELS = np.arange(400) < 200, np.arange(400) % 2


@pytest.mark.parametrize("hits", [0, 1, 27, 53, 54])
def test_independent_clips_get_the_exact_binomial_interval(hits):
    intervals = score_intervals(np.arange(54) < hits, np.arange(54) % 3, [""] * 54)
    expected = pytest.approx(list(binomtest(hits, 54).proportion_ci()))
    assert intervals == (expected, expected, "clips")


def test_speakers_who_differ_widen_it_and_speakers_who_agree_do_not_narrow_it():
    by_clip = score_intervals(RIGHT, LABELS, [""] * 400)
    differ = score_intervals(RIGHT, LABELS, (np.arange(400) // 40).astype(str))
    agree = score_intervals(RIGHT, LABELS, (np.arange(400) % 10).astype(str))
    assert differ.unit == agree.unit == "speakers"
    np.testing.assert_allclose([differ.accuracy, differ.uar], [[0.18, 0.82]] * 2, atol=0.01)
    assert agree.accuracy == pytest.approx(by_clip.accuracy)


def test_two_speakers_give_an_interval_and_one_gives_none():
    assert score_intervals(RIGHT, LABELS, ["anna"] * 400) == (None, None, "speakers")
    low, high = score_intervals(np.arange(400) < 360, LABELS, np.repeat(["a", "b"], 200)).accuracy
    assert 0 < low < 0.5 and 0.9 < high < 1


def test_a_few_unknown_speakers_do_not_make_the_other_clips_independent():
    speakers = np.where(np.arange(400) % 100, (np.arange(400) // 200).astype(str), "")
    intervals = score_intervals(RIGHT, LABELS, speakers)
    assert intervals.unit == "speakers" and intervals.accuracy[0] < 0.1


def test_a_class_that_one_speaker_alone_has_counts_as_one_speaker():
    low, high = score_intervals(RIGHT, RIGHT, np.where(RIGHT, "a", "b")).uar
    assert low < 0.1 and high > 0.9


@pytest.mark.parametrize(
    ("world", "widest"),
    [
        (World(2, 0.85, 1.0, 50, 0.0, gap=0.0), 0.85),
        (World(5, 0.5, 1.0, 40, 0.7, gap=0.7), 0.6),
        (World(10, 0.85, 1.0, 40, 0.7, gap=0.0), 0.3),
        (World(30, 0.98, 0.3, 15, 0.7, gap=0.7), 0.04),
        (World(0, 0.98, 0.3, 50, 0.0, gap=0.7), 0.13),
    ],
)
def test_both_kinds_of_interval_hold_their_level(world, widest):
    coverage, widths = simulate(world, trials=600)
    assert coverage.min() >= 0.93
    assert widths[0] < widest
