"""Can another encoder feed our models? wav2vec2, from transformers, as a user's own features.

    pip install -e ".[bench]"
    python -m experiments.wav2vec2 --corpus emodb --model cenn-plus --folds 5 --seeds 3

It downloads 380 MB, and takes about three minutes for EmoDB on two cores.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from capsjax.cli import Flattened, repro, run_command


def encoder(name: str, layers: tuple[int, ...]) -> Callable[[np.ndarray], np.ndarray]:
    import torch
    from transformers import AutoFeatureExtractor, AutoModel

    normalise, model = AutoFeatureExtractor.from_pretrained(name), AutoModel.from_pretrained(name)

    def wav2vec2(waveform: np.ndarray) -> np.ndarray:
        """The mean and deviation over time of some layers, from a waveform at 16 kHz."""
        waveform = np.pad(waveform, (0, max(1600 - len(waveform), 0)))
        inputs = normalise(waveform, sampling_rate=16_000, return_tensors="pt")
        with torch.inference_mode():
            states = model(**inputs, output_hidden_states=True).hidden_states
        frames = torch.cat([states[layer][0] for layer in layers], dim=-1).numpy()
        return np.concatenate([frames.mean(axis=0), frames.std(axis=0)])

    return wav2vec2


def main(
    options: Flattened,
    name: str = "facebook/wav2vec2-base-960h",
    layers: tuple[int, ...] = (2, 4, 6),
) -> None:
    """Train on the statistics of a frozen speech encoder.

    Args:
        name: The encoder's name on Hugging Face, or its folder.
        layers: The layers to describe a clip with.
    """
    repro(replace(options, features=encoder(name, layers)))


if __name__ == "__main__":
    run_command(main, prog="python -m experiments.wav2vec2")
