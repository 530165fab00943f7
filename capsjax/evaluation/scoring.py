"""The figures of metrics.json."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from capsjax.errors import CapsjaxError
from capsjax.evaluation.predictions import Predictions
from capsjax.metrics.calibration import calibration_error
from capsjax.metrics.classification import class_scores, classification_scores
from capsjax.metrics.intervals import score_intervals
from capsjax.metrics.reproducibility import reproducibility

Metrics = dict[str, Any]


def score(predictions: Predictions, temperatures: Sequence[float] | None = None) -> Metrics:
    """A seed that gave NaN is named, and is in no figure."""
    finite = predictions.finite
    if not finite.any():
        raise CapsjaxError("Every seed diverged to NaN. Try a lower learning_rate.")
    kept = predictions.of_seeds(finite)
    labels, predicted, mean = kept.labels, kept.predicted, kept.probabilities.mean(axis=0)
    by_seed = [classification_scores(answers, labels) for answers in predicted]
    pooled = class_scores(predicted.ravel(), np.tile(labels, len(predicted)))
    intervals = score_intervals(kept.right.mean(axis=0), labels, kept.speakers)._asdict()

    def spread(name: str) -> dict[str, Any]:
        values = [scores[name] for scores in by_seed]
        each = iter(values)
        return {
            "mean": float(np.mean(values)),
            "std": float(np.std(values, ddof=1)) if len(values) > 1 else 0.0,
            "per_seed": [next(each) if is_finite else None for is_finite in finite],
            **({"interval": intervals[name]} if name in intervals else {}),
        }

    return {
        "clips": len(labels),
        "seeds": predictions.seeds.tolist(),
        "diverged_seeds": predictions.seeds[~finite].tolist(),
        **{name: spread(name) for name in by_seed[0]},
        "intervals_resample": intervals["unit"],
        "ensemble": classification_scores(mean.argmax(axis=-1), labels),
        "calibration": {
            "error": calibration_error(
                mean if kept.calibrated is None else kept.calibrated, labels
            ),
            "uncalibrated_error": calibration_error(mean, labels),
            "temperatures": temperatures,
        },
        "reproducibility": asdict(reproducibility(predicted, labels)),
        "by_class": {
            kept.classes[label]: {
                name: float(pooled[name][row]) for name in ("precision", "recall", "f1")
            }
            for row, label in enumerate(np.unique(labels))
        },
    }
