"""Version 1 of the preparation, which runs of format 1 were trained with. Its bits must stay."""

import numpy as np

from capsjax.audio.waveform import Audio

SILENT_RANGE = 2e-4  # highest sample less lowest: about ±3 steps of 16-bit audio
TRIM_DECIBELS = 35.0
WINDOW_SECONDS = 0.025
TARGET_RMS = 0.05


def trimmed_and_levelled(audio: Audio) -> tuple[Audio, slice]:
    """The loud part at `TARGET_RMS`, and where it was. Silence is returned as it is."""
    if float(audio.samples.max()) - float(audio.samples.min()) < SILENT_RANGE:
        return audio, slice(0, len(audio.samples))
    span = _loud_span(audio)
    kept = audio.samples[span]
    gain = TARGET_RMS / np.sqrt(np.square(kept, dtype=np.float64).mean())
    return Audio((kept * gain).astype(np.float32), audio.sample_rate), span


def _loud_span(audio: Audio) -> slice:
    """The samples from the first to the last within `TRIM_DECIBELS` of the loudest window."""
    power = np.square(audio.samples, dtype=np.float64)
    reach = round(WINDOW_SECONDS * audio.sample_rate / 2)
    width = 2 * reach + 1
    total = np.cumsum(np.pad(power, (reach + 1, reach)))
    window_power = (total[width:] - total[:-width]) / width
    threshold = window_power.max() * 10 ** (-TRIM_DECIBELS / 10)
    # A loud window reaches into the silence beside it; asking for a loud sample too does not.
    loud = np.flatnonzero(np.minimum(window_power, power) >= threshold)
    return slice(loud[0], loud[-1] + 1)
