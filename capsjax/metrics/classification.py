"""Accuracy and the per-class figures of one set of predictions."""

import numpy as np
from numpy.typing import NDArray


def class_scores(predicted: NDArray, labels: NDArray) -> dict[str, NDArray]:
    """Precision, recall, F1 and number of clips for each class in `labels`, in sorted order.

    A class that is never predicted has a precision of 0.
    """
    classes = np.unique(labels)[:, None]
    said, true = classes == np.asarray(predicted)[None], classes == np.asarray(labels)[None]
    hits, answers, clips = (np.count_nonzero(x, axis=1) for x in (said & true, said, true))
    return {
        "precision": hits / np.maximum(answers, 1),
        "recall": hits / clips,
        "f1": 2 * hits / (answers + clips),
        "clips": clips,
    }


def classification_scores(predicted: NDArray, labels: NDArray) -> dict[str, float]:
    """Accuracy, and recall (UAR), precision and F1 averaged over the classes in `labels`.

    `weighted_f1` weights each class's F1 by its number of clips.
    """
    by_class = class_scores(predicted, labels)
    return {
        "accuracy": float(np.mean(predicted == labels)),
        "uar": float(by_class["recall"].mean()),
        "precision": float(by_class["precision"].mean()),
        "f1": float(by_class["f1"].mean()),
        "weighted_f1": float(by_class["f1"] @ by_class["clips"] / len(labels)),
    }
