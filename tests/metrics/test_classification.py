import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from capsjax.metrics.classification import class_scores, classification_scores


def test_scores_by_hand():
    labels, predicted = np.array(list("aaabb")), np.array(list("aabbc"))
    assert classification_scores(predicted, labels) == pytest.approx(
        {
            "accuracy": 3 / 5,
            "uar": (2 / 3 + 1 / 2) / 2,
            "precision": 3 / 4,
            "f1": (0.8 + 0.5) / 2,
            "weighted_f1": (3 * 0.8 + 2 * 0.5) / 5,
        }
    )


@pytest.mark.parametrize("kind", [int, str, object])
def test_scores_are_scikit_learns_where_classes_are_missing_on_either_side(kind):
    rng = np.random.default_rng(0)
    labels, predicted = rng.integers(0, 5, 40), rng.integers(1, 7, 40)
    options = {"labels": np.unique(labels), "zero_division": 0}
    expected = precision_recall_fscore_support(labels, predicted, **options)
    weighted = f1_score(labels, predicted, average="weighted", **options)
    given = predicted.astype(kind), labels.astype(kind)
    np.testing.assert_allclose(list(class_scores(*given).values()), expected)
    assert classification_scores(*given)["weighted_f1"] == pytest.approx(weighted)
