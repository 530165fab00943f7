"""An experiment: every default spelled out, so that a saved run never depends on one."""

import platform
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from capsjax.audio.preparation import Preparation
from capsjax.config.choices import choose_seeds, model_name
from capsjax.config.computation import Computation, computation_of
from capsjax.config.corpus_facts import CorpusFacts, corpus_facts
from capsjax.config.module_check import check_module
from capsjax.config.options import Options
from capsjax.config.settings import architecture_of
from capsjax.data.dataset import Dataset
from capsjax.data.splits import SplitConfig
from capsjax.errors import CapsjaxError
from capsjax.features.front_end import FrontEnd
from capsjax.models.classical import Classical
from capsjax.models.recipe import Recipe
from capsjax.training.trainer import Trainer
from capsjax.version import __version__

TRACERS = ("jax", "jaxlib", "flax", "optax")
LIBRARIES = (*TRACERS, "orbax-checkpoint", "numpy", "scikit-learn", "av")


@dataclass(frozen=True)
class Origin:
    """The earlier run whose weights an experiment starts from."""

    name: str
    corpus: str
    weights: str
    """A hash of them."""
    clips: int
    """How many it was trained on."""
    held_back: int
    """Test clips that are unused, because it trained on them."""
    test_speakers_heard: int


@dataclass(frozen=True)
class Experiment:
    """All that decides a run's results."""

    model: str
    architecture: dict[str, Any]
    """The module's fields, but for those that JSON cannot hold, such as functions."""
    recipe: Recipe
    stepwise: bool
    """False for a classical model, which is solved at once."""
    features: str
    preparation: Preparation
    split: SplitConfig
    seeds: tuple[int, ...]
    keep_every: int | None
    origin: Origin | None
    data: CorpusFacts
    computation: Computation | None
    """None in a run of format 1."""
    environment: dict[str, Any]

    @property
    def folds(self) -> int:
        return len(self.data.sizes["test"])

    @property
    def kept_epochs(self) -> list[int]:
        """The last, the last before compression, and any that were asked for."""
        recipe, every = self.recipe, self.keep_every
        asked = range(0, recipe.epochs, every) if every else ()
        return sorted({*asked, recipe.full_size_epochs, recipe.epochs})

    @property
    def revision(self) -> str:
        return self.computation.program if self.computation else ""

    def settings(self) -> dict[str, Any]:
        """By name, all but the code that two runs must share to be the same run."""
        split = {f"split {name}": value for name, value in asdict(self.split).items()}
        if Path(self.split.kind).exists():
            split["split kind"] = "a file"  # whose content the fingerprint covers
        names = ("model", "features", "preparation", "seeds", "keep_every")
        return {
            **asdict(self.recipe),
            **self.architecture,
            **{name: getattr(self, name) for name in names},
            **split,
            "weights to start from": self.origin and self.origin.weights,
            "clips, labels or roles": self.data.fingerprint,
            "feature version": self.data.feature_version,
            "pretrained weights": self.data.feature_revision,
        }

    def differences(self, wanted: "Experiment") -> list[str]:
        """Why this saved experiment cannot stand for the wanted one. Empty if it can."""
        if not (self.computation and wanted.computation):
            return ["it is of format 1, whose audio was prepared in another way"]
        old, new = self.settings(), wanted.settings()
        names = ["model"] if old["model"] != new["model"] else [name for name in new if name in old]
        changes = [f"{n}: {old[n]}, now {new[n]}" for n in names if old[n] != new[n]]
        same_platform = self._platform == wanted._platform
        return changes or self.computation.differences(wanted.computation, same_platform)

    @property
    def _platform(self) -> list[str]:
        return [self.environment["device"], *map(self.environment["versions"].get, TRACERS)]


def define(
    options: Options,
    dataset: Dataset,
    front_end: FrontEnd,
    trainer: Trainer,
    origin: Origin | None,
) -> Experiment:
    seeds, classes = choose_seeds(options), len(dataset.corpus.classes)
    name = model_name(options.model)
    stepwise = not isinstance(trainer.module, Classical)
    if options.keep_every is not None and options.keep_every < 1:
        raise CapsjaxError(f"--keep-every must be at least 1, not {options.keep_every}.")
    if options.keep_every and not stepwise:
        raise CapsjaxError(f"--keep-every would have no effect: {name} takes no steps.")
    check_module(trainer, front_end.features, classes, len(seeds) * dataset.split.folds)
    architecture = architecture_of(trainer.module)
    versions = {"capsjax": __version__, "python": platform.python_version()}
    return Experiment(
        model=name,
        architecture={field: value for field, value in architecture.items() if _is_plain(value)},
        recipe=trainer.recipe,
        stepwise=stepwise,
        features=front_end.name,
        preparation=front_end.preparation,
        split=dataset.config,
        seeds=seeds,
        keep_every=options.keep_every,
        origin=origin,
        data=corpus_facts(options, dataset, front_end.features),
        computation=computation_of(trainer, front_end, classes),
        environment={
            "versions": versions | {library: metadata.version(library) for library in LIBRARIES},
            "device": jax.local_devices()[0].device_kind,
            "devices": jax.device_count(),
        },
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
