"""The audio of many clips, with each file decoded once however many segments it holds."""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from capsjax.audio.waveform import Audio, stream_audio
from capsjax.data.corpus import Clip
from capsjax.errors import CapsjaxError

# How far a rounded `end` may pass the recording's: any time, and one given in whole seconds.
OVERSHOOT_SECONDS, WHOLE_OVERSHOOT_SECONDS = 0.1, 0.5

Results = Iterator[tuple[int, Audio | CapsjaxError]]


def read_clips(clips: Sequence[Clip], longest_seconds: float | None = None) -> Results:
    """Each clip's index with its audio or its error, lazily and in no fixed order."""
    longest = math.inf if longest_seconds is None else longest_seconds
    for path, indices in by_file(clips).items():
        unread = {index: clips[index] for index in indices}
        try:
            for index, result in _cut(path, dict(unread), longest):
                del unread[index]
                yield index, result
        except CapsjaxError as error:
            cause = str(error).removeprefix(f"{path}: ")
            yield from ((index, _error(clip, cause)) for index, clip in unread.items())


def by_file(clips: Sequence[Clip]) -> dict[Path, list[int]]:
    """The indices of each file's clips."""
    indices = defaultdict(list)
    for index, clip in enumerate(clips):
        indices[clip.path].append(index)
    return indices


def _cut(path: Path, clips: Mapping[int, Clip], longest: float) -> Results:
    """Pass once over the file, holding only the pieces that an unfinished clip reaches into."""
    pieces = stream_audio(path)
    opening = next(pieces)
    rate, too_long = opening.sample_rate, f"longer than the limit of {longest:g} seconds"
    waiting = []
    for index, clip in clips.items():
        start, end = clip.start or 0.0, math.inf if clip.end is None else clip.end
        if not 0 <= start * rate < end * rate or _sample(start, rate) == _sample(end, rate):
            yield index, _error(clip, "a segment must start at 0 or later, and end after it starts")
        elif clip.end is not None and end - start > longest + 0.5 / rate:
            yield index, _error(clip, too_long)
        else:
            waiting.append((_sample(start, rate), _sample(end, rate), index))
    heapq.heapify(waiting)

    begun: list[tuple[float, float, int]] = []
    held: deque[tuple[int, Audio]] = deque()
    length = 0
    for piece in chain([opening], pieces):
        held.append((length, piece))
        length += len(piece.samples)
        while waiting and waiting[0][0] < length:
            begun.append(heapq.heappop(waiting))
        unfinished = []
        for first, last, index in begun:
            if last <= length:
                yield index, _slice(held, first, last)
            elif length - first > longest * rate:
                yield index, _error(clips[index], too_long)
            else:
                unfinished.append((first, last, index))
        begun = unfinished
        if not begun and not waiting:
            return
        needed = begun[0][0] if begun else length
        while len(held) > 1 and held[1][0] <= needed:
            held.popleft()

    beyond = " ".join([f"beyond the recording's end at {length / rate:.2f} s.", *piece.notes])
    for first, _, index in begun + waiting:
        end = clips[index].end or 0.0
        allowed = OVERSHOOT_SECONDS if end % 1 else WHOLE_OVERSHOOT_SECONDS
        if first < length and end <= length / rate + allowed:
            yield index, _slice(held, first, length)
        else:
            yield index, _error(clips[index], beyond.removesuffix("."))


def _sample(seconds: float, rate: int) -> float:
    return round(seconds * rate, 0)  # a float, so that infinity can stand for the file's end


def _slice(held: Sequence[tuple[int, Audio]], first: float, last: float) -> Audio:
    reached = [(at, piece) for at, piece in held if first - len(piece.samples) < at < last]
    parts = [piece.samples[max(0, int(first) - at) : int(last) - at] for at, piece in reached]
    notes = tuple(note for _, piece in reached for note in piece.notes)
    return Audio(np.concatenate(parts), held[0][1].sample_rate, notes)


def _error(clip: Clip, cause: str) -> CapsjaxError:
    if clip.start is None and clip.end is None:
        return CapsjaxError(f"{clip.path}: {cause}")
    end = "its end" if clip.end is None else f"{clip.end:.10g} s"
    return CapsjaxError(f"{clip.path}, from {clip.start or 0:.10g} s to {end}: {cause}")
