"""The checkpoints `epoch-N`: `variables`, [folds, seeds, ...], and `transforms`, [folds, ...]."""

from pathlib import Path

import jax

from capsjax.config.experiment import Experiment
from capsjax.errors import CapsjaxError
from capsjax.features.transform import Transform
from capsjax.inference.ensemble import Ensemble
from capsjax.runs import checkpoints
from capsjax.training.state import Weights
from capsjax.training.trainer import Trainer


def save_weights(folder: Path, epoch: int, weights: Weights) -> None:
    arrays = weights.transform._asdict().items()
    fitted = {name: array[:, 0] for name, array in arrays if array is not None}
    tree = {"variables": weights.variables, "transforms": fitted}
    checkpoints.save(checkpoints.path_of(folder, "epoch", epoch), tree)


def load_weights(folder: Path, experiment: Experiment, epoch: int | None = None) -> Weights:
    """After that epoch; by default the last."""
    if epoch is None:
        epoch = experiment.recipe.epochs
    elif epoch not in (kept := checkpoints.saved_epochs(folder, "epoch")):
        raise CapsjaxError(f"{folder} keeps epochs {kept}, not {epoch}. See --keep-every.")
    tree = checkpoints.load(checkpoints.path_of(folder, "epoch", epoch))
    fitted = jax.tree.map(lambda x: x[:, None].repeat(len(experiment.seeds), 1), tree["transforms"])
    transform = Transform(*map(fitted.get, Transform._fields))
    return Weights(tree["variables"], transform, epoch > experiment.recipe.full_size_epochs)


def load_ensemble(
    folder: Path, experiment: Experiment, trainer: Trainer, epoch: int | None = None
) -> Ensemble:
    weights = load_weights(folder, experiment, epoch)
    return Ensemble(trainer, weights, experiment.data.classes, experiment.seeds)
