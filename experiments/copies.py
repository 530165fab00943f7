"""How many re-encoded copies of real speech are found, and whether different takes are paired.

python -m experiments.copies --corpora emodb ravdess CREMA-D
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import soundfile
from scipy.signal import correlate

from capsjax.audio.copies import copy_pairs, sketch
from capsjax.audio.waveform import Audio, read_audio, resample
from capsjax.cli import run_command
from capsjax.data.sources import open_corpus

# Sample rate and kbit/s. Each clip is copied once in each format, by these settings in turn.
SETTINGS = {
    "mp3": [(8000, 8), (8000, 16), (16000, 16), (22050, 32), (32000, 48), (44100, 96), (48000, 64)],
    "opus": [(8000, 6), (16000, 8), (16000, 12), (24000, 16), (48000, 24), (48000, 64)],
    "wav": [(rate, 0) for rate in (8000, 11025, 22050, 44100, 48000)],
}
CODECS = {"mp3": "libmp3lame", "opus": "libopus"}


def copies(audio: Audio, turn: int, folder: Path) -> Iterator[tuple[str, Path]]:
    """A rescaled copy in each format, after the name of its setting."""
    gain = np.random.default_rng(turn).uniform(0.25, 1)
    for format, settings in SETTINGS.items():
        rate, kilobits = settings[turn % len(settings)]
        samples, path = (gain * resample(audio, rate).samples).clip(-1, 1), folder / f"a.{format}"
        if format == "wav":
            soundfile.write(path, samples, rate)
            yield f"wav, {rate} Hz", path
            continue
        # Without its header, an MP3 keeps the encoder's delay and padding.
        options = {"write_xing": "0"} if format == "mp3" and turn % 2 else {}
        with av.open(path, "w", options=options) as file:
            stream = file.add_stream(CODECS[format], rate, {"b": f"{kilobits}k"}, layout="mono")
            assert isinstance(stream, av.AudioStream)
            frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), "flt", "mono")
            frame.sample_rate = rate
            file.mux(stream.encode(frame) + stream.encode(None))
        yield f"{format}, {rate} Hz, {kilobits} kbit/s", path


def main(corpora: tuple[str, ...] = ("demo",)) -> None:
    """Search the corpora, pooled, together with their copies in one format at a time.

    Args:
        corpora: Names, folders or manifests, with one clip in each file.
    """
    clips = [clip for corpus in corpora for clip in open_corpus(corpus).clips]
    originals, copied = [], []
    with tempfile.TemporaryDirectory() as folder:
        for turn, clip in enumerate(clips):
            audio = read_audio(clip.path)
            originals.append(sketch(audio))
            made = copies(audio, turn, Path(folder))
            copied.append([(name, sketch(read_audio(path))) for name, path in made])

    count, joined = len(clips), set()
    found: dict[str, list[bool]] = defaultdict(list)
    for format, column in zip(SETTINGS, zip(*copied, strict=True), strict=True):
        pairs = set(copy_pairs(originals + [text for _, text in column]))
        for index, (name, _) in enumerate(column):
            for row in (name, f"{format}, all", "all"):
                found[row].append((index, count + index) in pairs)
        joined |= {(a % count, b % count) for a, b in pairs if a % count < b % count}
    for name, hits in sorted(found.items()):
        print(f"{name}: {np.mean(hits):.2%} of {len(hits):,}")
    print(f"Pairs of two clips: {len(joined)}. A correlation near 1 shows one recording.")
    for pair in sorted(joined):
        one, other = (resample(read_audio(clips[index].path), 8000).samples for index in pair)
        best = np.abs(correlate(one, other)).max() / np.linalg.norm(one) / np.linalg.norm(other)
        print(f"  {clips[pair[0]].id}, {clips[pair[1]].id}: {best:.3f}")


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.copies")
