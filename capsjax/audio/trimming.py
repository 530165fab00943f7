"""Where a clip's speech begins and ends, in a way that small changes seldom move."""

from typing import NamedTuple

import numpy as np

from capsjax.audio.knocks import Samples

RATE = 16_000
BLOCK = RATE // 50
TRIM_DB = 28.0
MARGIN = 3 * BLOCK  # keeps weak consonants, while the threshold stays clear of rounding noise
PAUSE_BLOCKS, SHORTEST_WORD_BLOCKS = 10, 6


class Span(NamedTuple):
    """Samples at `RATE`, which may lie beyond the clip's ends."""

    start: int
    stop: int
    anchor: int
    """The speech's highest sample. Grids laid from it do not depend on where the file starts."""


def find_speech(samples: Samples) -> tuple[Span, float]:
    """The speech's span and its RMS.

    The span is whole blocks from the anchor, so that a small change moves no frame at all.
    """
    dulled = (samples + cut(samples, 1, len(samples) + 1)) / 2  # resamplers differ near the top
    start, stop = _loud_blocks(dulled, 0)
    anchor = start + int(np.abs(cut(dulled, start, stop)).argmax())
    start, stop = _loud_blocks(dulled, anchor)
    speech = cut(dulled, start, stop)
    level = np.sqrt(np.einsum("i,i", speech, speech) / len(speech))
    return Span(start - MARGIN, stop + MARGIN, anchor), float(level)


def cut(samples: Samples, start: int, stop: int) -> Samples:
    """A copy of `samples[start:stop]`, with zeros beyond both ends."""
    result, inside = np.zeros(stop - start, samples.dtype), samples[max(start, 0) : max(stop, 0)]
    result[max(-start, 0) :][: len(inside)] = inside
    return result


def _loud_blocks(samples: Samples, anchor: int) -> tuple[int, int]:
    """From the first word to the last. A shorter sound beyond a pause is a click or a breath."""
    first = anchor % BLOCK - BLOCK
    blocks = cut(samples, first, len(samples) + (first - len(samples)) % BLOCK).reshape(-1, BLOCK)
    power = np.einsum("ij,ij->i", blocks, blocks)
    loud = np.flatnonzero(power >= power.max() * 10 ** (-TRIM_DB / 10))
    sounds = np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE_BLOCKS) + 1)
    shortest = min(SHORTEST_WORD_BLOCKS, max(map(len, sounds)))
    words = [sound for sound in sounds if len(sound) >= shortest]
    return first + int(words[0][0]) * BLOCK, first + int(words[-1][-1] + 1) * BLOCK
