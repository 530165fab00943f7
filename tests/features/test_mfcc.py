import numpy as np
from librosa import feature

from capsjax.audio.waveform import Audio, resample
from capsjax.features.deltas import with_deltas
from capsjax.features.extraction import extract

TOLERANCE = 0.05


def upsampled(clips):
    return [resample(Audio(clip, 16_000), 22_050).samples for clip in clips]


def test_mfcc_dd_matches_librosa(clips):
    for ours, clip in zip(extract(clips, "mfcc-dd"), upsampled(clips), strict=True):
        mfcc = feature.mfcc(y=clip, sr=22_050, n_mfcc=40, n_fft=512, hop_length=256)
        expected = np.vstack([mfcc, feature.delta(mfcc), feature.delta(mfcc, order=2)]).T
        np.testing.assert_allclose(ours, expected, rtol=0, atol=TOLERANCE)


def test_mfcc39_matches_librosas_defaults(clips):
    for ours, clip in zip(extract(clips, "mfcc39"), upsampled(clips), strict=True):
        np.testing.assert_allclose(ours, feature.mfcc(y=clip, n_mfcc=39).T, rtol=0, atol=TOLERANCE)


def test_a_clip_shorter_than_the_delta_filter_holds_its_last_frame():
    short = np.random.default_rng(0).normal(size=(3, 40)).astype(np.float32)
    held = short[[0, 1, 2, 2, 2, 2, 2, 2, 2]]
    expected = np.hstack([held, feature.delta(held, axis=0), feature.delta(held, order=2, axis=0)])
    np.testing.assert_allclose(with_deltas([short])[0], expected[:3], atol=1e-6)
