"""From options to a corpus, a model, a front end, a split and seeds, with every default applied."""

from dataclasses import replace
from pathlib import Path

import flax.linen as nn

from capsjax.config.options import ModelChoice, Options
from capsjax.config.presets import preset_of
from capsjax.config.settings import configured_trainer
from capsjax.data.corpus import Corpus, choose_classes, choose_speakers
from capsjax.data.preparation import Preparation
from capsjax.data.sources import open_corpus
from capsjax.data.splits import SplitConfig
from capsjax.errors import CapsjaxError
from capsjax.features.front_end import FrontEnd
from capsjax.features.table import FEATURES, WHOLE_CLIP, FeatureSet, feature_set
from capsjax.models.model import Model
from capsjax.models.table import named_model
from capsjax.training.trainer import Trainer

MOST_SEEDS = 1000
OWN = "own:"
"""Starts the name of a model that is the user's own module."""


def choose_corpus(options: Options) -> Corpus:
    corpus = open_corpus(options.corpus)
    return choose_classes(choose_speakers(corpus, options.speakers), options.classes)


def choose_model(choice: ModelChoice | None) -> Model:
    """The table's model, or the user's module with the default features and recipe."""
    if choice is None or isinstance(choice, str):
        return named_model(model_name(choice))
    if isinstance(choice, nn.Module):
        return Model(lambda classes: choice)
    if not (isinstance(choice, type) and issubclass(choice, nn.Module)):
        raise CapsjaxError(f"A model is a name or a Flax module, not {choice!r}.")
    if "classes" not in choice.__dataclass_fields__:
        raise CapsjaxError(f"{choice.__name__} needs a field `classes`; or pass an instance of it.")
    return Model(choice)


def model_name(choice: ModelChoice | None) -> str:
    if choice is None or isinstance(choice, str):
        return choice or "cenn"
    return OWN + (choice if isinstance(choice, type) else type(choice)).__name__


def choose_front_end(options: Options) -> FrontEnd:
    model = choose_model(options.model)
    name = str(options.features or model.features)
    features = feature_set(name)
    if model.needs_prosody and not features.tracks:
        if features.hop == WHOLE_CLIP:
            raise CapsjaxError(f"This model follows pitch over time, and {name} has no time axis.")
        name += "+prosody"
    elif name not in FEATURES:
        name = str(Path(name).expanduser().absolute())
    return FrontEnd(name, feature_set(name), Preparation(options.prepare))


def choose_trainer(options: Options, features: FeatureSet, classes: int) -> Trainer:
    trainer = configured_trainer(choose_model(options.model), classes, options)
    if features.hop == WHOLE_CLIP:
        return replace(trainer, recipe=replace(trainer.recipe, window=1))
    return trainer


def choose_split(options: Options, corpus: Corpus) -> SplitConfig:
    preset, kind = preset_of(options), str(options.split or "speaker")
    test_speakers = options.test_speakers
    if options.preset and kind == "speaker-text":
        sentences = {clip.sentence for clip in corpus.clips}
        if len(sentences) < preset.fewest_sentences or options.folds != 1:
            kind = "speaker"
        if options.folds == 1:
            test_speakers = test_speakers or preset.test_speakers.get(len(corpus.speakers))
    return SplitConfig(kind, options.folds, options.split_seed, test_speakers)


def choose_seeds(options: Options) -> tuple[int, ...]:
    if not 1 <= options.seeds <= MOST_SEEDS:
        raise CapsjaxError(f"--seeds must be from 1 to {MOST_SEEDS}, not {options.seeds}.")
    if not 0 <= options.first_seed < 2**31:
        raise CapsjaxError(f"--first-seed must be from 0 to 2³¹ − 1, not {options.first_seed}.")
    return tuple(range(options.first_seed, options.first_seed + options.seeds))
