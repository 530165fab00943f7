"""Finding the clips that are copies of one recording, though re-encoded, resampled or rescaled.

A sketch follows the exact frequencies of a voice's lowest harmonics. Every codec keeps those, and
no speaker repeats them to within a few hertz for a whole sentence.
"""

import re
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from jaxtyping import Complex, Float32, Int

from capsjax.audio.waveform import Audio

# Runs save sketches: a change to any of these, or to `sketch`, needs a new letter for `_VERSION`.
_VERSION = "a"
_BANDS = np.arange(200, 701, 100)  # Hz
_HOP_SECONDS, _WINDOW_HOPS, _LAG_HOPS, _RANK = 0.004, 4, 6, 12
_CELLS, _REACH, _CELL_WIDTH = 24, 2.28, 1.5  # the reach is in spreads, and the width in cells
_COMPRESSION = 0.3  # the exponent of power
_LEAST_SPREAD, _LEAST_CHANGE = 0.03, 0.03

_SIZE = 2 * _CELLS * len(_BANDS)
_DIGITS = (string.ascii_letters + string.digits + "_").encode()  # from -31 to 31
_LEVELS = bytes(range(len(_DIGITS)))
_TO_DIGITS, _TO_LEVELS = bytes.maketrans(_LEVELS, _DIGITS), bytes.maketrans(_DIGITS, _LEVELS)
_CENTRES = np.arange(_CELLS, dtype=np.float32)[:, None] - (_CELLS - 1) / 2
_FORMAT = re.compile(rf"{_VERSION}([1-9]\d{{0,8}})\.(\w{{{_SIZE}}})", re.ASCII)

# The least cosine for a sound of each spread, in seconds: a short one says less about itself.
_SPREADS, _LEAST_COSINES = (0.05, 0.3), (0.85, 0.6)
_MOST_STRETCH = 0.1
_BITS, _MOST_BITS_APART, _ORDERS, _NEIGHBOURS = 256, 96, 128, 8

Indices = Int[np.ndarray, " pairs"]


@np.errstate(over="ignore", invalid="ignore")
def sketch(audio: Audio) -> str:
    """About 300 characters, or none for a sound too short or too steady to be told apart."""
    hop = round(_HOP_SECONDS * audio.sample_rate)
    step = hop / audio.sample_rate
    if len(audio.samples) // hop <= _WINDOW_HOPS + _LAG_HOPS:
        return ""
    bands = _bands(audio, hop)
    # Its size is a band's power, and its angle tells the frequency there, whatever the delay.
    turns = bands[_LAG_HOPS:] * bands[:-_LAG_HOPS].conj()
    power = np.abs(turns)
    loudness = np.sqrt(power) @ np.ones(len(_BANDS), np.float32)
    if not 0 < (total := loudness.sum()) < np.inf:
        return ""

    # Time runs from the sound's own centre, in units of its spread, so padding changes nothing.
    time = np.arange(len(loudness), dtype=np.float32)
    time -= loudness @ time / total
    spread = float(loudness @ np.abs(time) / total)
    if spread * step < _LEAST_SPREAD:
        return ""
    time *= _CELLS / (2 * _REACH * spread)
    weights = time - _CENTRES  # triangles, made in place since this is much of the cost
    np.abs(weights, out=weights)
    np.subtract(_CELL_WIDTH, weights.clip(0, _CELL_WIDTH, out=weights), out=weights)
    cells = (weights @ turns.view(np.float32)).view(np.complex64)
    cells = cells * np.exp(-2j * np.pi * step * _LAG_HOPS * _BANDS)  # the same at every rate
    cells *= (weights @ power + 1e-30) ** (_COMPRESSION - 1)

    # What stays the same throughout is the voice or the room, and other takes have it too.
    usual = cells.sum(axis=0)
    change = (cells - np.outer(cells @ usual.conj(), usual / np.vdot(usual, usual))).ravel()
    if np.vdot(change, change).real < _LEAST_CHANGE * np.vdot(cells, cells).real:
        return ""
    values = change.view(np.float64)
    levels = (values * (31 / np.abs(values).max()) + 31.5).astype(np.uint8).tobytes()
    return f"{_VERSION}{round(1000 * spread * step)}.{levels.translate(_TO_DIGITS).decode()}"


def _bands(audio: Audio, hop: int) -> Complex[np.ndarray, "frames bands"]:
    """A short-time Fourier transform at `_BANDS` alone, which is two small matrix products."""
    basis, filters = _filters(audio.sample_rate, hop)
    hops = audio.samples[: len(audio.samples) // hop * hop].reshape(-1, hop)
    parts = (hops.astype(np.float32, copy=False) @ basis @ filters).view(np.complex64)
    frames = len(hops) - _WINDOW_HOPS + 1
    bands = parts[0, :frames].copy()
    for place in range(1, _WINDOW_HOPS):
        bands += parts[place, place : place + frames]
    return bands


@lru_cache(16)
def _filters(
    rate: int, hop: int
) -> tuple[Float32[np.ndarray, "hop rank"], Float32[np.ndarray, "places rank parts"]]:
    """Within one hop such low tones have few shapes, and going through those halves the work."""
    places = np.arange(_WINDOW_HOPS * hop)[:, None] + 0.5
    window = np.sin(np.pi * places / len(places)) ** 2
    window /= window.sum()
    filters = window * np.exp(-2j * np.pi * _BANDS * places / rate)
    filters -= window * filters.sum(axis=0)  # deaf to an offset
    parts = filters.view(np.float64).reshape(_WINDOW_HOPS, hop, -1)
    basis = np.linalg.svd(np.hstack(tuple(parts)), full_matrices=False).U[:, :_RANK]
    return basis.astype(np.float32), (basis.T @ parts).astype(np.float32)


def copy_pairs(sketches: Sequence[str]) -> list[tuple[int, int]]:
    """Every pair of indices, the lower first, that lie in one of the `copy_groups`."""
    return sorted(pair for group in copy_groups(sketches) for pair in combinations(group, 2))


def copy_groups(sketches: Sequence[str]) -> list[list[int]]:
    """The indices of each recording that occurs twice or more. Text that is no sketch has none."""
    parsed = [found for text in sorted(set(sketches)) if (found := _FORMAT.fullmatch(text))]
    spreads = np.array([int(found[1]) for found in parsed]) / 1000
    vectors = _vectors([found[2] for found in parsed])
    least = np.interp(spreads, _SPREADS, _LEAST_COSINES)

    labels, members = np.arange(len(parsed)), [[index] for index in range(len(parsed))]
    for ours, theirs in _candidates(vectors):
        new = labels[ours] != labels[theirs]
        ours, theirs = ours[new], theirs[new]
        alike = np.vecdot(vectors[ours], vectors[theirs]) >= np.maximum(least[ours], least[theirs])
        alike &= np.abs(np.log(spreads[ours] / spreads[theirs])) <= _MOST_STRETCH
        for pair in zip(ours[alike], theirs[alike], strict=True):
            few, many = sorted((members[labels[index]] for index in pair), key=len)
            if few is not many:
                labels[few] = labels[many[0]]
                many += few

    label_of = {found[0]: label for found, label in zip(parsed, labels.tolist(), strict=True)}
    groups = defaultdict(list)
    for index, text in enumerate(sketches):
        if text in label_of:
            groups[label_of[text]].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _vectors(digits: list[str]) -> Float32[np.ndarray, "clips size"]:
    """Unit vectors in which no loud or long syllable, which takes may share by luck, can rule."""
    levels = "".join(digits).encode().translate(_TO_LEVELS)
    cells = np.frombuffer(levels, np.uint8).reshape(-1, _CELLS, _SIZE // _CELLS) - np.float32(31)
    cells /= np.sqrt(np.sqrt(np.vecdot(cells, cells)) + 3)[..., None]
    cells -= (np.roll(cells, 1, axis=1) + np.roll(cells, -1, axis=1)) / 4
    vectors = cells.reshape(-1, _SIZE)
    return vectors / np.sqrt(np.vecdot(vectors, vectors)).clip(1e-9)[:, None]


def _candidates(vectors: Float32[np.ndarray, "clips size"]) -> Iterator[tuple[Indices, Indices]]:
    """Pairs that may be alike, from a fixed number of sorts rather than from every pair.

    Alike vectors lie on the same side of most random planes. So when all are sorted by their sides
    of a few of those, then of a few others, and so on, they soon turn up as neighbours.
    """
    random = np.random.RandomState(0)
    sides = random.randn(_BITS, _SIZE).astype(np.float32) @ vectors.T > 0
    words = np.packbits(sides.T.copy(), axis=1).view(np.uint64).T.copy()
    for _ in range(_ORDERS):
        keys = np.packbits(sides[random.permutation(_BITS)[:32]].T.copy(), axis=1).view("<u4")
        order = np.argsort(keys[:, 0].astype(np.int64) << 31 | np.arange(len(keys)))  # no ties
        ordered = words.take(order, axis=1)
        for distance in range(1, _NEIGHBOURS + 1):
            apart = np.bitwise_count(ordered[:, distance:] ^ ordered[:, :-distance])
            near = np.flatnonzero(apart.sum(axis=0, dtype=np.uint16) <= _MOST_BITS_APART)
            if len(near):
                yield order[near], order[near + distance]
