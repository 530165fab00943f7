"""Emotions of new recordings, a long one segment by segment."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from capsjax.data.audio import Audio, as_audio, find_audio, segments, stream_audio
from capsjax.data.manifest import manifest_paths
from capsjax.data.preparation import is_silent
from capsjax.errors import CapsjaxError
from capsjax.features.front_end import FrontEnd
from capsjax.inference.ensemble import Chosen, Ensemble

SEGMENT_SECONDS = 10.0
SEGMENTS_AT_ONCE = 32
MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")

Recording = str | Path | np.ndarray


class Verdicts(NamedTuple):
    header: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    unreadable: list[str]
    """A line for each recording that has no rows, with the cause."""
    notes: list[str]
    """What else the reader must know."""


class _Segment(NamedTuple):
    recording: int
    name: str
    start: float
    audio: Audio


def as_recordings(inputs: Recording | Iterable[Recording]) -> list[Recording]:
    """One recording or many, as a list."""
    is_waveform = getattr(getattr(inputs, "dtype", None), "kind", None) in ("f", "i", "u")
    return [inputs] if is_waveform or isinstance(inputs, str | Path) else list(inputs)  # type: ignore[list-item]


def audio_pieces(recording: Recording, sample_rate: int | None) -> Iterator[Audio]:
    if isinstance(recording, str | Path):
        return stream_audio(Path(recording).expanduser())
    if sample_rate is None:
        raise CapsjaxError("An array has no sample rate of its own; pass sample_rate=.")
    return iter([as_audio(recording, sample_rate)])


def predict(
    ensemble: Ensemble,
    front_end: FrontEnd,
    whole_seconds: float,
    recordings: Sequence[Recording],
    sample_rate: int | None = None,
    fold: int | None = None,
    seed: int | None = None,
) -> Verdicts:
    """Average the chosen models over files, folders, manifests or arrays.

    A recording of up to `whole_seconds` is not cut, as the corpus's longest clip was not.
    """
    chosen = ensemble.chosen(fold, seed)
    diverged = [
        f"seed {ensemble.seeds[s]} of fold {f}" for f, s in np.argwhere(chosen & ensemble.diverged)
    ]
    chosen &= ~ensemble.diverged
    if not chosen.any():
        raise CapsjaxError(f"No usable model: {', '.join(diverged)} diverged in training.")
    longest = max(SEGMENT_SECONDS, np.ceil(whole_seconds))
    failures: dict[int, str] = {}

    def all_segments() -> Iterator[_Segment]:
        for index, recording in enumerate(_expanded(recordings)):
            name = str(recording) if isinstance(recording, str | Path) else f"array {index}"
            try:
                for start, audio in segments(audio_pieces(recording, sample_rate), longest):
                    yield _Segment(index, name, start, audio)
            except CapsjaxError as error:
                failures[index] = str(error) if name in str(error) else f"{name}: {error}"

    rows: list[tuple[int, tuple[Any, ...]]] = []
    waiting = all_segments()
    while some := list(islice(waiting, SEGMENTS_AT_ONCE)):
        rows += zip(
            (s.recording for s in some), _rows(ensemble, front_end, chosen, some), strict=True
        )
    kept = [row for recording, row in rows if recording not in failures]
    if not kept:
        raise CapsjaxError("\n".join(failures.values()) or "There is nothing to predict.")
    probabilities = (f"p_{name}" for name in ensemble.classes)
    header = ("path", "predicted", "agreement", *probabilities, "start", "end")
    notes = [f"Left out {name}, which diverged in training." for name in diverged]
    return Verdicts(header, kept, list(failures.values()), notes)


def _expanded(recordings: Sequence[Recording]) -> list[Recording]:
    expanded: list[Recording] = []
    for recording in recordings:
        path = Path(recording).expanduser() if isinstance(recording, str | Path) else None
        if path and path.is_dir():
            if not (files := find_audio(path)):
                raise CapsjaxError(f"{path} holds no audio files.")
            expanded += files
        elif path and path.suffix.lower() in MANIFEST_SUFFIXES:
            expanded += manifest_paths(path)
        else:
            expanded.append(recording)
    return expanded


def _rows(
    ensemble: Ensemble, front_end: FrontEnd, chosen: Chosen, some: Sequence[_Segment]
) -> Iterator[tuple[Any, ...]]:
    classes, frames = ensemble.classes, list(front_end.frames(segment.audio for segment in some))
    each = ensemble.probabilities(frames, chosen)
    means = ensemble.mean(each, chosen)
    for segment, by_model, mean in zip(some, each.swapaxes(0, 1), means, strict=True):
        times = (round(segment.start, 3), round(segment.start + segment.audio.seconds, 3))
        if is_silent(segment.audio):
            yield (segment.name, "silent", None, *[None] * len(classes), *times)
            continue
        agreement = float(np.mean(by_model.argmax(axis=-1) == mean.argmax()))
        yield (segment.name, classes[mean.argmax()], agreement, *mean, *times)
