"""What a user may ask of a run. The flags and `train`'s keywords are these fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyro.conf import Suppress

# Python may give more than a flag can, and `--help` must not wait for Flax.
if TYPE_CHECKING:
    from flax.linen import Module

    CorpusChoice = str | Path
    ModelChoice = str | Module | type[Module]
else:
    CorpusChoice = ModelChoice = str


@dataclass(frozen=True)
class Options:
    """Train many seeds of one model, test them, and report how far they agree."""

    corpus: CorpusChoice = "demo"
    """demo (synthetic), emodb, ravdess, a folder or a manifest."""
    model: ModelChoice | None = None
    """A model's name. By default cenn."""
    features: str | None = None
    """A feature set's name. By default the model's own."""
    seeds: int = 10
    """How many times to train."""
    first_seed: int = 0
    """Seeds are numbered from this."""
    split: str | None = None
    """speaker (the default), speaker-text, random, or a split.csv."""
    folds: int = 1
    """1 is a single hold-out; more test every clip once."""
    split_seed: int = 0
    """Decides the split, and nothing else."""
    test_speakers: int | None = None
    """How many speakers a hold-out tests. By default a fifth."""
    classes: tuple[str, ...] = ()
    """Keep only these classes. neutral+calm merges calm into neutral."""
    speakers: tuple[str, ...] = ()
    """Keep only these speakers."""
    preset: str | None = None
    """cenn-paper or dclstm-paper: that paper's model and protocol. Other flags override it."""
    epochs: int | None = None
    """By default the model's own."""
    compression: float | None = None
    """The share of capsule dimensions to remove after training. By default the model's own."""
    set: tuple[str, ...] = ()
    """Other settings of the architecture or recipe, as in: width=96 adaptive_loss=False."""
    settings: Suppress[Mapping[str, Any]] = field(default_factory=dict, hash=False)
    """The same as Python values, which may be functions or None."""
    keep_every: int | None = None
    """Also keep the weights of every Nth epoch."""
    prepare: bool = True
    """Trim silence and level the loudness of each clip."""
    skip_unreadable: bool = False
    """Leave out clips that cannot be read, and record which."""
    out: Path | None = None
    """The run folder. By default one under runs/, named after the settings."""


def from_keywords(**keywords: Any) -> Options:
    """Options from Python. A keyword that is not a flag is a setting, and keeps its value."""
    flags = {name: keywords.pop(name) for name in keywords.keys() & Options.__annotations__.keys()}
    for name in flags.keys() & {"classes", "speakers", "set"}:
        flags[name] = (flags[name],) if isinstance(flags[name], str) else tuple(flags[name])
    return Options(settings={**flags.pop("settings", {}), **keywords}, **flags)
