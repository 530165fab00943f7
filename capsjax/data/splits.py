"""Which clips train, validate and test. Nothing here depends on the training seeds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Int

from capsjax.data.corpus import Corpus
from capsjax.data.dealing import (
    Deck,
    Duplicates,
    Mask,
    Names,
    Random,
    held_out,
    make_deck,
    ranks,
    stratified_ranks,
    validation_part,
)
from capsjax.data.names import listed
from capsjax.data.settling import own_split_columns
from capsjax.data.split_files import ROLE_TYPE, ROLES, Roles
from capsjax.data.split_kinds import KINDS, SplitConfig, as_roles, outer_roles, split_column
from capsjax.data.tables import write_table
from capsjax.errors import CapsjaxError

FEWEST_VALUES_TO_VALIDATE = 3  # with fewer, validation would take half of the training side


@dataclass(frozen=True, eq=False)
class Split:
    roles: Roles
    """train, validation, test or unused, with the clips in the corpus's order."""

    @property
    def folds(self) -> int:
        return len(self.roles)

    def indices(self, fold: int, role: str) -> Int[np.ndarray, " chosen"]:
        return np.flatnonzero(self.roles[fold] == role)


def default_kind(corpus: Corpus) -> str:
    """The corpus's own split if it has one, and otherwise unseen speakers."""
    return "given" if own_split_columns(corpus) else "speaker"


def make_split(
    corpus: Corpus, config: SplitConfig, duplicates: Duplicates = (), validation: bool = False
) -> Split:
    """Choose the test side, and then, if asked, cut a validation part from what is left."""
    deck = make_deck(corpus, duplicates)
    if len(corpus.classes) < 2:
        raise CapsjaxError(f"{corpus.name} has only the class {listed(corpus.classes)}")
    if config.test_speakers is not None and (config.kind not in KINDS[:2] or config.folds != 1):
        raise CapsjaxError("--test-speakers needs a single hold-out by speaker or speaker-text")
    if config.kind == "none":
        roles = np.full((1, len(corpus.clips)), "train", ROLE_TYPE)
    else:
        roles = _checked(outer_roles(corpus, deck, config), deck)
    return _with_validation(roles, corpus, deck, config) if validation else Split(roles)


def inner_folds(
    corpus: Corpus,
    split: Split,
    config: SplitConfig,
    folds: int,
    duplicates: Duplicates = (),
    validation: bool = False,
) -> Split:
    """Cross-validation inside each fold's training side in turn. Its test clips are `unused`."""
    if folds < 2:
        raise CapsjaxError(f"cross-validation needs at least 2 folds, not {folds}")
    deck = make_deck(corpus, duplicates)
    groupings = _groupings(split.roles, corpus, deck, config)
    may_fall_back = config.kind == "none" or split_column(corpus, config)

    def inside(side: Mask) -> Roles:
        random = Random(config.seed)
        for groups in groupings:
            if not may_fall_back or len(set(groups[side])) >= folds:
                held = held_out(ranks(side, groups, random), folds, "speakers")
                return as_roles(side & ~held, held)
        decks = _decks(deck, config)
        dealt = next((d for d in decks if len(set(d.recordings[side])) >= folds), decks[-1])
        held = held_out(stratified_ranks(side, dealt, random), folds, dealt.units)
        return as_roles(side & ~held, held)

    roles = _checked(np.concatenate([inside(side) for side in _training_side(split.roles)]), deck)
    return _with_validation(roles, corpus, deck, config) if validation else Split(roles)


def shared_speakers(corpus: Corpus, split: Split) -> tuple[int, int]:
    """How many speakers are on both sides of some fold, and how many are tested at all."""
    speakers = np.array(corpus.column("speaker"))
    tested = set(speakers[(split.roles == "test").any(axis=0)])
    return len(_on_both_sides(split.roles, speakers) - {""}), len(tested - {""})


def unknown_speakers(corpus: Corpus, split: Split) -> int:
    """How many clips in use have no speaker, and so may be anyone's on the other side."""
    in_use = (split.roles != "unused").any(axis=0)
    return int(np.count_nonzero(in_use & (np.array(corpus.column("speaker")) == "")))


def write_split(path: Path, corpus: Corpus, split: Split) -> None:
    rows = (
        (clip.id, clip.speaker, clip.label, fold, role)
        for fold, roles in enumerate(split.roles)
        for clip, role in zip(corpus.clips, roles, strict=True)
    )
    write_table(path, ("id", "speaker", "label", "fold", "role"), rows)


def _groupings(roles: Roles, corpus: Corpus, deck: Deck, config: SplitConfig) -> list[Names]:
    """What a part of the training side should keep whole, in order of preference."""
    known = "" not in deck.speakers[_training_side(roles).any(axis=0)]
    speakers = [deck.speakers] if known and config.kind != "random" else []
    if column := split_column(corpus, config):
        return [np.array(corpus.column(column)), *speakers]
    return [] if _on_both_sides(roles, deck.speakers) else speakers


def _decks(deck: Deck, config: SplitConfig) -> list[Deck]:
    """Only a random split promises whole recordings. Others part one if they have too few."""
    return [deck] if config.kind == "random" else [deck, deck.by_segment()]


def _with_validation(roles: Roles, corpus: Corpus, deck: Deck, config: SplitConfig) -> Split:
    groupings = _groupings(roles, corpus, deck, config)
    for fold, row in enumerate(roles):
        if "validation" not in row:
            side = row == "train"
            enough = [
                groups
                for groups in groupings
                if groups is deck.speakers or len(set(groups[side])) >= FEWEST_VALUES_TO_VALIDATE
            ]
            random = Random([config.seed, fold])
            row[validation_part(side, enough, _decks(deck, config), random)] = "validation"
    return Split(_without_leaks(roles, deck))


def _training_side(roles: np.ndarray) -> np.ndarray:
    return (roles == "train") | (roles == "validation")


def _on_both_sides(roles: Roles, speakers: Names) -> set[str]:
    return set().union(
        *(set(speakers[row == "test"]) & set(speakers[_training_side(row)]) for row in roles)
    )


def _without_leaks(roles: Roles, deck: Deck) -> Roles:
    """Keep each sound in one role: test before validation before train."""
    roles = roles.copy()
    for row in roles:
        for role in ("test", "validation"):
            lesser = np.isin(row, ROLES[: ROLES.index(role)])
            row[deck.sharing_sound(row == role) & lesser] = "unused"
    return roles


def _checked(roles: Roles, deck: Deck) -> Roles:
    roles = _without_leaks(roles, deck)
    for fold, row in enumerate(roles):
        where = f"fold {fold} of the split" if len(roles) > 1 else "the split"
        for role in ("train", "test"):
            if role not in row:
                raise CapsjaxError(f"{where} has no {role} clips")
        if unseen := set(deck.labels[row == "test"]) - set(deck.labels[row == "train"]):
            raise CapsjaxError(
                f"in {where}, only the test side has the class {listed(unseen)}; "
                "leave it out with --classes, or choose another split"
            )
    return roles
