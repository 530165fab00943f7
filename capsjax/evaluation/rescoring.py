"""Score saved models again: on their own test clips, or on audio that they never trained on."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from capsjax.config.experiment import Experiment
from capsjax.data.corpus import Clip, Corpus, listed
from capsjax.data.sources import open_corpus
from capsjax.data.survey import ClipFacts, Survey, readable, survey
from capsjax.errors import CapsjaxError
from capsjax.evaluation.predictions import EVERY_FOLD, predict_clips
from capsjax.evaluation.scoring import score
from capsjax.features.front_end import FrontEnd
from capsjax.features.store import load_features
from capsjax.inference.ensemble import Ensemble

SAME_LENGTH_SECONDS = 0.15


@dataclass(frozen=True)
class KnownClip:
    """A clip of the run's own corpus."""

    id: str
    digest: str
    seconds: float
    label: str
    test_fold: int | None
    trained_on: bool


def evaluate(
    config: Experiment,
    ensemble: Ensemble,
    front_end: FrontEnd,
    known: list[KnownClip],
    source: str | Path | None,
    skip_unreadable: bool = False,
) -> dict[str, Any]:
    """Figures in the shape of metrics.json, with counts of what was left out."""
    corpus = _open(source, config)
    other_classes = [clip for clip in corpus.clips if clip.label not in config.data.classes]
    shared = tuple(clip for clip in corpus.clips if clip.label in config.data.classes)
    if not shared:
        raise CapsjaxError(
            f"{corpus.name} has {listed(corpus.classes)}, and shares no class with this run, "
            f"which has {listed(config.data.classes)}."
        )
    found = survey(replace(corpus, clips=shared))
    tested = [clip for clip in known if clip.test_fold is not None]
    digests = {clip_id: facts.digest for clip_id, facts in found.facts.items()}
    changed = [clip.id for clip in tested if digests.get(clip.id) != clip.digest]
    if source is None and changed:
        raise CapsjaxError(
            f"Test clips have gone from {config.data.source} or changed: {listed(changed)}."
        )
    is_own = source is None or (not changed and digests.keys() <= {clip.id for clip in known})
    if is_own:
        folds, trained_on, unreadable = {clip.id: clip.test_fold for clip in tested}, 0, {}
    else:
        usable = readable(replace(corpus, clips=shared), found, skip_unreadable)
        folds, unreadable = _fair_folds(usable, found, known), found.unreadable
        trained_on = len(usable.clips) - len(folds)
    clips = [clip for clip in shared if clip.id in folds]
    if not clips:
        raise CapsjaxError(f"This run was trained on all {trained_on} clips of {corpus.name}.")

    store = load_features(clips, found, front_end)
    frames = [store.clip(index) for index in range(len(clips))]
    predictions = predict_clips(
        ensemble, clips, frames, np.array([folds[clip.id] for clip in clips])
    )
    left_out: dict[str, Any] = {
        "trained_on": trained_on,
        "unreadable": unreadable,
        "other_classes": sorted({clip.label for clip in other_classes}),
        "clips_of_other_classes": len(other_classes),
    }
    lacking = sorted(set(config.data.classes) - set(corpus.classes))
    # A choice among one class would always be right.
    if lacking and not is_own and len(config.data.classes) - len(lacking) > 1:
        left_out |= {
            "answers": lacking,
            "accuracy_with_them": score(predictions)["accuracy"]["mean"],
        }
        predictions = predictions.among(corpus.classes)
    scored = {"corpus": corpus.name, "synthetic": corpus.synthetic or config.data.synthetic}
    return {**scored, **score(predictions, ensemble.temperatures), "left_out": left_out}


def _open(source: str | Path | None, config: Experiment) -> Corpus:
    """The corpus, with the run's merges of classes."""
    try:
        corpus = open_corpus(source or config.data.source)
    except CapsjaxError as error:
        advice = "" if source else "\nSay where the run's corpus is now with --corpus."
        raise CapsjaxError(f"{error}{advice}") from None
    merges = (item.lower().replace(" ", "").split("+") for item in config.data.chosen_classes)
    renamed = {name: names[0] for names in merges for name in names[1:]}
    clips = (replace(clip, label=renamed.get(clip.label, clip.label)) for clip in corpus.clips)
    return replace(corpus, clips=tuple(clips))


def _fair_folds(corpus: Corpus, found: Survey, known: list[KnownClip]) -> dict[str, int | None]:
    """The fold to score each clip with. Clips that no fold may score are missing."""
    by_id, by_digest = {clip.id: clip for clip in known}, defaultdict(list)
    for old in known:
        by_digest[old.digest].append(old)

    def copies(clip: Clip, facts: ClipFacts) -> list[KnownClip]:
        # Resampled or compressed, a recording keeps its name, label and length, but not its hash.
        old = by_id.get(clip.id)
        if (
            old
            and old.label == clip.label
            and abs(old.seconds - facts.seconds) < SAME_LENGTH_SECONDS
        ):
            return by_digest[facts.digest] or by_digest[old.digest]
        return by_digest[facts.digest]

    folds: dict[str, int | None] = {}
    for clip in corpus.clips:
        same = copies(clip, found.facts[clip.id])
        tested = [old.test_fold for old in same if old.test_fold is not None]
        if tested or not any(old.trained_on for old in same):
            folds[clip.id] = tested[0] if tested else EVERY_FOLD
    return folds
