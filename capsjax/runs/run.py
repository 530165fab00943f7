"""A finished run, as Python sees it."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capsjax.config.choices import OWN, choose_model
from capsjax.config.experiment import Experiment
from capsjax.config.options import ModelChoice
from capsjax.data.tables import read_table
from capsjax.errors import CapsjaxError
from capsjax.evaluation.predictions import Predictions
from capsjax.evaluation.rescoring import evaluate
from capsjax.features.front_end import FrontEnd
from capsjax.features.table import feature_set
from capsjax.files import read_json
from capsjax.inference.ensemble import Ensemble
from capsjax.inference.predict import Recording, Verdicts, as_recordings, predict
from capsjax.inference.trace import Trace, trace
from capsjax.runs.checkpoints import saved_epochs
from capsjax.runs.config_file import read_config
from capsjax.runs.folder import is_finished
from capsjax.runs.tables import read_known_clips, read_predictions
from capsjax.runs.weights import load_ensemble
from capsjax.training.trainer import Trainer

if TYPE_CHECKING:
    from pandas import DataFrame

_TEXT_COLUMNS = {"id", "speaker", "label", "role", "predicted"}


@dataclass(frozen=True)
class Run:
    """Everything is read from the folder when first asked for."""

    folder: Path
    config: Experiment
    trainer: Trainer
    front_end: FrontEnd

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / "metrics.json")

    @cached_property
    def costs(self) -> dict[str, Any]:
        return read_json(self.folder / "costs.json")

    @cached_property
    def predictions(self) -> "DataFrame":
        return self._table("predictions.csv", "id")

    @cached_property
    def history(self) -> "DataFrame":
        return self._table("history.csv", "epoch")

    @cached_property
    def split(self) -> "DataFrame":
        return self._table("split.csv", "id")

    @cached_property
    def answers(self) -> Predictions:
        return read_predictions(self.folder, self.config.seeds, self.config.data.classes)

    @cached_property
    def ensemble(self) -> Ensemble:
        """The module, with its weights stacked [folds, seeds, ...]."""
        ensemble = load_ensemble(self.folder, self.config, self.trainer)
        return replace(ensemble, temperatures=self.metrics["calibration"]["temperatures"])

    def predict(
        self,
        recordings: Recording | Iterable[Recording],
        *,
        sample_rate: int | None = None,
        fold: int | None = None,
        seed: int | None = None,
        uncalibrated: bool = False,
    ) -> "DataFrame":
        """A row for each file, array or segment: the mean of all models, or of a fold or seed.

        Folders and manifests stand for their files. Arrays need `sample_rate`. An unreadable file
        is named in a warning and has no row.
        """
        import pandas as pd

        result = self.verdicts(as_recordings(recordings), sample_rate, fold, seed, uncalibrated)
        for line in (*result.unreadable, *result.notes):
            warnings.warn(line, stacklevel=2)
        return pd.DataFrame(result.rows, columns=result.header)

    def verdicts(
        self,
        recordings: list[Recording],
        sample_rate: int | None,
        fold: int | None,
        seed: int | None,
        uncalibrated: bool,
    ) -> Verdicts:
        ensemble = replace(self.ensemble, temperatures=None) if uncalibrated else self.ensemble
        whole = self.config.data.longest_seconds
        return predict(ensemble, self.front_end, whole, recordings, sample_rate, fold, seed)

    @property
    def kept_epochs(self) -> list[int]:
        """The epochs that have a checkpoint. Epoch 0 is the models before any training."""
        return saved_epochs(self.folder, "epoch")

    def trace(
        self,
        recording: Recording,
        sample_rate: int | None = None,
        fold: int = 0,
        epoch: int | None = None,
        layer: str | None = None,
    ) -> Trace:
        """The routing and attention of one fold's seeds on a file, or an array and its rate.

        `epoch` is one of `kept_epochs`, by default the last. `layer` chooses among several
        routing layers.
        """
        if epoch is None:
            ensemble, epoch = self.ensemble, self.config.recipe.epochs
        else:
            ensemble = load_ensemble(self.folder, self.config, self.trainer, epoch)
        return trace(
            ensemble,
            self.front_end,
            epoch,
            self.config.data.synthetic,
            recording,
            sample_rate,
            fold,
            layer,
        )

    def evaluate(
        self, corpus: str | Path | None = None, *, skip_unreadable: bool = False
    ) -> dict[str, Any]:
        """Score the saved test clips again, or another corpus. Shaped like `metrics`."""
        known = read_known_clips(self.folder)
        scores = evaluate(
            self.config, self.ensemble, self.front_end, known, corpus, skip_unreadable
        )
        return {name: self.metrics[name] for name in ("model", "split", "deterministic")} | scores

    def _table(self, name: str, required: str) -> "DataFrame":
        import pandas as pd

        table = pd.DataFrame(read_table(self.folder / name, [required]))
        numeric = [column for column in table if column not in _TEXT_COLUMNS]
        return table.assign(**{c: pd.to_numeric(table[c], errors="coerce") for c in numeric})


def load(folder: str | Path, model: ModelChoice | None = None) -> Run:
    """Open a finished run. One that used your own module needs that module as `model`."""
    folder = Path(folder).expanduser()
    config = read_config(folder)
    if not is_finished(folder):
        raise CapsjaxError(f"{folder} is unfinished. Repeat the command that began it to resume.")
    if model is None and config.model.startswith(OWN):
        raise CapsjaxError(
            f"This run used its author's own module. Open it in Python with "
            f"capsjax.load(run, model={config.model.removeprefix(OWN)})."
        )
    module = choose_model(model or config.model).architecture(classes=len(config.data.classes))
    features, data = feature_set(config.features), config.data
    if (features.version, features.revision) != (data.feature_version, data.feature_revision):
        raise CapsjaxError(f"{folder} needs another version of the features {config.features}.")
    trainer = Trainer(module.clone(**config.architecture), config.recipe)
    front_end = FrontEnd(config.features, features, config.preparation)
    return Run(folder.absolute(), config, trainer, front_end)
