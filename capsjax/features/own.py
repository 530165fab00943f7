"""Feature sets that the user brings: a function of the waveform, or arrays by clip id."""

import inspect
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from capsjax.audio.waveform import resample
from capsjax.errors import CapsjaxError
from capsjax.features.framing import Frames, Waveform
from capsjax.features.probe import probe_sound
from capsjax.features.table import ENCODER_FLOOR_DB, WHOLE_CLIP, FeatureSet
from capsjax.files import short_hash

SAMPLE_RATE = 16_000
UNKNOWN_HOP = 1


def from_function(function: Callable[[Waveform], ArrayLike]) -> FeatureSet:
    """It is given 16 kHz, or its attribute `sample_rate`, and returns [frames, size] or [size]."""
    rate = getattr(function, "sample_rate", SAMPLE_RATE)
    samples = resample(probe_sound(), rate).samples
    count, size = as_frames("The feature function", function(samples)).shape

    def compute(waveforms: Sequence[Waveform]) -> list[Frames]:
        return [as_frames("The feature function", function(each), size) for each in waveforms]

    hop = WHOLE_CLIP if count == 1 else round(len(samples) / count)
    return FeatureSet(
        compute,
        rate,
        hop,
        size,
        floor_db=ENCODER_FLOOR_DB,
        content=short_hash(_code(function)),
        threads=1,
    )


def from_arrays(arrays: Mapping[str, ArrayLike]) -> FeatureSet:
    """Each clip's [frames, size] or [size]."""
    given: dict[str, Frames] = {}
    size = None
    for id, array in arrays.items():
        given[str(id)] = as_frames(f"The array of '{id}'", array, size)
        size = given[str(id)].shape[1]
    if size is None:
        raise CapsjaxError("The features hold no arrays.")
    hop = WHOLE_CLIP if all(len(frames) == 1 for frames in given.values()) else UNKNOWN_HOP
    content = short_hash(*(part for id in sorted(given) for part in (id, given[id].tobytes())))
    return FeatureSet(_no_audio, SAMPLE_RATE, hop, size, content=content, given=given)


def from_archive(path: Path) -> FeatureSet:
    """As `np.savez` writes them."""
    try:
        with np.load(path) as arrays:
            return from_arrays(arrays)
    except (OSError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise CapsjaxError(f"{path} cannot be read as arrays by clip id: {error}") from None


def as_frames(whose: str, values: ArrayLike, size: int | None = None) -> Frames:
    try:
        frames = np.atleast_2d(np.asarray(values).astype(np.float32, casting="same_kind"))
    except (TypeError, ValueError, RuntimeError) as error:
        raise CapsjaxError(f"{whose} must give an array of numbers: {error}") from None
    if frames.ndim != 2 or not frames.size or size not in (None, frames.shape[1]):
        width = size or "size"
        raise CapsjaxError(
            f"{whose} must give [frames, {width}] or [{width}], not {list(np.shape(values))}."
        )
    if not np.isfinite(frames).all():
        raise CapsjaxError(f"{whose} gives NaN or infinity.")
    return frames


def _no_audio(_: Sequence[Waveform]) -> list[Frames]:
    raise CapsjaxError(
        "This run learned from precomputed arrays, and cannot make them from audio. "
        "Pass run.predict a dict of such arrays."
    )


def _code(function: Any) -> bytes:
    """Its source, and the plain values that it reads from around it."""
    if isinstance(function, partial):
        return _code(function.func) + _plain([*function.args, *function.keywords.items()])
    function = inspect.unwrap(function)
    own = list(getattr(function, "__dict__", {}).items())
    method = function if inspect.isroutine(function) else type(function).__call__
    if not (code := getattr(method, "__code__", None)):
        return b""
    around = inspect.getclosurevars(method)
    values = _plain([*own, *sorted({**around.globals, **around.nonlocals}.items())])
    with suppress(OSError):
        return inspect.getsource(method).encode() + values
    return code.co_code + _plain([*code.co_consts, *code.co_names]) + values


def _plain(values: Sequence[Any]) -> bytes:
    def is_plain(value: Any) -> bool:
        if isinstance(value, tuple):
            return all(map(is_plain, value))
        return isinstance(value, bool | int | float | str | None)

    return repr(list(filter(is_plain, values))).encode()
