"""The end of an epoch: the CENN paper's diagnostics on the validation clips, and their verdict."""

import flax.linen as nn

from capsjax.metrics.diagnostics import Errors
from capsjax.models.recipe import Recipe
from capsjax.training.adaptive_loss import choose_branch, diagnose_weights
from capsjax.training.objective import Losses, part_losses
from capsjax.training.state import Fold, History, TrainState


def validate(
    module: nn.Module, recipe: Recipe, state: TrainState, fold: Fold, trained: Losses
) -> tuple[TrainState, History]:
    data = fold.data_terms
    if fold.validation is None or data is None:
        return state, {}
    held = part_losses(module, recipe, state, fold.clips, fold.validation)
    errors = Errors(trained.error, held.error, held.accuracy)
    diagnostics = diagnose_weights(state.variables["params"], errors, data, recipe)
    figures = {
        "validation_loss": held.loss,
        "validation_accuracy": held.accuracy,
        **diagnostics._asdict(),
        "data_complexity": data.complexity,
        "class_imbalance": data.imbalance,
        "simpson_diversity": data.diversity,
        "wasserstein": data.shift,
    }
    if not recipe.adaptive_loss:
        return state, figures
    branch = choose_branch(diagnostics.overfitting, data, recipe.overfitting_threshold)
    return state.replace(branch=branch, errors=errors), {**figures, "loss_branch": state.branch}
