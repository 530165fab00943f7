"""A file's channels, block by block: by libsndfile if it is uncompressed, or else by FFmpeg."""

import errno
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import av
import numpy as np
import soundfile

from capsjax.audio.channels import Block, block, block_length
from capsjax.audio.headers import stated_size
from capsjax.audio.packets import Gap, Items, frames_and_gaps
from capsjax.errors import CapsjaxError

MOST_GAPS_NAMED = 20
LONGEST_EXCESS_OF_DAMAGE = 600.0  # seconds; past this, the rest of the file is not waited for

_LFS_POINTER = b"version https://git-lfs"
# Given anything that it does not know, libsndfile would look for a resource fork in other files.
_SNDFILE_MAGIC = re.compile(
    rb"(?s)(RIF[FX]|RF64)....WAVE|FORM....AIF[FC]|riff|\.snd|dns\.|caff....desc|NIST"
)
# FFmpeg takes several times as long over these, or lacks them.
_SNDFILE_ENCODINGS = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW", "NMS")


def decode(file: BinaryIO) -> Iterator[Block]:
    """At least one block, and none empty. The file must be unbuffered."""
    head = file.read(len(_LFS_POINTER))
    if not head:
        raise CapsjaxError("the file is empty")
    if head == _LFS_POINTER:
        raise CapsjaxError("a Git LFS pointer, not audio (run `git lfs pull`)")
    stated, size = stated_size(file), file.seek(0, os.SEEK_END)
    cut = f"cut short, at {size:,} of the {stated:,} bytes that its header states" * (size < stated)
    last = None
    try:
        for part in _blocks(file, head, stated, whole=not cut):
            if last and not part.channels.size:
                last = replace(last, notes=last.notes + part.notes)
            elif part.channels.size:
                if last:
                    yield last
                last = part
    except (av.FFmpegError, soundfile.LibsndfileError, ValueError, OSError) as error:
        if type(error) is OSError and error.errno != errno.EINVAL:  # that is a seek to nowhere
            raise
        raise CapsjaxError(cut or "not audio in a known format, or damaged") from error
    if last is None:
        raise CapsjaxError(f"no samples: {cut}" if cut else "no samples")
    yield replace(last, notes=(*last.notes, f"The file is {cut}.")) if cut else last


def _blocks(file: BinaryIO, head: bytes, stated_bytes: int, whole: bool) -> Iterator[Block]:
    big_endian_wav = head.startswith(b"RIFX")  # FFmpeg would read it as little-endian
    if _SNDFILE_MAGIC.match(head):
        file.seek(0)
        try:
            sound = soundfile.SoundFile(os.dup(file.fileno()))
        except soundfile.LibsndfileError:
            if big_endian_wav:
                raise
        else:
            noise_otherwise = big_endian_wav or sound.subtype.startswith("G72")
            # libsndfile takes a streamed file's length of 0 at its word.
            if noise_otherwise or (sound.frames and sound.subtype.startswith(_SNDFILE_ENCODINGS)):
                return _read(sound)
            sound.close()
    return _joined(frames_and_gaps(file, stated_bytes), whole)


def _read(sound: soundfile.SoundFile) -> Iterator[Block]:
    dtype = "int16" if sound.subtype == "PCM_16" else "float32"  # NumPy converts it sooner
    length, left = block_length(sound.channels), sound.frames
    with sound:
        while left and len(values := sound.read(min(length, left), dtype, always_2d=True)):
            left -= len(values)
            yield block(values.T, sound.samplerate)


def _joined(items: Items, whole: bool) -> Iterator[Block]:
    """Frames gathered into blocks, with silence and a note for each gap."""
    queue, kind, room = av.AudioFifo(), None, 0
    heard, lost, gaps, gap = 0.0, 0.0, 0, None
    closing = []
    for item in items:
        if isinstance(item, str):
            closing.append(item)
            continue
        if isinstance(item, Gap):
            gap = item
            continue
        if gap or queue.samples >= room or _kind(item) != kind:
            yield from _drained(queue)
            queue, kind = av.AudioFifo(), _kind(item)
            room = block_length(item.layout.nb_channels)
        if gap:
            gaps += 1
            notes = (_skipped(gap, heard + lost),) * (gaps <= MOST_GAPS_NAMED)
            lost += gap.seconds
            if lost > heard + LONGEST_EXCESS_OF_DAMAGE:
                break
            length = round(gap.seconds * item.sample_rate)
            for at in range(0, max(1, length), room):
                silence = np.zeros((item.layout.nb_channels, min(room, length - at)), np.float32)
                yield Block(silence, item.sample_rate, () if at else notes)
            gap = None
        heard += item.samples / item.sample_rate
        item.pts = None  # or the queue refuses the gaps in a recorder's timestamps
        queue.write(item)
    if gaps > MOST_GAPS_NAMED:
        closing.append(f"In all, {lost:.2f} s were skipped in {gaps:,} places.")
    if gap and whole:  # a file that is cut short ends in half a packet, and has its own note
        closing.append(_skipped(gap, heard + lost))
        lost += gap.seconds
    if lost > heard or (gap and not heard):
        raise CapsjaxError(f"mostly damaged: only {heard:.2f} s of it can be decoded")
    yield from _drained(queue)
    yield Block(np.zeros((1, 0), np.float32), 0, tuple(closing))


def _kind(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name


def _skipped(gap: Gap, at: float) -> str:
    if gap.filler:
        return f"Skipped {gap.filler:,} bytes of tags or padding at {at:.2f} s."
    amount = f"{gap.seconds:.2f} s of " if gap.seconds >= 0.005 else ""
    return f"Skipped {amount}damaged or missing audio at {at:.2f} s."


def _drained(queue: av.AudioFifo) -> Iterator[Block]:
    if frame := queue.read():
        values = frame.to_ndarray()
        channels = values if frame.format.is_planar else values.reshape(frame.samples, -1).T
        yield block(channels, frame.sample_rate)
