"""From a key to a trained model. Write for one seed, and vmap from outside."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from capsjax.metrics.data_terms import Scalar
from capsjax.metrics.diagnostics import Errors
from capsjax.models.model import Variables
from capsjax.models.recipe import Recipe
from capsjax.training import adaptive_loss, compression
from capsjax.training.batches import Batch, model_inputs, shuffled, training_batch
from capsjax.training.objective import Losses, batch_losses, initial_variables
from capsjax.training.optimiser import optimiser
from capsjax.training.state import Fold, History, TrainState, Weights
from capsjax.training.validation import validate


class Stream(IntEnum):
    """Each use of randomness has its own key, so adding one leaves the others as they were."""

    WEIGHTS = 0
    ORDER = 1
    WINDOWS = 2
    DROPOUT = 3


def stream_key(key: PRNGKeyArray, stream: Stream, epoch: Array | int = 0) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.fold_in(key, stream), epoch)


@dataclass(frozen=True)
class Trainer:
    """A module and its recipe, as pure functions that compose with jit, vmap and grad."""

    module: nn.Module
    recipe: Recipe

    def train(
        self,
        key: PRNGKeyArray,
        fold: Fold,
        learning_rate: ArrayLike | None = None,
        weight_decay: ArrayLike | None = None,
    ) -> tuple[TrainState, History]:
        """The whole recipe. Each figure of the history is [epochs]."""

        def epochs(state: TrainState, count: int) -> tuple[TrainState, History]:
            return jax.lax.scan(lambda state, _: self.epoch(key, state, fold), state, length=count)

        state = self.init(key, fold, learning_rate, weight_decay)
        state, history = epochs(state, self.recipe.full_size_epochs)
        if not self.recipe.compression:
            return state, history
        state, later = epochs(self.compress(state, fold), self.recipe.fine_tune_epochs)
        return state, jax.tree.map(jnp.append, history, later)

    def init(
        self,
        key: PRNGKeyArray,
        fold: Fold,
        learning_rate: ArrayLike | None = None,
        weight_decay: ArrayLike | None = None,
    ) -> TrainState:
        """The state before any step. The rates default to the recipe's."""
        recipe = self.recipe
        state = TrainState(
            initial_variables(self.module, stream_key(key, Stream.WEIGHTS), fold, recipe.window),
            fold.transform,
            compressed=False,
            optimiser=(),
            learning_rate=_given_or(learning_rate, recipe.learning_rate),
            weight_decay=_given_or(weight_decay, recipe.weight_decay),
            epoch=jnp.int32(0),
            branch=jnp.int32(adaptive_loss.Branch.PLAIN),
            errors=Errors(*jnp.zeros(3)),
        )
        return self._with_new_optimiser(state, fold)

    def step(
        self, key: PRNGKeyArray, state: TrainState, fold: Fold, batch: Batch | None = None
    ) -> tuple[TrainState, Losses]:
        """One update on a batch, by default one that is drawn from the fold with `key`."""
        recipe, params = self.recipe, state.variables["params"]
        if batch is None:
            chosen = shuffled(stream_key(key, Stream.ORDER), fold.train, recipe.batch_size)[0]
            window_key = stream_key(key, Stream.WINDOWS)
            batch = training_batch(window_key, fold.clips, chosen, state.transform, recipe)

        def loss(params: Any) -> tuple[Scalar, tuple[Losses, Variables]]:
            each, updated = self.module_of(state).apply(
                {**state.variables, "params": params},
                batch,
                True,
                recipe.label_smoothing,
                method=batch_losses,
                rngs={"dropout": key},
                mutable=[name for name in state.variables if name != "params"],
            )
            losses = jax.tree.map(jnp.mean, each)
            total = losses.loss
            if recipe.adaptive_loss and (data := fold.data_terms):
                total += adaptive_loss.penalty(params, state.branch, state.errors, data, recipe)
            return total, (losses, dict(updated))

        gradient, (losses, updated) = jax.grad(loss, has_aux=True)(params)
        updates, moments = optimiser(recipe, state, fold).update(gradient, state.optimiser, params)
        variables = {**updated, "params": optax.apply_updates(params, updates)}
        return state.replace(variables=variables, optimiser=moments), losses

    def epoch(self, key: PRNGKeyArray, state: TrainState, fold: Fold) -> tuple[TrainState, History]:
        """One pass over the training clips, then validation. `key` is the same in every epoch."""
        recipe = self.recipe
        order = shuffled(stream_key(key, Stream.ORDER, state.epoch), fold.train, recipe.batch_size)
        window_keys = jax.random.split(stream_key(key, Stream.WINDOWS, state.epoch), len(order))
        dropout_keys = jax.random.split(stream_key(key, Stream.DROPOUT, state.epoch), len(order))

        def step(state: TrainState, drawn: tuple[Array, Array, Array]) -> tuple[TrainState, Losses]:
            chosen, window_key, dropout_key = drawn
            batch = training_batch(window_key, fold.clips, chosen, state.transform, recipe)
            return self.step(dropout_key, state, fold, batch)

        state, by_step = jax.lax.scan(step, state, (order, window_keys, dropout_keys))
        trained = jax.tree.map(jnp.mean, by_step)
        state, validated = validate(self.module_of(state), recipe, state, fold, trained)
        figures = {"train_loss": trained.loss, "train_accuracy": trained.accuracy, **validated}
        return state.replace(epoch=state.epoch + 1), figures

    def compress(self, state: TrainState, fold: Fold) -> TrainState:
        """Cut out the capsules' least useful dimensions, and begin fine-tuning."""
        variables = compression.compress(self.module, self.recipe, state, fold)
        return self._with_new_optimiser(state.replace(variables=variables, compressed=True), fold)

    def predict(
        self,
        weights: Weights,
        frames: Float[ArrayLike, "batch time features"],
        mask: Bool[ArrayLike, "batch time"],
    ) -> Float[Array, "batch classes"]:
        """Class probabilities, from frames as the feature set gives them."""
        inputs = model_inputs(weights.transform, frames, mask)
        return jax.nn.softmax(self.module_of(weights).apply(weights.variables, *inputs, False))  # type: ignore[arg-type]

    def module_of(self, weights: Weights) -> nn.Module:
        """The module that these weights fit: a smaller one once they are compressed."""
        rate = self.recipe.compression
        return compression.shrunken(self.module, rate) if weights.compressed else self.module

    def _with_new_optimiser(self, state: TrainState, fold: Fold) -> TrainState:
        moments = optimiser(self.recipe, state, fold).init(state.variables["params"])
        return state.replace(optimiser=moments)


def _given_or(rate: ArrayLike | None, default: float) -> Scalar:
    return jnp.asarray(default if rate is None else rate, jnp.float32)
