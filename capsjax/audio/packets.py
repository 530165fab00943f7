"""FFmpeg's frames of a file, with a `Gap` wherever some were lost, so that later times hold."""

import mmap
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from capsjax.errors import CapsjaxError

_OPTIONS = {
    # Self-contained formats and no protocol, so that a file can never open another, or a URL.
    "format_whitelist": "wav,flac,nistsphere,aiff,au,caf,w64,ogg,mp3,aac,amr,"
    "mov,asf,matroska,avi,flv",
    "protocol_whitelist": "none",
    # By default FFmpeg searches PCM for a hidden codec, which takes longer than decoding it.
    "max_probe_packets": "1",
}
# Before version 19, PyAV had to be told to open a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_UNTIMED = ("mp3", "aac")  # bare frames end to end, with no timestamps
_COUNTED = ("flac", "ogg")  # their timestamps count samples, and checksums catch any damage
_FEWEST_IN_A_RUN = 3  # noise passes for one packet now and then, but not for several alike
_TAG = re.compile(rb"\0*(ID3|TAG|APETAGEX|LYRICSBEGIN)")
_ZEROS = re.compile(rb"\0*")
_SYNC = re.compile(rb"\0{0,32}\xff")  # the decoder would swallow a longer hole of zeros
_XING_BYTES, _ID3V1_BYTES, _LARGEST_MP3_FRAME = 156, 128, 1441
_LARGEST_FRAMING = 64  # bytes that a container puts between two packets
_LARGEST_JITTER, _SHORTEST_FRAME = 0.1, 0.02  # seconds

Frames = list[av.AudioFrame]


@dataclass(frozen=True)
class Gap:
    seconds: float
    """The sound that was lost."""
    filler: int = 0
    """Or else the bytes that never were sound, such as the tags between two joined files."""


Items = Iterator[av.AudioFrame | Gap | str]


def frames_and_gaps(file: BinaryIO, stated_bytes: int) -> Items:
    """Frames and gaps in order, and notes on the file as a whole."""
    with _opened(file) as source:
        if source.format.name in _UNTIMED:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield from _without_bursts(_placed_by_bytes(source, file, data, stated_bytes))
        else:
            items = _placed_by_time(source, stated_bytes)
            yield from items if source.format.name in _COUNTED else _without_bursts(items)


def _without_bursts(items: Items) -> Items:
    """Add to each gap the frame before it, in which the damage began and may be very loud."""
    held = next(items, None)
    for item in items:
        if isinstance(held, av.AudioFrame) and isinstance(item, Gap) and not item.filler:
            item = Gap(item.seconds + held.samples / held.sample_rate)
        elif held is not None:
            yield held
        held = item
    if held is not None:
        yield held


@contextmanager
def _opened(file: BinaryIO) -> Iterator[InputContainer]:
    file.seek(0)
    with av.open(file, "r", container_options=_OPTIONS, **_ANY_TAGS) as source:
        if not source.streams.audio:
            raise CapsjaxError("no audio track")
        decoder = source.streams.audio[0].codec_context
        if decoder is None:
            raise CapsjaxError("the audio is in an unknown encoding")
        if decoder.name == "flac":
            decoder.options = {"err_detect": "crccheck+explode"}
        yield source


def _decoded(source: InputContainer) -> Iterator[tuple[av.Packet, Frames | None]]:
    """Each packet with its frames, or with None if it is damaged or lies amid damage."""
    runs = groupby(_attempts(source), key=itemgetter(0))
    for index, (kind, run) in enumerate(runs):
        attempts = map(itemgetter(1), run)
        opening = list(islice(attempts, _FEWEST_IN_A_RUN))
        trusted = kind and (index == 0 or len(opening) == _FEWEST_IN_A_RUN)
        for packet, frames in chain(opening, attempts):
            yield packet, frames if trusted else None


def _attempts(source: InputContainer) -> Iterator[tuple[object, tuple[av.Packet, Frames]]]:
    """Each packet and its frames, after their rate and channels, or after None if it failed."""
    stream, untimed = source.streams.audio[0], source.format.name in _UNTIMED
    decoder = stream.codec_context
    try:
        for packet in source.demux(stream):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                decoder.flush_buffers()  # or the next frame builds on the damage
                yield None, (packet, [])
            else:
                junk = untimed and not _SYNC.match(bytes(packet))
                kind = None if junk else (decoder.sample_rate, decoder.channels)
                if frames or packet.size:
                    yield kind, (packet, frames)
    except (av.InvalidDataError, av.EOFError):
        yield None, (av.Packet(), [])


def _placed_by_time(source: InputContainer, stated_bytes: int) -> Items:
    """A jump in the timestamps is a gap if data was passed over; recorders leave harmless ones."""
    name = source.format.name
    jitter = 1e-4 if name == "flac" else _LARGEST_JITTER
    stated = _stated_seconds(source, stated_bytes)
    due, end, lost, unexplained = None, 0, None, 0.0
    for packet, frames in _decoded(source):
        if frames is None:
            lost = (lost or 0.0) + float((packet.duration or 0) * (packet.time_base or 0))
        for frame in frames or ():
            time = due if frame.time is None else frame.time
            jump = 0.0 if due is None or time is None else time - due
            if abs(jump) > jitter and jump * unexplained < 0:  # the last timestamp was damage
                jump += unexplained
            unexplained = 0.0
            if jump < -_LARGEST_JITTER:  # a second file follows, and the length was not of both
                stated = 0.0
            if lost is not None:
                yield Gap(jump if jump > 0 else lost)
            elif jump > jitter and (name in _COUNTED or (packet.pos or 0) - end > _LARGEST_FRAMING):
                yield Gap(jump)
            elif due is None and name in _COUNTED and (time or 0) > jitter:
                yield f"Its start is missing: by its own count it begins at {time:.2f} s."
            elif abs(jump) > jitter:
                unexplained = jump
            yield frame
            due, lost = None if time is None else time + frame.samples / frame.sample_rate, None
        if frames:
            end = (packet.pos or 0) + packet.size
    if due and name == "flac" and due < stated - jitter:
        yield f"The file is cut short, at {due:.2f} of the {stated:.2f} s that its header states."
    elif due and due < 0.98 * stated - 5 * jitter:
        yield Gap(stated - due)
    elif lost is not None:
        yield Gap(lost)


def _stated_seconds(source: InputContainer, stated_bytes: int) -> float:
    """The sound's length, or 0 where FFmpeg may have guessed it or taken it from a picture's."""
    stream, name = source.streams.audio[0], source.format.name
    if name in ("flac", "avi") or (name == "ogg" and stated_bytes):
        return float((stream.duration or 0) * (stream.time_base or 0))
    alone = len(source.streams) == 1 and name in ("matroska,webm", "flv", "asf")
    return (source.duration or 0) / av.time_base if alone and stated_bytes else 0.0


def _placed_by_bytes(
    source: InputContainer, file: BinaryIO, data: mmap.mmap, stated_bytes: int
) -> Items:
    seconds_a_byte = cache(lambda: _seconds_a_damaged_byte(file, data, stated_bytes))
    for index, (size, kind, frames) in enumerate(_stretches(source, data, stated_bytes)):
        if kind == "sound":
            yield from frames
        elif kind == "filler":
            yield Gap(0.0, size)
        elif index or size * seconds_a_byte() > _SHORTEST_FRAME:  # or it was only an odd header
            yield Gap(size * seconds_a_byte())


def _seconds_a_damaged_byte(file: BinaryIO, data: mmap.mmap, stated_bytes: int) -> float:
    """It takes a second pass, which a file without damage never needs."""
    resume, heard, sizes = file.tell(), 0.0, Counter[str]()
    with _opened(file) as source:
        stated = (source.duration or 0) / av.time_base
        for size, kind, frames in _stretches(source, data, stated_bytes):
            heard += sum(frame.samples / frame.sample_rate for frame in frames)
            sizes[kind] += size
    file.seek(resume)
    usual, extra = heard / max(1, sizes["sound"]), len(data) - stated_bytes
    if stated_bytes and 0 <= extra <= _ID3V1_BYTES:  # the header is exact, at any bit rate
        return min(max(0.0, stated - heard) / sizes["damage"], 10 * usual)
    inserted = (extra - sizes["filler"]) / sizes["damage"]  # junk that replaced nothing
    return usual * (1 - inserted) if stated_bytes and 0 < inserted <= 1 else usual


def _stretches(
    source: InputContainer, data: mmap.mmap, stated_bytes: int
) -> Iterator[tuple[int, str, Frames]]:
    """A file of bare frames as (bytes, "sound" or "damage" or "filler", frames)."""
    last = 0
    for start, end, frames in _located(source, data):
        if not last and stated_bytes and (size := _lost_at_the_start(data, start)):
            yield size, "damage", []
        elif 0 < last < start:
            yield start - last, "filler" if _TAG.match(data, last, start) else "damage", []
        yield end - start, "sound", frames
        last = end
    size = len(data) - last
    if size > _LARGEST_FRAMING and not _TAG.match(data, last):
        padded = 0 < stated_bytes <= last or _ZEROS.fullmatch(data, last)
        yield size, "filler" if padded else "damage", []


def _lost_at_the_start(data: mmap.mmap, start: int) -> int:
    """The bytes between an MP3's header frame, which ends in zeros, and its first sound."""
    header = max(data.rfind(b"Xing", 0, start), data.rfind(b"Info", 0, start))
    size = start - header - _XING_BYTES
    blank = size < _LARGEST_MP3_FRAME and _ZEROS.fullmatch(data, header + _XING_BYTES, start)
    return 0 if header < 0 or size <= 0 or blank else size


def _located(source: InputContainer, data: mmap.mmap) -> Iterator[tuple[int, int, Frames]]:
    """Where each packet of real sound starts and ends in the file, with its frames."""
    end = 0
    for packet, frames in _decoded(source):
        # FFmpeg passes over junk without saying so, or counting it in a packet's position.
        start = max(end, data.find(bytes(packet), end))
        end = start + packet.size
        if frames is not None:
            yield start, end, frames
