"""An experiment: every default spelled out, so that a saved run never depends on one."""

import hashlib
import platform
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from capsjax.config.choices import choose_seeds, model_name
from capsjax.config.module_check import check_module, computation_hash
from capsjax.config.options import Options
from capsjax.config.settings import architecture_of
from capsjax.data.dataset import Dataset
from capsjax.data.preparation import Preparation
from capsjax.data.splits import SplitConfig, shared_speakers
from capsjax.errors import CapsjaxError
from capsjax.features.front_end import FrontEnd
from capsjax.models.classical import Classical
from capsjax.models.recipe import Recipe
from capsjax.training.trainer import Trainer
from capsjax.version import __version__

LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "scikit-learn", "av")


@dataclass(frozen=True)
class CorpusFacts:
    """The corpus as the run saw it."""

    name: str
    source: str
    synthetic: bool
    classes: tuple[str, ...]
    chosen_classes: tuple[str, ...]
    """As given to `--classes`, merges included."""
    fingerprint: str
    """A hash of every clip's id, audio, label, speaker and roles."""
    feature_version: int
    feature_revision: str | None
    """Of the pretrained weights that make the features."""
    longest_seconds: float
    sizes: dict[str, tuple[int, ...]]
    """For each role, the number of clips in each fold."""
    test_speakers: int
    test_speakers_trained_on: int
    duplicates: tuple[tuple[str, ...], ...]
    silent: tuple[str, ...]
    skipped: dict[str, str]
    ignored: int
    """Audio files in the folder that its layout leaves out."""


@dataclass(frozen=True)
class Experiment:
    """All that decides a run's results."""

    model: str
    architecture: dict[str, Any]
    recipe: Recipe
    stepwise: bool
    """False for a classical model, which is solved at once."""
    features: str
    preparation: Preparation
    split: SplitConfig
    seeds: tuple[int, ...]
    keep_every: int | None
    data: CorpusFacts
    own_module: str | None
    """A hash of the computation, if the model is the user's own."""
    environment: dict[str, Any]

    @property
    def folds(self) -> int:
        return len(self.data.sizes["test"])

    def identity(self) -> dict[str, Any]:
        """What two runs must share to be the same run, by name."""
        split = {f"split {name}": value for name, value in asdict(self.split).items()}
        if Path(self.split.kind).is_file():
            del split["split kind"]  # the fingerprint covers a split file's content
        names = ("model", "features", "preparation", "seeds", "keep_every")
        return {
            **asdict(self.recipe),
            **self.architecture,
            **{name: getattr(self, name) for name in names},
            **split,
            "clips, labels or roles": self.data.fingerprint,
            "feature version": self.data.feature_version,
            "pretrained weights": self.data.feature_revision,
            "module's computation": self.own_module,
        }


def define(options: Options, dataset: Dataset, front_end: FrontEnd, trainer: Trainer) -> Experiment:
    if options.keep_every is not None and options.keep_every < 1:
        raise CapsjaxError(f"--keep-every must be at least 1, not {options.keep_every}.")
    shape = (trainer, front_end.features, len(dataset.corpus.classes))
    check_module(*shape)
    architecture = architecture_of(trainer.module)
    versions = {"capsjax": __version__, "python": platform.python_version()}
    return Experiment(
        model=model_name(options.model),
        architecture={name: value for name, value in architecture.items() if _is_plain(value)},
        recipe=trainer.recipe,
        stepwise=not isinstance(trainer.module, Classical),
        features=front_end.name,
        preparation=front_end.preparation,
        split=dataset.config,
        seeds=choose_seeds(options),
        keep_every=options.keep_every,
        data=_corpus_facts(options, dataset, front_end),
        own_module=None if isinstance(options.model, str | None) else computation_hash(*shape),
        environment={
            "versions": versions | {name: metadata.version(name) for name in LIBRARIES},
            "device": jax.devices()[0].device_kind,
            "devices": jax.device_count(),
        },
    )


def _is_plain(value: Any) -> bool:
    """Whether JSON can hold it. A user's module may have other fields, such as functions."""
    items = value if isinstance(value, tuple) else [value]
    return all(item is None or type(item) in (bool, int, float, str) for item in items)


def _corpus_facts(options: Options, dataset: Dataset, front_end: FrontEnd) -> CorpusFacts:
    corpus, found, split = dataset.corpus, dataset.survey, dataset.split
    content = [(c.id, found.facts[c.id].digest, c.label, c.speaker) for c in corpus.clips]
    shared, tested = shared_speakers(corpus, split)
    source = Path(options.corpus).expanduser()
    return CorpusFacts(
        name=corpus.name,
        source=str(source.absolute() if source.exists() and not corpus.synthetic else source),
        synthetic=corpus.synthetic,
        classes=corpus.classes,
        chosen_classes=options.classes,
        fingerprint=hashlib.sha256(repr((content, split.roles.tolist())).encode()).hexdigest()[:16],
        feature_version=front_end.features.version,
        feature_revision=front_end.features.revision,
        longest_seconds=max(facts.seconds for facts in found.facts.values()),
        sizes={
            role: tuple((split.roles == role).sum(axis=1).tolist())
            for role in ("train", "validation", "test", "unused")
        },
        test_speakers=tested,
        test_speakers_trained_on=shared,
        duplicates=found.duplicates,
        silent=found.silent,
        skipped=found.unreadable,
        ignored=len(corpus.ignored),
    )
