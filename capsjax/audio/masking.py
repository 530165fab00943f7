"""One band and one noise floor for every clip, whatever its rate, resampler and rounding.

Features take logarithms, which make much of faint sound. So whatever is fainter than the floor is
taken out, and the same noise is put in its place.
"""

from functools import cache

import numpy as np

from capsjax.audio.knocks import Samples
from capsjax.audio.trimming import RATE, Span, cut
from capsjax.audio.waveform import Audio, resample

PASS_HZ, STOP_HZ = 6800, 7400  # common resamplers start to roll off at about 7,000
GATE = 1.5  # times the floor's power: a component that strong is halved
HOP = 256
NOISE_SAMPLES = 2**16

_WINDOW = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP)).astype(np.float32)
_ROOM = np.clip((STOP_HZ - np.fft.rfftfreq(2 * HOP, 1 / RATE)) / (STOP_HZ - PASS_HZ), 0, 1)
_BAND = (np.sin(np.pi / 2 * _ROOM) ** 2).astype(np.float32)


def masked(samples: Samples, span: Span, floor: float, sample_rate: int) -> Samples:
    """The span of `samples`, from `RATE` to `sample_rate`, over noise with an RMS of `floor`."""
    kept = resample(Audio(_above(floor, samples, span), RATE), sample_rate).samples
    # Laid from the anchor, each sample of speech meets the same noise wherever the span starts.
    noise = np.roll(_noise(), (span.anchor - span.start) * sample_rate // RATE)
    return kept + floor * np.resize(noise, len(kept))


def _above(floor: float, samples: Samples, span: Span) -> Samples:
    """The components within the band that are stronger than white noise with an RMS of `floor`."""
    lead = HOP + (span.start - span.anchor) % HOP
    first = span.start - lead
    halves = cut(samples, first, span.stop + HOP + (first - span.stop) % HOP).reshape(-1, HOP)
    spectra = np.fft.rfft(np.hstack([halves[:-1], halves[1:]]) * _WINDOW, norm="ortho")
    strength = np.square(np.square(np.abs(spectra) * (2 / GATE) ** 0.5 / floor))
    frames = np.fft.irfft(spectra * (strength / (1 + strength) * _BAND), norm="ortho") * _WINDOW
    return (frames[:-1, HOP:] + frames[1:, :HOP]).ravel()[lead - HOP :][: span.stop - span.start]


@cache
def _noise() -> Samples:
    # NumPy promises that this generator's numbers never change.
    return np.random.RandomState(0).standard_normal(NOISE_SAMPLES).astype(np.float32)
