"""What a trained model says of a few fixed inputs, to tell later whether its code has changed."""

import jax
import numpy as np
from jaxtyping import Float

from capsjax.inference.ensemble import Ensemble

LEAST_PROBABILITY = 1e-6
ROUNDING = 0.01  # in the logarithm of a probability

Answers = Float[np.ndarray, "inputs classes"]


def probe_answers(ensemble: Ensemble) -> Answers:
    """Log-probabilities from the first model that did not diverge. The inputs must never change."""
    first = np.zeros_like(ensemble.diverged)
    first.flat[ensemble.diverged.argmin()] = True
    mean, scale, _ = jax.tree.map(lambda leaf: leaf[0], ensemble.stacked(first).transform)
    random, clips = np.random.RandomState(0), []
    for length, spread in ((100, 1), (37, 2), (180, 1), (64, 0)):
        # Whole deviations, which a model that rounds its input cannot round in two ways.
        steps = random.randint(-spread, spread + 1, (length, len(mean)))
        standard = steps + random.choice([-1, 0, 0, 0, 1], len(mean))
        frames = (mean + standard / scale).astype(np.float32)
        clips.append(frames[:1] if ensemble.trainer.recipe.window == 1 else frames)
    return np.log(np.maximum(ensemble.probabilities(clips, first)[0], LEAST_PROBABILITY))


def same_answers(saved: Answers, now: Answers) -> bool:
    return saved.shape == now.shape and np.allclose(saved, now, rtol=0, atol=ROUNDING)
