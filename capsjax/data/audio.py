"""Mono waveforms: from files and arrays, in segments, at another rate."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
import soxr
from jaxtyping import Float32, Shaped
from numpy.typing import ArrayLike

from capsjax.errors import CapsjaxError

# Lossless first: a corpus that holds a clip in several formats is read from the earliest.
EXTENSIONS = (
    *(".wav", ".flac", ".sph", ".aiff", ".aif", ".au", ".caf", ".w64"),
    *(".m4a", ".opus", ".ogg", ".oga", ".mp3", ".aac", ".wma", ".amr", ".webm"),
)
LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
MOST_CHANNELS = 8

_PIECE_SAMPLES = 2**18
_LFS_POINTER = b"version https://git-lfs"
_FFMPEG_OPTIONS = {
    # Self-contained formats and no protocol, so that a file can never open another, or a URL.
    "format_whitelist": "wav,flac,nistsphere,aiff,au,caf,w64,mov,ogg,mp3,aac,asf,amr,matroska",
    "protocol_whitelist": "none",
    # By default FFmpeg searches PCM for a hidden codec, which takes longer than decoding it.
    "max_probe_packets": "1",
}
# Before version 19, PyAV had to be told to open a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


@dataclass(frozen=True, eq=False)
class Audio:
    samples: Float32[np.ndarray, " samples"]
    sample_rate: int
    notes: tuple[str, ...] = ()
    """Sentences on what was wrong with the file, and what was skipped."""

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate


def read_audio(path: str | Path, longest_seconds: float | None = None) -> Audio:
    """A whole file, its channels averaged. Decoding stops once it passes `longest_seconds`."""
    pieces, length = [], 0
    notes: tuple[str, ...] = ()
    for piece in stream_audio(path):
        pieces.append(piece.samples)
        length, notes = length + len(piece.samples), notes + piece.notes
        if longest_seconds is not None and length > longest_seconds * piece.sample_rate:
            raise CapsjaxError(f"{path}: longer than the limit of {longest_seconds:g} seconds")
    return Audio(np.concatenate(pieces), piece.sample_rate, notes)


def stream_audio(path: str | Path) -> Iterator[Audio]:
    """A file as consecutive pieces of a few seconds, at least one."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise CapsjaxError("not a file")
        with Path(path).open("rb") as file:
            yield from _decode(file)
    except CapsjaxError as error:
        raise CapsjaxError(f"{path}: {error}") from None
    except (av.FFmpegError, ValueError) as error:
        raise CapsjaxError(f"{path}: not audio in a known format, or damaged") from error
    except FileNotFoundError:
        raise CapsjaxError(f"{path}: no such file") from None
    except OSError as error:
        raise CapsjaxError(f"{path}: {error.strerror}") from error


def _decode(file: BinaryIO) -> Iterator[Audio]:
    head = file.read(len(_LFS_POINTER))
    if not head:
        raise CapsjaxError("the file is empty")
    if head == _LFS_POINTER:
        raise CapsjaxError("a Git LFS pointer, not audio (run `git lfs pull`)")
    file.seek(0)
    with av.open(file, "r", container_options=_FFMPEG_OPTIONS, **_ANY_TAGS) as source:
        if not source.streams.audio:
            raise CapsjaxError("no audio track")
        queue = av.AudioFifo()
        for frame in source.decode(audio=0):
            if queue.samples >= _PIECE_SAMPLES:
                yield _drain(queue)
            frame.pts = None  # or the queue refuses the gaps in a recorder's timestamps
            queue.write(frame)
        yield _drain(queue)


def _drain(queue: av.AudioFifo) -> Audio:
    frame = queue.read()
    if frame is None:
        raise CapsjaxError("no samples")
    values = frame.to_ndarray()
    channels = values if frame.format.is_planar else values.reshape(frame.samples, -1).T
    return _mix(channels, frame.sample_rate)


def as_audio(array: ArrayLike, sample_rate: int) -> Audio:
    """A user's waveform: floats or PCM integers, with any channels on the shorter axis."""
    try:
        values = np.asarray(array)
    except ValueError:
        raise CapsjaxError("the waveform has rows of unequal length") from None
    if values.size == 0:
        raise CapsjaxError("the waveform has no samples")
    if values.ndim not in (1, 2) or values.size > MOST_CHANNELS * max(values.shape):
        raise CapsjaxError(
            f"a waveform is one axis of samples and at most {MOST_CHANNELS} channels, "
            f"not an array of shape {values.shape}"
        )
    values = np.atleast_2d(values)
    return _mix(values if values.shape[0] <= values.shape[1] else values.T, sample_rate)


def _mix(channels: Shaped[np.ndarray, "channels samples"], rate: float) -> Audio:
    if not isinstance(rate, Real) or not LOWEST_RATE <= rate <= HIGHEST_RATE or rate % 1:
        raise CapsjaxError(
            f"the sample rate must be a whole number from {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, "
            f"not {rate!r}"
        )
    kind, bits = channels.dtype.kind, 8 * channels.dtype.itemsize
    if kind != "f" and (kind not in "iu" or bits > 32):
        raise CapsjaxError(f"samples must be floats or 8 to 32-bit PCM, not {channels.dtype}")
    with np.errstate(over="ignore", invalid="ignore"):
        samples = channels.astype(np.float32, order="C").mean(axis=0)
    if kind != "f":
        samples = samples / 2 ** (bits - 1) - (kind == "u")
    if not np.isfinite(samples).all():
        raise CapsjaxError("some samples are NaN or infinite")
    return Audio(samples, int(rate))


def segments(pieces: Iterable[Audio], longest_seconds: float) -> Iterator[tuple[float, Audio]]:
    """Cut a recording into consecutive (start in seconds, audio), none longer than the limit.

    A recording that fits stays whole. Otherwise the last two segments share what is left, so
    that none is shorter than half the limit. Each note of the pieces goes with one segment.
    """
    held, start = np.zeros(0, np.float32), 0
    notes: tuple[str, ...] = ()
    for piece in pieces:
        rate = piece.sample_rate
        limit = max(1, int(longest_seconds * rate))
        held, notes = np.concatenate([held, piece.samples]), notes + piece.notes
        while len(held) > 2 * limit:
            yield start / rate, Audio(held[:limit], rate, notes)
            held, start, notes = held[limit:], start + limit, ()
    if len(held):
        for samples in np.array_split(held, 1 if len(held) <= limit else 2):
            yield start / rate, Audio(samples, rate, notes)
            start, notes = start + len(samples), ()


def resample(audio: Audio, rate: int) -> Audio:
    if audio.sample_rate == rate:
        return audio
    shortest = -(-audio.sample_rate // rate)  # any fewer samples would resample to none
    samples = np.pad(audio.samples, (0, max(0, shortest - len(audio.samples))))
    return Audio(soxr.resample(samples, audio.sample_rate, rate), rate, audio.notes)


def digest(audio: Audio) -> str:
    """A hash of the sound itself, whatever the file's name, tags or lossless format."""
    content = hashlib.sha256(f"{audio.sample_rate}:".encode())
    content.update(np.ascontiguousarray(audio.samples, "<f4").data)
    return content.hexdigest()[:32]


def find_audio(folder: str | Path) -> list[Path]:
    """Every audio file at or below `folder`, sorted, without hidden files and macOS litter."""

    def refuse(error: OSError) -> None:
        raise CapsjaxError(f"{error.filename}: {error.strerror}")

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith(".") and name != "__MACOSX")

    found: list[Path] = []
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # a link back to a folder already searched
            folders.clear()
            continue
        visited.add(real)
        folders[:] = visible(folders)
        found += [Path(parent, n) for n in visible(files) if n.lower().endswith(EXTENSIONS)]
    return sorted(found)
