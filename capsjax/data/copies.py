"""Finding the clips that are copies of one recording."""

from collections.abc import Sequence

from capsjax.data.audio import Audio


def sketch(audio: Audio) -> str:
    """A description of the sound, as text. There is none yet."""
    return ""


def copy_pairs(sketches: Sequence[str]) -> list[tuple[int, int]]:
    """The index pairs that are the same recording. An empty sketch matches nothing."""
    return []
