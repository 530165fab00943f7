"""Classifiers that scikit-learn fits and JAX runs, so that a saved run holds only arrays."""

import warnings
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from capsjax.errors import CapsjaxError
from capsjax.models.model import Model, Variables
from capsjax.models.recipe import Recipe
from capsjax.nn.masking import Mask, Steps, mean_and_deviation

IMPOSSIBLE = -1e30
"""The logit of a class that no training clip had."""

Vectors = Float[Array, "batch size"]
SeenLogits = Float[Array, "batch seen"]


class Classical(nn.Module):
    """Classifies the standardised means and deviations of a clip's features.

    A subclass knows only the classes seen in training. Zeros appended to its arrays are neutral.
    """

    deterministic: ClassVar[bool] = True
    """Whether every seed gives the same model."""

    classes: int

    @nn.compact
    def __call__(self, frames: Steps, mask: Mask, train: bool) -> Float[Array, "batch classes"]:
        x = mean_and_deviation(frames, mask)
        x = (x - self.fitted("mean", x.shape[-1])) / self.fitted("deviation", x.shape[-1])
        seen = self.fitted("seen", self.classes, self.classes)
        with jax.default_matmul_precision("highest"):
            return jnp.where(seen.any(axis=0), self.scores(x) @ seen, IMPOSSIBLE)

    def fitted(self, name: str, *shape: int) -> Array:
        """An exported array, whose size the data decides. `shape` serves only `init`."""
        return self.variable("params", name, jnp.ones, shape).value

    def scores(self, x: Vectors) -> SeenLogits:
        """Logits of the seen classes."""
        raise NotImplementedError

    def estimator(self, seed: int) -> Any:
        """The scikit-learn classifier with this module's settings."""
        raise NotImplementedError

    def export(self, estimator: Any, x: NDArray, labels: NDArray) -> dict[str, NDArray]:
        """The arrays that `scores` reads, once the estimator is fitted to `x` and `labels`."""
        raise NotImplementedError


def solve(
    module: Classical, vectors: NDArray, labels: NDArray, seed: int, weights: NDArray | None = None
) -> Variables:
    """The module's variables, from clips' means and deviations, their labels and any weights."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils.validation import has_fit_parameter

    failure = f"{type(module).__name__} cannot be fitted to {len(labels)} training clips"
    scaler = StandardScaler()
    x = scaler.fit_transform(vectors.astype(float))
    try:
        # The limit on iterations is one of the settings, so reaching it is no surprise.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator = module.estimator(seed)
            weighted = weights is not None and has_fit_parameter(estimator, "sample_weight")
            estimator.fit(x, labels, **({"sample_weight": weights} if weighted else {}))
    except ValueError as error:
        raise CapsjaxError(f"{failure}: {error}") from None
    with np.errstate(all="ignore"):
        arrays = {
            "mean": scaler.mean_,
            "deviation": scaler.scale_,
            "seen": np.eye(module.classes)[estimator.classes_],
            **module.export(estimator, x, labels),
        }
        if weights is not None and not weighted:  # nearest neighbours weigh their votes instead
            arrays["votes"] = arrays["votes"] * weights[:, None]
        params = {name: np.asarray(array, np.float32) for name, array in arrays.items()}
    if not all(np.isfinite(array).all() for array in params.values()):
        raise CapsjaxError(f"{failure}: these settings give values that are not finite.")
    return {"params": params}


def classical_model(architecture: type[Classical]) -> Model:
    return Model(architecture, "mfcc-dd", Recipe(epochs=1))


def squared_distances(x: Vectors, rows: Float[Array, "rows size"]) -> Float[Array, "batch rows"]:
    return jnp.sum(jnp.square(x[:, None] - rows[None]), axis=-1)
