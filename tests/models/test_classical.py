from functools import partial

import jax
import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import capsjax
from capsjax.errors import CapsjaxError
from capsjax.models.classical import solve
from capsjax.models.table import MODELS

CLASSES, SEED = 5, 3
PAPER = {
    "svm": SVC(C=1, gamma=0.001, break_ties=True),
    "mlp": MLPClassifier((100,), alpha=1, tol=0.001, early_stopping=True, random_state=SEED),
    "knn": KNeighborsClassifier(10),
    "rbf": SVC(C=1000, gamma="auto", break_ties=True),
    "nb": GaussianNB(),
}


def clips(count, seen, seed):
    """Frames, their means and deviations, and labels. The classes overlap."""
    rng = np.random.default_rng(seed)
    labels = np.resize(seen, count)
    centres = np.random.default_rng(0).normal(size=(CLASSES, 1, 13))
    frames = (0.3 * centres[labels] + rng.normal(size=(count, 7, 13))) * np.arange(1, 14) + 2
    return frames.astype(np.float32), np.hstack([frames.mean(1), frames.std(1)]), labels


def fitted(name, seen=range(CLASSES), count=90, seed=SEED, **settings):
    module = MODELS[name].architecture(classes=CLASSES, **settings)
    return module, solve(module, *clips(count, seen, seed=1)[1:], seed)


def logits(module, variables, frames):
    forward = jax.jit(partial(module.apply, train=False))
    return np.asarray(forward(variables, frames, np.ones(frames.shape[:2], bool)))


def assert_equals_scikit_learn(module, variables, estimator, seen):
    reference = make_pipeline(StandardScaler(), estimator).fit(*clips(90, seen, seed=1)[1:])
    frames, vectors, _ = clips(101, range(CLASSES), seed=2)
    ours = logits(module, variables, frames)
    assert np.isfinite(ours).all()
    assert len(set(ours.argmax(1))) > 1
    np.testing.assert_array_equal(ours.argmax(1), reference.predict(vectors))
    if hasattr(reference, "predict_proba"):
        expected = reference.predict_proba(vectors) @ np.eye(CLASSES)[seen]
        np.testing.assert_allclose(jax.nn.softmax(ours), expected, atol=1e-4)
    elif len(seen) > 2:
        np.testing.assert_allclose(ours[:, seen], reference.decision_function(vectors), atol=1e-4)


@pytest.mark.parametrize("seen", [[0, 1, 2, 3, 4], [0, 2, 3], [1, 4]], ids=str)
@pytest.mark.parametrize("name", PAPER)
def test_equals_scikit_learn_with_the_papers_settings(name, seen):
    assert_equals_scikit_learn(*fitted(name, seen), PAPER[name], seen)


@pytest.mark.parametrize(
    ("name", "settings", "estimator"),
    [
        ("svm", {"C": 5.0, "gamma": 0.1}, SVC(C=5, gamma=0.1, break_ties=True)),
        ("knn", {"neighbours": 3}, KNeighborsClassifier(3)),
        ("nb", {"var_smoothing": 0.5}, GaussianNB(var_smoothing=0.5)),
    ],
)
def test_fields_change_the_settings(name, settings, estimator):
    assert_equals_scikit_learn(*fitted(name, **settings), estimator, list(range(CLASSES)))


@pytest.mark.parametrize("name", PAPER)
def test_zeros_appended_to_match_a_larger_fold_change_nothing(name):
    module, small = fitted(name, seen=[1, 4], count=30)
    padded = jax.tree.map(
        lambda a, b: np.pad(a, [(0, more) for more in np.subtract(b.shape, a.shape)]),
        small,
        fitted(name)[1],
    )
    frames = clips(101, range(CLASSES), seed=2)[0]
    np.testing.assert_allclose(
        logits(module, padded, frames), logits(module, small, frames), atol=1e-4
    )


@pytest.mark.parametrize("name", PAPER)
def test_marked_deterministic_exactly_when_the_seed_is_unused(name):
    same = jax.tree.map(np.array_equal, fitted(name, seed=0)[1], fitted(name, seed=1)[1])
    assert jax.tree.all(same) == MODELS[name].architecture.deterministic


def test_all_clips_vote_when_there_are_too_few_neighbours():
    ours = logits(*fitted("knn", seen=[0, 0, 3], count=3), clips(1, [0], seed=2)[0])
    np.testing.assert_allclose(jax.nn.softmax(ours), [[2 / 3, 0, 0, 1 / 3, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("svm", {"C": 0.0}), ("rbf", {"seen": [2]}), ("nb", {"var_smoothing": 0.0, "count": 5})],
)
def test_what_cannot_be_fitted_is_a_message(name, settings):
    with pytest.raises(CapsjaxError, match="cannot be fitted"):
        fitted(name, **settings)


def test_each_fold_is_fitted_to_its_own_training_clips(tiny_corpus, tmp_path):
    capsjax.train(tiny_corpus, model="knn", seeds=2, folds=3, neighbours=1, out=tmp_path)
    history = np.genfromtxt(
        tmp_path / "history.csv", delimiter=",", names=True, encoding="utf-8-sig"
    )
    np.testing.assert_array_equal(history["train_accuracy"], np.ones(6))


@pytest.mark.parametrize("seen", [(1, 3), range(CLASSES)])
def test_the_probe_answers_as_ridge_regression_does(seen):
    module, variables = fitted("probe", seen)
    reference = make_pipeline(StandardScaler(), RidgeClassifierCV(module.alphas))
    reference.fit(*clips(90, seen, seed=1)[1:])
    frames, vectors, _ = clips(40, seen, seed=2)
    assert (logits(module, variables, frames).argmax(1) == reference.predict(vectors)).all()


@pytest.mark.parametrize("name", ["svm", "mlp", "knn", "nb", "probe"])
def test_weights_raise_the_recall_of_a_rare_class(name):
    module, (_, vectors, labels) = MODELS[name].architecture(CLASSES), clips(300, [0] * 9 + [1], 1)
    rare, _, _ = clips(200, [1], seed=2)
    plain, weighted = (
        logits(module, solve(module, vectors, labels, SEED, weights), rare)[:, :2].argmax(1).mean()
        for weights in (None, np.where(labels, 5, 5 / 9))
    )
    assert weighted > plain
