"""A corpus's features in one packed array, filled from the cache or from the audio."""

import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import jax
import numpy as np
from jaxtyping import Float, Int

from capsjax.audio.waveform import Audio, digest
from capsjax.console import progress_bar
from capsjax.data.corpus import Clip
from capsjax.data.names import listed
from capsjax.data.reading import read_clips
from capsjax.data.survey import Survey
from capsjax.errors import CapsjaxError
from capsjax.features import cache
from capsjax.features.framing import Frames
from capsjax.features.front_end import FrontEnd

ALIGNMENT = 64  # bytes; JAX on a CPU shares an array so aligned and copies any other


@dataclass(frozen=True)
class FeatureStore:
    """Every clip's frames, end to end. A variant is the clip played at another speed."""

    frames: Float[np.ndarray, "total size"]
    starts: Int[np.ndarray, "clips variants"]
    lengths: Int[np.ndarray, "clips variants"]

    def clip(self, index: int, variant: int = 0) -> Frames:
        """A view of one clip's frames."""
        start = self.starts[index, variant]
        return self.frames[start : start + self.lengths[index, variant]]


def _allocate(lengths: Int[np.ndarray, "clips variants"], size: int) -> FeatureStore:
    count = int(lengths.sum()) * size
    spare = np.empty(count + ALIGNMENT, np.float32)
    first = -spare.ctypes.data % ALIGNMENT // spare.itemsize
    starts = lengths.cumsum().reshape(lengths.shape) - lengths
    frames = spare[first : first + count].reshape(-1, size)
    return FeatureStore(frames, starts.astype(np.int32), lengths.astype(np.int32))


def pack(clips: Sequence[Frames]) -> FeatureStore:
    """A store with one variant of each clip."""
    store = _allocate(np.array([[len(clip)] for clip in clips]), clips[0].shape[1])
    np.concatenate(clips, out=store.frames)
    return store


def load_features(
    clips: Sequence[Clip], found: Survey, front_end: FrontEnd, speeds: tuple[float, ...] = ()
) -> FeatureStore:
    """The clips' features as recorded and at `speeds`, computing and caching those not cached.

    One pass learns every length and a second fills the store, so that memory never holds the
    frames twice.
    """
    chosen, speeds = front_end.features, (1.0, *map(float, speeds))
    if chosen.given is not None:
        if missing_ids := [clip.id for clip in clips if clip.id not in chosen.given]:
            raise CapsjaxError(f"The features have no array for the clips {listed(missing_ids)}.")
        return pack([chosen.given[clip.id] for clip in clips])
    digests = [found.facts[clip.id].digest for clip in clips]
    # Edited code, another JAX or another device gives other bits, and a run must not depend on who
    # filled the cache.
    code = (chosen.version, chosen.content, zlib.crc32(front_end.probed.tobytes()))
    settings = (chosen.revision or front_end.name, repr(front_end.preparation), *code)
    platform = (jax.__version__, jax.local_devices()[0].device_kind)
    entries = [
        [cache.entry("features", audio, *settings, speed, *platform) for speed in speeds]
        for audio in digests
    ]

    def compute(wanted: Sequence[int]) -> Iterator[tuple[int, list[Frames]]]:
        read: deque[int] = deque()

        def audios() -> Iterator[Audio]:
            for place, audio in read_clips([clips[clip] for clip in wanted]):
                read.append(clip := wanted[place])
                if isinstance(audio, CapsjaxError) or digest(audio) != digests[clip]:
                    raise CapsjaxError(f"{clips[clip].path} has changed since the corpus was read.")
                yield audio

        computed = front_end.frames(audios(), speeds)
        while variants := list(islice(computed, len(speeds))):
            clip = read.popleft()
            for entry, frames in zip(entries[clip], variants, strict=True):
                cache.write(entry, frames)
            yield clip, variants

    lengths = np.array([[cache.rows(entry) or 0 for entry in row] for row in entries], np.int64)
    missing = np.flatnonzero(~lengths.all(axis=1)).tolist()
    with progress_bar("Features", len(clips), len(clips) - len(missing)) as advance:
        for clip, variants in compute(missing):
            lengths[clip] = [len(frames) for frames in variants]
            advance(1)

    store = _allocate(lengths, chosen.size)
    unreadable = set()
    for clip, variant in np.ndindex(lengths.shape):
        frames = cache.read(entries[clip][variant])
        if frames is None:
            unreadable.add(clip)
        else:
            store.clip(clip, variant)[:] = frames
    for clip, variants in compute(sorted(unreadable)):
        for variant, frames in enumerate(variants):
            store.clip(clip, variant)[:] = frames
    return store
