"""The clips that the benchmark runs on."""

import numpy as np
from jaxtyping import Float

SAMPLE_RATE = 16_000


def durations(clips: int) -> Float[np.ndarray, " clips"]:
    """In seconds, spread about as EmoDB's are: from 1.2 upwards, with a mean of 2.8."""
    return 1.2 + np.random.default_rng(0).gamma(2.5, 0.64, clips)


def waveforms(clips: int, corpus: str | None) -> list[np.ndarray]:
    """A corpus's first clips, or without one, noise."""
    if corpus is None:
        rng = np.random.default_rng(0)
        lengths = (durations(clips) * SAMPLE_RATE).astype(int)
        return [rng.standard_normal(length, np.float32) / 10 for length in lengths]

    from capsjax.audio.waveform import read_audio, resample
    from capsjax.data.sources import open_corpus

    chosen = open_corpus(corpus).clips[:clips]
    return [resample(read_audio(clip.path), SAMPLE_RATE).samples for clip in chosen]
