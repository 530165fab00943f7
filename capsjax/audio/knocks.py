"""Find the knocks, clicks and beeps that are louder than a clip's speech.

Sounds are taken from the loudest down, until one is speech: it is long, or it is voiced and
held. Those before it are knocks if they are clearly louder than it, which a plosive seldom is.
"""

import numpy as np
from jaxtyping import Float

Samples = Float[np.ndarray, " samples"]
Levels = Float[np.ndarray, " blocks"]

BLOCKS_A_SECOND = 100
NOTHING_DB = -200.0
BODY_DB = 20.0  # a sound's body lies within this of its peak
CLICK_BLOCKS, LONGEST_BLOCKS = 5, 35  # bodies too short for a vowel, and too long for a knock
HELD_DB = 8.0  # a vowel is still within this of its peak when a struck sound has faded
CLICK_LOUDER_DB, LOUDER_DB = 3.0, 12.0  # what is longer than a click could be a stressed syllable
SPEECH_OVER_NOISE_DB = 8.0
VOICE_BLOCKS = 30  # speech is voiced somewhere in its loudest 0.3 s
PATIENCE_BLOCKS = 3
MOST_KNOCKS = 16
LOWEST_HZ, HIGHEST_HZ, LEAST_PERIODICITY = 70, 500, 0.35
PUREST = 0.95  # share of a voice's power that one harmonic may hold


def find_knocks(samples: Samples, sample_rate: int) -> list[slice]:
    """The samples of each knock, with its tail. `samples` must be roughly centred on zero."""
    size = sample_rate // BLOCKS_A_SECOND
    levels = _levels(samples, size)

    def is_voiced(block: int) -> bool:
        return _is_voiced(samples[max(block - 2, 0) * size : (block + 3) * size], sample_rate)

    found: list[tuple[float, bool, slice]] = []
    while len(found) < MOST_KNOCKS and levels[peak := int(levels.argmax())] > NOTHING_DB:
        before, after = (np.append(side, -np.inf) for side in (levels[peak::-1], levels[peak:]))
        rise, fall = _body(before), _body(after)
        body = np.arange(peak - rise + 1, peak + fall)
        is_click, held = len(body) <= CLICK_BLOCKS, body[levels[body] > levels[peak] - HELD_DB][-1]
        inside = np.clip([peak, held], body[0] + 3, body[-1] - 3)  # an edge would blur a pure tone
        is_held = held >= body[0] + CLICK_BLOCKS
        if len(body) > LONGEST_BLOCKS or (is_held and any(map(is_voiced, inside))):
            break
        first, last = peak - _tail(before, rise) + 1, peak + _tail(after, fall)
        loudest_speech = levels[peak] - (CLICK_LOUDER_DB if is_click else LOUDER_DB)
        found.append((loudest_speech, is_click, slice(first * size, last * size)))
        levels[first:last] = NOTHING_DB

    knocks = [(is_click, span) for limit, is_click, span in found if levels.max() < limit]
    if not knocks:
        return []
    # Where only noise or a breath would remain, the sound may be the clip's one short word.
    rest = np.argsort(-levels)[: np.count_nonzero(levels > NOTHING_DB)]
    if not len(rest) or levels.max() < levels[rest[len(rest) * 3 // 4]] + SPEECH_OVER_NOISE_DB:
        return []
    has_voice = sum(map(is_voiced, rest[:VOICE_BLOCKS:5])) >= 2
    return [span for is_click, span in knocks if is_click or has_voice]


def _levels(samples: Samples, size: int) -> Levels:
    """Each block's variance in decibels. Zeros are left out: a step from silence is no click."""
    blocks = np.append(samples, np.zeros(-len(samples) % size, samples.dtype)).reshape(-1, size)
    counts = np.maximum(np.count_nonzero(blocks, axis=1), 1)
    power = np.einsum("ij,ij->i", blocks, blocks) - np.einsum("ij->i", blocks) ** 2 / counts
    return 10 * np.log10(np.maximum(power / size, 10 ** (NOTHING_DB / 10 - 1)))


def _body(outward: Levels) -> int:
    """How many blocks, from the peak outward, stay within `BODY_DB` of it."""
    return int((outward < outward[0] - BODY_DB).argmax())


def _tail(outward: Levels, end: int) -> int:
    """Follow a sound outward from `end` for as long as it dies away."""
    while len(ahead := outward[end + 1 :][:PATIENCE_BLOCKS]) and ahead.min() < outward[end]:
        end += 1 + int(ahead.argmin())
    return end


def _is_voiced(samples: Samples, sample_rate: int) -> bool:
    """Periodic at a voice's pitch, and richer than the single tone of a thump, beep or hum."""
    size = sample_rate * 2 // 25  # room for five blocks and the longest period
    spectrum = np.fft.rfft((samples - samples.mean()) * np.hanning(len(samples)) ** 0.5, size)
    hertz = np.fft.rfftfreq(size, 1 / sample_rate)
    tilt = np.minimum(hertz, HIGHEST_HZ)  # or rumble would pass
    power = np.abs(spectrum * tilt) ** 2
    if power[np.abs(hertz - hertz[power.argmax()]) <= LOWEST_HZ].sum() >= PUREST * power.sum():
        return False
    likeness = np.fft.irfft(power)[: sample_rate // LOWEST_HZ]
    shortest = max(int((likeness < 0).argmax()), sample_rate // HIGHEST_HZ)
    return bool(likeness[shortest:].max() > LEAST_PERIODICITY * likeness[0])
