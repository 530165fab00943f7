"""From decoded audio to what the features get, so that what cannot be heard decides no label."""

from dataclasses import dataclass

from capsjax.data.audio import Audio, resample
from capsjax.data.first_preparation import trimmed_and_levelled

SILENT_RANGE = 2e-4  # highest sample less lowest: about ±3 steps of 16-bit audio


@dataclass(frozen=True)
class Preparation:
    """How a run's audio is prepared. A run saves it, and so keeps the version it learned from."""

    trim_and_level: bool = True
    version: int = 2


def is_silent(audio: Audio) -> bool:
    """Whether the clip holds nothing but a constant or dither."""
    return float(audio.samples.max()) - float(audio.samples.min()) < SILENT_RANGE


def prepared(audio: Audio, preparation: Preparation, sample_rate: int) -> Audio:
    """What the features get of audio at any rate, at `sample_rate`."""
    return _prepare(audio, preparation, sample_rate)[0]


def kept_span(audio: Audio, preparation: Preparation, sample_rate: int) -> tuple[float, float]:
    """The seconds of `audio` that `prepared` keeps."""
    span = _prepare(audio, preparation, sample_rate)[1]
    return float(span.start / sample_rate), float(span.stop / sample_rate)


def _prepare(audio: Audio, preparation: Preparation, sample_rate: int) -> tuple[Audio, slice]:
    audio = resample(audio, sample_rate)
    if preparation.trim_and_level:
        return trimmed_and_levelled(audio)
    return audio, slice(0, len(audio.samples))


def loud_span(audio: Audio) -> slice:
    return trimmed_and_levelled(audio)[1]


def prepare(audio: Audio) -> Audio:
    return trimmed_and_levelled(audio)[0]
