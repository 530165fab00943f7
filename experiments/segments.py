"""The same clips as segments of long recordings and as files, and the time to read each.

    python -m experiments.segments FOLDER

By default it writes 2 GB: ten one-hour recordings with `segments.csv`, and their 10,000 clips with
`files.csv`. Either manifest can then be given to any command as a corpus.
"""

import time
from pathlib import Path

import numpy as np
import soundfile
from tyro.conf import Positional

from capsjax.audio.waveform import read_audio, resample
from capsjax.cli import run_command
from capsjax.data.reading import read_clips
from capsjax.data.sources import open_corpus
from capsjax.data.survey import survey
from capsjax.data.tables import write_table

RATE, TURN_SECONDS = 16_000, 3.6


def write(folder: Path, corpus: str, recordings: int, turns: int, format: str) -> None:
    """Each turn is a clip of the corpus and a pause, over noise that makes it unlike any other."""
    rng, sources, turn = np.random.default_rng(0), open_corpus(corpus).clips, TURN_SECONDS * RATE
    segments, files = [], []
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    for speaker in range(recordings):
        name = f"recording{speaker}.{format}"
        with soundfile.SoundFile(folder / name, "w", RATE, 1) as recording:
            for index in range(turns):
                source = sources[rng.integers(len(sources))]
                speech = resample(read_audio(source.path), RATE).samples[: round(turn)]
                samples = rng.normal(0, 1e-3, round(turn))
                samples[: len(speech)] += 0.9 * speech
                start, file = index * round(turn), f"clips/{speaker}_{index}.{format}"
                recording.write(samples)
                soundfile.write(folder / file, samples[: len(speech)], RATE)
                span = (start / RATE, (start + len(speech)) / RATE)
                segments.append((name, *span, source.label, f"s{speaker}"))
                files.append((file, source.label, f"s{speaker}"))
    write_table(folder / "segments.csv", ("path", "start", "end", "label", "speaker"), segments)
    write_table(folder / "files.csv", ("path", "label", "speaker"), files)


def main(
    folder: Positional[Path],
    corpus: str = "demo",
    recordings: int = 10,
    turns: int = 1000,
    format: str = "wav",
) -> None:
    """Write both forms, unless the folder has them, and read each.

    Args:
        folder: Where to write.
        corpus: The speech to fill the recordings with.
        recordings: How many long files.
        turns: The segments in each, one every 3.6 s.
        format: wav, flac or mp3.
    """
    if not (folder / "files.csv").exists():
        write(folder, corpus, recordings, turns, format)
    for name in ("files.csv", "segments.csv"):
        opened = open_corpus(folder / name)
        start = time.perf_counter()
        count = len(survey(opened).facts)
        surveyed = time.perf_counter()
        for _ in read_clips(opened.clips):
            pass
        seconds = surveyed - start, time.perf_counter() - surveyed
        print(f"{name}: {count:,} clips; survey {seconds[0]:.2f} s, reading {seconds[1]:.2f} s")


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.segments")
