"""Saving a run while it trains, and picking it up again."""

import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np

from capsjax.config.experiment import Experiment
from capsjax.console import note
from capsjax.errors import CapsjaxError
from capsjax.parallel import hosts
from capsjax.parallel.fitting import Snapshot
from capsjax.runs import checkpoints
from capsjax.runs.tables import write_history
from capsjax.runs.weights import save_weights

SECONDS_BETWEEN_SAVES = 20.0


@dataclass
class Recorder:
    folder: Path
    experiment: Experiment
    started: float = field(default_factory=time.monotonic)
    last_save: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        """Spent on training, over all attempts."""
        return time.monotonic() - self.started

    def save(self, snapshot: Snapshot) -> None:
        epoch, recipe, every = snapshot.epoch, self.experiment.recipe, self.experiment.keep_every
        if (every and not epoch % every) or epoch in (recipe.full_size_epochs, recipe.epochs):
            save_weights(self.folder, epoch, snapshot.state)
        if epoch == recipe.epochs:
            write_history(self.folder, self.experiment.seeds, snapshot.history)
        if epoch and time.monotonic() > self.last_save + SECONDS_BETWEEN_SAVES:
            state = {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(snapshot.state)}
            tree = {
                "state": state,
                "history": snapshot.history,
                "seconds": np.array([self.seconds]),
            }
            checkpoints.save(checkpoints.path_of(self.folder, "resume", epoch), tree)
            discard_resume_points(self.folder, keep=2)
            self.last_save = time.monotonic()

    def resume(self, start: Snapshot) -> Snapshot:
        """The latest snapshot that is intact, or else `start`."""
        for epoch in reversed(checkpoints.saved_epochs(self.folder, "resume")):
            try:
                start = self._load(epoch, start)
            except CapsjaxError as error:
                note(f"{error} Going back to an earlier epoch.")
                continue
            note(f"Resuming {self.folder} after epoch {epoch}.")
            break
        hosts.require_same("the epoch to resume from", start.epoch)
        return start

    def _load(self, epoch: int, start: Snapshot) -> Snapshot:
        tree = checkpoints.load(path := checkpoints.path_of(self.folder, "resume", epoch))
        like = start.state.replace(compressed=epoch > self.experiment.recipe.full_size_epochs)
        if tree["state"].keys() != {_name(key) for key, _ in jax.tree.leaves_with_path(like)}:
            raise CapsjaxError(f"The checkpoint {path} holds other arrays than this model has.")
        self.started -= float(tree["seconds"][0])
        state = jax.tree.map_with_path(lambda key, _: tree["state"][_name(key)], like)
        return Snapshot(epoch, state, tree["history"])


def discard_resume_points(folder: Path, keep: int = 0) -> None:
    for epoch in checkpoints.saved_epochs(folder, "resume")[::-1][keep:]:
        shutil.rmtree(checkpoints.path_of(folder, "resume", epoch))


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=":")
