"""Saving a run while it trains, and picking it up again."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np

from capsjax.config.experiment import Experiment
from capsjax.console import note
from capsjax.data.tables import write_table
from capsjax.errors import CapsjaxError
from capsjax.parallel import hosts
from capsjax.parallel.fitting import Snapshot
from capsjax.runs import checkpoints
from capsjax.runs.reuse import Lender
from capsjax.runs.tables import history_rows
from capsjax.runs.weights import save_weights
from capsjax.training.state import History, TrainState

SECONDS_BETWEEN_SAVES = 20.0

OnEpoch = Callable[[int, History], object]
"""Is given an epoch, counted from 1, and its figures, each [folds, seeds]."""


@dataclass
class Recorder:
    folder: Path
    experiment: Experiment
    lender: Lender | None
    on_epoch: OnEpoch | None
    reported: int = 0
    started: float = field(default_factory=time.monotonic)
    last_save: float = field(default_factory=time.monotonic)

    @property
    def seeds(self) -> list[int]:
        """Those that must be trained."""
        return self.lender.lacking if self.lender else list(self.experiment.seeds)

    @property
    def seconds(self) -> float:
        """Spent on training, over all attempts and by the lender."""
        return time.monotonic() - self.started + (self.lender.seconds if self.lender else 0)

    def save(self, snapshot: Snapshot) -> None:
        epoch, weights, history = snapshot
        if epoch in self.experiment.kept_epochs:
            kept = self.lender.with_weights(epoch, weights) if self.lender else weights
            save_weights(self.folder, epoch, kept)
        history = self.lender.with_history(epoch, history) if self.lender else history
        if epoch == self.experiment.recipe.epochs:
            write_table(self.folder / "history.csv", *history_rows(self.experiment.seeds, history))
        if epoch and time.monotonic() > self.last_save + SECONDS_BETWEEN_SAVES:
            self._save_resume_point(snapshot)
        while self.on_epoch and self.reported < epoch:
            figures = {name: values[..., self.reported] for name, values in history.items()}
            self.reported += 1
            self.on_epoch(self.reported, figures)

    def resume(self, first_state: Callable[[], TrainState]) -> Snapshot | None:
        """The latest snapshot that is intact. The first state gives the names of its arrays."""
        latest = None
        for epoch in reversed(checkpoints.saved_epochs(self.folder, "resume")):
            try:
                latest = self._load(epoch, first_state())
            except CapsjaxError as error:
                note(f"{error} Going back to an earlier epoch.")
                continue
            note(f"Resuming {self.folder} after epoch {epoch}.")
            break
        hosts.require_same("the epoch to resume from", latest and latest.epoch)
        return latest

    def _save_resume_point(self, snapshot: Snapshot) -> None:
        tree = {
            "state": {_name(key): leaf for key, leaf in jax.tree.leaves_with_path(snapshot.state)},
            "history": snapshot.history,
            "seeds": np.array(self.seeds),
            "seconds": np.array([time.monotonic() - self.started]),
        }
        checkpoints.save(checkpoints.path_of(self.folder, "resume", snapshot.epoch), tree)
        discard_resume_points(self.folder, keep=2)
        self.last_save = time.monotonic()

    def _load(self, epoch: int, first: TrainState) -> Snapshot:
        tree = checkpoints.load(path := checkpoints.path_of(self.folder, "resume", epoch))
        like = first.replace(compressed=epoch > self.experiment.recipe.full_size_epochs)
        names = {_name(key) for key, _ in jax.tree.leaves_with_path(like)}
        if tree["state"].keys() != names or tree["seeds"].tolist() != self.seeds:
            raise CapsjaxError(f"The checkpoint {path} holds other arrays or seeds than these.")
        self.started -= float(tree["seconds"][0])
        state = jax.tree.map_with_path(lambda key, _: tree["state"][_name(key)], like)
        return Snapshot(epoch, state, tree["history"])


def discard_resume_points(folder: Path, keep: int = 0) -> None:
    for epoch in checkpoints.saved_epochs(folder, "resume")[::-1][keep:]:
        shutil.rmtree(checkpoints.path_of(folder, "resume", epoch))


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=":")
