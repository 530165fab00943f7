"""From channels to mono: their mean, once none can cancel the speech or merely add noise."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np
from jaxtyping import Bool, Float, Float32, Shaped

from capsjax.errors import CapsjaxError

LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000

_BLOCK_SAMPLES = 2**18  # 16 s at 16 kHz
_FRAME_SECONDS = 0.05
_FEWEST_SAMPLES = 64
# The power of a channel's loudest frame, over that which a tenth of its frames stay below.
_STEADY, _LIVELY = 4, 20
# Correlations with the loudest channel.
_PERHAPS_INVERTED, _SURELY_INVERTED = -0.3, -0.95

Channels = Float32[np.ndarray, "channels samples"]


@dataclass(frozen=True, eq=False)
class Block:
    """A stretch of a recording as it was decoded."""

    channels: Channels
    rate: int
    notes: tuple[str, ...] = ()


def block_length(channels: int) -> int:
    """How many samples of each channel to decode at once."""
    return min(_BLOCK_SAMPLES, 8 * _BLOCK_SAMPLES // channels)


def block(values: Shaped[np.ndarray, "channels samples"], rate: object) -> Block:
    """Floats or PCM integers, checked and brought to a full scale of 1."""
    if not isinstance(rate, Real) or not LOWEST_RATE <= float(rate) <= HIGHEST_RATE or rate % 1:
        raise CapsjaxError(
            f"the sample rate must be a whole number from {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, "
            f"not {rate!r}"
        )
    kind, bits = values.dtype.kind, 8 * values.dtype.itemsize
    if kind != "f" and (kind not in "iu" or bits > 32):
        raise CapsjaxError(f"samples must be floats or 8 to 32-bit PCM, not {values.dtype}")
    with np.errstate(over="ignore"):
        channels = values.astype(np.float32, order="C", copy=kind != "f")
    if kind != "f":
        channels *= 2.0 ** (1 - bits)
    if kind == "u":
        channels -= 1
    # The bound is far above any sound, and leaves room to add channels up. NaN fails it too.
    if kind == "f" and not -1e35 < channels.min() <= channels.max() < 1e35:
        raise CapsjaxError("some samples are NaN or infinite")
    return Block(channels, round(float(rate)))


def mixed(blocks: Iterable[Block]) -> Iterator[Block]:
    """Blocks with one rate and number of channels, each as one channel."""
    before, offset = None, 0.0
    for window in _windows(blocks):
        if len(window[0].channels) == 1:
            # Adding zero turns -0.0 into 0.0 as a mean does, and digests see the difference.
            yield from (Block(part.channels + 0.0, part.rate, part.notes) for part in window)
            continue
        channels = np.concatenate([part.channels for part in window], axis=1)
        signs = _signs(channels, window[0].rate)
        if before is not None and (signs != before).any():
            # The channels' own offsets would otherwise leave a step here.
            offset += float(np.mean((before - signs) * channels.mean(axis=1)))
        before = signs
        for part in window:
            mean = (part.channels * signs[:, None]).mean(axis=0, keepdims=True)
            yield Block(mean + offset, part.rate, part.notes)


def _windows(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Runs of blocks that are long enough to judge the channels by."""
    window: list[Block] = []
    filled = 0.0
    for part in blocks:
        share = part.channels.shape[1] / block_length(len(part.channels))
        if filled >= 1 and filled + share >= 1.5:
            yield window
            window, filled = [], 0.0
        window.append(part)
        filled += share
    yield window


def _signs(channels: Channels, rate: int) -> Float32[np.ndarray, " channels"]:
    """0 for a channel of steady noise beside one of speech, -1 for one in opposite phase, or 1."""
    count, length = channels.shape
    signs = np.ones(count, np.float32)
    if length < _FEWEST_SAMPLES:
        return signs
    width = min(length, round(_FRAME_SECONDS * rate))
    frames = channels[:, : length // width * width].reshape(count, -1, width).astype(np.float64)
    frames -= frames.mean(axis=2, keepdims=True)
    power = np.vecdot(frames, frames)
    ranked = np.sort(power, axis=1)
    peak, floor = ranked[:, -1], ranked[:, ranked.shape[1] // 10]
    speech = peak[peak > _LIVELY * floor].max(initial=0)
    live = (peak > _STEADY * floor) | (peak > speech)
    if live.any():
        signs[~live] = 0
        inverted = _inverted(frames if live.all() else frames[live], power[live])
        signs[live] = np.where(inverted == inverted[0], 1, -1)
    return signs


def _inverted(
    frames: Float[np.ndarray, "channels frames width"], power: Float[np.ndarray, "channels frames"]
) -> Bool[np.ndarray, " channels"]:
    """Which channels mirror the loudest. Loud frames count most, so that pauses hide nothing."""
    weights = power.sum(axis=0) / power.sum()
    energy = power @ weights
    loudest = energy.argmax()
    shared = np.vecdot(frames, frames[loudest]) @ weights
    correlation = shared / np.sqrt(energy) / np.sqrt(energy[loudest])
    inverted = correlation < _SURELY_INVERTED
    for channel in np.flatnonzero(~inverted & (correlation < _PERHAPS_INVERTED)):
        # Microphones that stand apart correlate negatively too, but agree better at some delay.
        ours, theirs = np.fft.rfft(frames[[channel, loudest]], 2 * frames.shape[2])
        inverted[channel] = np.fft.irfft(weights @ (ours * theirs.conj())).max() < -shared[channel]
    return inverted
