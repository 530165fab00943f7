"""How long a file says that it is. Decoders read one that is shorter without a word."""

import re
import struct
from typing import BinaryIO

# What FFmpeg, SoX, arecord and others write for a length when they stream and cannot know it.
_UNKNOWN = {0x7F000008, 0x7FFFF000, 0x7FFF0000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 2**63 - 1}
_LARGEST_FRAME = 256  # bytes; a writer may round its placeholder down to whole frames
_LARGEST_OGG_PAGE = 2**16
_MOST_CHUNKS = 10_000
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b275"), bytes.fromhex("a1dcab8c47a9cf11")
_MATROSKA, _MATROSKA_SEGMENT = bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067")


def stated_size(file: BinaryIO) -> int:
    """The fewest bytes that the file must have by its header, or 0 if that does not say."""
    file.seek(0)
    try:
        start, length = _stated_span(file, file.read(4096))
    except (struct.error, ValueError, IndexError, OverflowError, OSError):
        return 0  # a header that is itself broken is the decoder's to refuse
    unknown = length <= 0 or any(0 <= size - length < _LARGEST_FRAME for size in _UNKNOWN)
    return 0 if unknown else start + length


def _stated_span(file: BinaryIO, head: bytes) -> tuple[int, int]:
    """The offset and length in bytes of the sound, or of the part that holds it."""

    def field(name: bytes, default: int) -> int:
        found = re.search(name + rb" -[is]\d* (\d+)", head)
        return int(found[1]) if found else default

    match head[:4]:
        case b"RIFF" if head[8:12] == b"AVI ":
            return 8, struct.unpack_from("<I", head, 4)[0]
        case b"RIFF":
            return _chunk(file, b"data", 12, "<4sI", 2)
        case b"RIFX":
            return _chunk(file, b"data", 12, ">4sI", 2)
        case b"RF64" | b"BW64":
            return _chunk(file, b"data", 12, "<4sI", 2)[0], struct.unpack_from("<q", head, 28)[0]
        case b"riff":
            return 0, struct.unpack_from("<q", head, 16)[0]
        case b"FORM":
            return _chunk(file, b"SSND", 12, ">4sI", 2)
        case b"caff":
            return _chunk(file, b"data", 8, ">4sq", 1)
        case b".snd":
            return struct.unpack_from(">II", head, 4)
        case b"dns.":
            return struct.unpack_from("<II", head, 4)
        case b"NIST" if b"embedded" not in head[:1024]:  # compressed, to a size that is not given
            frame = field(b"channel_count", 1) * field(b"sample_n_bytes", 0)
            return int(head[8:15]), field(b"sample_count", 0) * frame
        case b"OggS":
            return _last_ogg_page(file)
        case b"FLV\x01":
            return 0, int(struct.unpack_from(">d", head, head.index(b"\x08filesize\0") + 10)[0])
        case magic if magic == _ASF:
            return 0, struct.unpack_from("<q", head, head.index(_ASF_PROPERTIES) + 40)[0]
        case magic if magic == _MATROSKA:
            at = head.index(_MATROSKA_SEGMENT) + 4
            width = 9 - head[at].bit_length()
            all_ones = 2 ** (7 * width) - 1  # stands for an unknown length
            return at + width, (int.from_bytes(head[at : at + width]) & all_ones) % all_ones
    return _mp4_span(file) if head[4:8] == b"ftyp" else _mp3_span(file, head)


def _chunk(file: BinaryIO, wanted: bytes, at: int, layout: str, alignment: int) -> tuple[int, int]:
    for _ in range(_MOST_CHUNKS):
        name, length = _unpack(file, at, layout)
        at += struct.calcsize(layout)
        if name == wanted:
            return at, length
        at += max(0, length + -length % alignment)
    return 0, 0


def _last_ogg_page(file: BinaryIO) -> tuple[int, int]:
    """Ogg states no length but each page's."""
    offset = file.seek(max(0, file.seek(0, 2) - _LARGEST_OGG_PAGE))
    tail = file.read()
    table = tail.rindex(b"OggS\0") + 27
    end = table + tail[table - 1]
    return offset, end + sum(tail[table:end])


def _mp4_span(file: BinaryIO) -> tuple[int, int]:
    """The last box of media data or of its index."""
    span, at, size = (0, 0), 0, file.seek(0, 2)
    while at + 16 <= size:
        length, name, long_length = _unpack(file, at, ">I4sq")
        length = long_length if length == 1 else length
        if length < 8:
            break
        span, at = (at, length) if name in (b"mdat", b"moof", b"moov") else span, at + length
    return span


def _mp3_span(file: BinaryIO, head: bytes) -> tuple[int, int]:
    """What the Xing or VBRI header in the first frame gives, if there is one."""
    start = 0
    if head.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:10])))
    file.seek(start)
    frame = file.read(64)
    found = re.match(rb"\xff.{12,37}?(Xing|Info|VBRI)", frame, re.DOTALL)
    if not found:
        return 0, 0
    if found[1] == b"VBRI":
        length = struct.unpack_from(">I", frame, found.end() + 6)[0]
    else:
        flags, *counts = struct.unpack_from(">III", frame, found.end())
        length = counts[flags & 1] if flags & 2 else 0
    # Some writers count the tags too, and then the length is the whole file's.
    return 0 if length == file.seek(0, 2) else start, length


def _unpack(file: BinaryIO, at: int, layout: str) -> tuple:
    file.seek(at)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
