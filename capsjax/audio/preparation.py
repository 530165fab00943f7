"""From decoded audio to what the features get, so that what cannot be heard decides no label.

docs/preparation.md gives each step and its reason. Saved runs depend on the result, so a change
to it, here or in what this calls, is a new version.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from capsjax.audio.first_preparation import SILENT_RANGE, TARGET_RMS, trimmed_and_levelled
from capsjax.audio.knocks import Samples, find_knocks
from capsjax.audio.masking import masked
from capsjax.audio.trimming import RATE, Span, cut, find_speech
from capsjax.audio.waveform import Audio, resample
from capsjax.errors import CapsjaxError

VERSIONS = (1, 2)
SHORTEST_SILENCE_SECONDS = 0.01  # longer than the flat top of a clipped wave
DRIFT_REACH = 512  # samples at `RATE`, a power of two: the mean of 64 ms holds little above 15 Hz
FAINTEST = 1e-5  # of the peak: what resampling leaves of an ultrasonic tone is not speech


@dataclass(frozen=True)
class Preparation:
    """How a run's audio is prepared. A run saves it, and so keeps the version it learned from."""

    trim_and_level: bool = True
    version: int = 2
    floor_db: float = 25.0
    """How far under the speech the noise floor lies. Version 1 has none."""

    def __post_init__(self) -> None:
        if self.version not in VERSIONS:
            raise CapsjaxError(
                f"This capsjax knows versions {VERSIONS} of the preparation, not {self.version!r}."
            )


def is_silent(audio: Audio) -> bool:
    """Whether the clip holds nothing but an offset, digital silence or dither."""
    return _range(audio.samples, _sounding(audio)) < SILENT_RANGE


def prepared(audio: Audio, preparation: Preparation, sample_rate: int) -> Audio:
    """What the features get of audio at any rate, at `sample_rate`."""
    return _prepare(audio, preparation, sample_rate)[0]


def kept_span(audio: Audio, preparation: Preparation, sample_rate: int) -> tuple[float, float]:
    """The seconds of `audio` at which `prepared` starts and ends.

    Where speech reaches an end of the clip, its margin lies up to 0.1 s beyond that end.
    """
    kept, start = _prepare(audio, preparation, sample_rate)
    return start, start + kept.seconds


def _prepare(audio: Audio, preparation: Preparation, sample_rate: int) -> tuple[Audio, float]:
    if preparation.version == 2:
        return _second_version(audio, preparation, sample_rate)
    audio = resample(audio, sample_rate)
    if not preparation.trim_and_level:
        return audio, 0.0
    kept, span = trimmed_and_levelled(audio)
    return kept, float(span.start / sample_rate)


def _second_version(
    audio: Audio, preparation: Preparation, sample_rate: int
) -> tuple[Audio, float]:
    sounding = _sounding(audio)
    scale = _range(audio.samples, sounding) / 2
    if 2 * scale < SILENT_RANGE:
        length = max(round(audio.seconds * sample_rate), 1)
        return Audio(np.zeros(length, np.float32), sample_rate), 0.0
    samples = audio.samples / scale  # so that no square overflows
    centred = _centred(samples, sounding)  # before resampling, which would ring at a step
    if knocks := find_knocks(centred, audio.sample_rate):
        for knock in knocks:
            sounding[knock] = False
        centred = _centred(samples, sounding)
    samples = _without_drift(resample(Audio(centred, audio.sample_rate), RATE).samples)
    span, level = find_speech(samples)
    level = max(level, FAINTEST)
    if not preparation.trim_and_level:
        span = Span(DRIFT_REACH, len(samples) - DRIFT_REACH, span.anchor)
    kept = masked(samples, span, level * 10 ** (-preparation.floor_db / 20), sample_rate)
    kept *= TARGET_RMS / level if preparation.trim_and_level else scale
    return Audio(kept, sample_rate), (span.start - DRIFT_REACH) / RATE


def _sounding(audio: Audio) -> Bool[np.ndarray, " samples"]:
    """False in digital silence, which may lie at zero while the recording has an offset."""
    repeats = np.concatenate([[False], audio.samples[1:] == audio.samples[:-1], [False]])
    runs = np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2)
    is_long = runs[:, 1] - runs[:, 0] >= SHORTEST_SILENCE_SECONDS * audio.sample_rate
    sounding = np.ones(len(audio.samples), bool)
    for first, last in runs[is_long]:
        sounding[first : last + 1] = False
    return sounding


def _range(samples: Samples, sounding: Bool[np.ndarray, " samples"]) -> float:
    chosen = samples if sounding.all() else samples[sounding]
    return float(chosen.max()) - float(chosen.min()) if len(chosen) else 0.0


def _centred(samples: Samples, sounding: Bool[np.ndarray, " samples"]) -> Samples:
    mean = (samples * sounding).sum() / max(int(np.count_nonzero(sounding)), 1)
    return (samples - mean) * sounding


def _without_drift(samples: Samples) -> Samples:
    """Less their moving mean, and longer by `DRIFT_REACH` at each end."""
    width = 2 * DRIFT_REACH
    totals = padded = cut(samples, -width, len(samples) + width - 1)
    for power in range(DRIFT_REACH.bit_length()):  # thrice as quick as a cumulative sum
        totals = totals[2**power :] + totals[: -(2**power)]
    return padded[DRIFT_REACH : 1 - DRIFT_REACH] - totals / width
