"""Seeds that a finished run nearby has already trained."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np

from capsjax.config.experiment import Experiment
from capsjax.errors import CapsjaxError
from capsjax.runs.checkpoints import saved_epochs
from capsjax.runs.config_file import read_config
from capsjax.runs.folder import RUNS, is_finished
from capsjax.runs.results import read_costs
from capsjax.runs.tables import read_history
from capsjax.runs.weights import load_weights
from capsjax.training.state import History, Weights


@dataclass(frozen=True)
class Lender:
    """A finished run that differs from the wanted one only in its seeds."""

    folder: Path
    experiment: Experiment
    wanted: tuple[int, ...]

    @property
    def lent(self) -> list[int]:
        return [seed for seed in self.wanted if seed in self.experiment.seeds]

    @property
    def lacking(self) -> list[int]:
        return [seed for seed in self.wanted if seed not in self.experiment.seeds]

    @property
    def seconds(self) -> float:
        """What the lent seeds took to train."""
        share = len(self.lent) / len(self.experiment.seeds)
        return share * read_costs(self.folder)["train_seconds"]

    def with_weights(self, epoch: int, new: Weights) -> Weights:
        old = load_weights(self.folder, self.experiment, epoch)
        return self._joined(old, Weights(new.variables, new.transform, new.compressed))

    def with_history(self, epoch: int, new: History) -> History:
        return self._joined({name: self._history[name][..., :epoch] for name in new}, new)

    @cached_property
    def _history(self) -> History:
        return read_history(self.folder, self.experiment)

    def _joined(self, old: Any, new: Any) -> Any:
        order = [[*self.experiment.seeds, *self.lacking].index(seed) for seed in self.wanted]
        return jax.tree.map(lambda a, b: np.hstack([a.astype(b.dtype), b])[:, order], old, new)


def find_lender(folder: Path, experiment: Experiment) -> Lender | None:
    """Beside the folder or under runs/, the intact run that has most of the seeds, but not all."""
    lenders = []
    for other in sorted({*folder.parent.glob("*/"), *RUNS.glob("*/")}):
        with suppress(CapsjaxError, OSError):
            if experiment.stepwise and is_finished(other):
                lender = Lender(other, read_config(other), experiment.seeds)
                as_if = replace(lender.experiment, seeds=experiment.seeds)
                if lender.lent and lender.lacking and not as_if.differences(experiment):
                    _check(lender)
                    lenders.append(lender)
    return max(lenders, key=lambda lender: len(lender.lent), default=None)


def _check(lender: Lender) -> None:
    folder, experiment = lender.folder, lender.experiment
    if not set(experiment.kept_epochs) <= set(saved_epochs(folder, "epoch")):
        raise CapsjaxError(f"{folder} lacks a checkpoint.")
    for epoch in experiment.kept_epochs:
        load_weights(folder, experiment, epoch)
    read_history(folder, experiment)
    read_costs(folder)
