"""Which clips train, validate and test. Nothing here depends on the training seeds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Int

from capsjax.data.columns import column_key
from capsjax.data.corpus import Corpus
from capsjax.data.dealing import (
    HELD_ONE_IN,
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
from capsjax.data.names import listed, role_names
from capsjax.data.settling import own_split_columns
from capsjax.data.split_files import ROLE_TYPE, ROLES, Roles, own_roles, read_roles
from capsjax.data.tables import write_table
from capsjax.errors import CapsjaxError

KINDS = ("speaker", "speaker-text", "random", "given", "none")
TEST_SHARE = 0.2  # of the speakers, or of a column's values
FEWEST_VALUES_TO_VALIDATE = 3  # with fewer, validation would take half of the training side


@dataclass(frozen=True)
class SplitConfig:
    kind: str = "speaker"
    """speaker, speaker-text, random, given, none, a column's name, or a split file's path."""
    folds: int | Literal["all"] = 1
    """1 is a single hold-out; more test every clip once; `all` is one for each speaker or value."""
    seed: int = 0
    test_speakers: int | None = None
    """How many speakers a hold-out tests. By default, a fifth."""

    def __post_init__(self) -> None:
        if self.folds != "all" and (isinstance(self.folds, str) or self.folds < 1):
            raise CapsjaxError(f"--folds must be at least 1, or all, not {self.folds}")
        if not 0 <= self.seed < 2**32:
            raise CapsjaxError(f"--split-seed must be from 0 to {2**32 - 1}, not {self.seed}")
        if self.kind == "speaker-text" and self.folds != 1:
            raise CapsjaxError("--split speaker-text is a single hold-out; leave out --folds")
        if self.kind == "none" and self.folds != 1:
            raise CapsjaxError("--split none tests nothing; leave out --folds")
        if self.kind == "random" and self.folds == "all":
            raise CapsjaxError("--folds all needs --split speaker or a column; give a number")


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
        roles = _checked(_outer_roles(corpus, deck, config), deck)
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
    may_fall_back = config.kind == "none" or _column(corpus, config)

    def inside(side: Mask) -> Roles:
        random = Random(config.seed)
        for groups in groupings:
            if not may_fall_back or len(set(groups[side])) >= folds:
                held = held_out(ranks(side, groups, random), folds, "speakers")
                return _roles(side & ~held, held)
        decks = _decks(deck, config)
        dealt = next((d for d in decks if len(set(d.recordings[side])) >= folds), decks[-1])
        held = held_out(stratified_ranks(side, dealt, random), folds, _units(dealt))
        return _roles(side & ~held, held)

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


def _column(corpus: Corpus, config: SplitConfig) -> str | None:
    """The column whose values the split keeps apart, if it names one."""
    if config.kind in KINDS or Path(config.kind).is_file() or _names_own_split(corpus, config):
        return None
    alike = [name for name in corpus.column_names if column_key(name) == column_key(config.kind)]
    return config.kind if config.kind in alike else next(iter(alike), None)


def _names_own_split(corpus: Corpus, config: SplitConfig) -> bool:
    return config.kind.lower() == "split" and bool(role_names(corpus.column("split")))


def _outer_roles(corpus: Corpus, deck: Deck, config: SplitConfig) -> Roles:
    random, everything = Random(config.seed), np.ones(len(deck.labels), bool)
    if config.kind == "random":
        places = stratified_ranks(everything, deck, random)
        if config.folds == 1:
            return _roles(places % HELD_ONE_IN != 0, places % HELD_ONE_IN == 0)
        test = held_out(places, int(config.folds), _units(deck))
        return _roles(~test, test)
    column = "speaker" if config.kind in KINDS[:2] else _column(corpus, config)
    if column is None:
        return _decided_roles(corpus, config)
    groups = _complete(corpus, column)
    places = ranks(everything, groups, random)
    if config.folds == "all":
        test = groups == np.unique(groups)[:, None]
    elif config.folds > 1:
        units = "speakers" if column == "speaker" else f"values of '{column}'"
        test = held_out(places, config.folds, units)
    else:
        test = places < _tested_count(int(places.max()) + 1, config.test_speakers)
    if config.kind != "speaker-text":
        return _roles(~test, test)
    places = ranks(everything, _complete(corpus, "sentence"), random)
    new_text = places < (places.max() + 1) // 2
    return _roles(~test & ~new_text, test & new_text)


def _decided_roles(corpus: Corpus, config: SplitConfig) -> Roles:
    path = Path(config.kind).expanduser()
    if config.kind == "given":
        where, roles = "the corpus's own split", own_roles(corpus, own_split_columns(corpus))
    elif _names_own_split(corpus, config) and not path.is_file():
        where, roles = "the column 'split'", own_roles(corpus, ["split"])
    elif config.kind and path.exists():
        where, roles = str(path), read_roles(path, corpus)
    else:
        columns = f" ({listed(corpus.column_names, 20)})" if corpus.column_names else ""
        raise CapsjaxError(
            f"--split '{config.kind}' is not {', '.join(KINDS)}, a column{columns} or a file"
        )
    if config.folds not in (1, len(roles)) and (config.folds != "all" or len(roles) == 1):
        raise CapsjaxError(
            f"{where} has {len(roles)} folds, not {config.folds}; "
            "leave out --folds, or draw new folds with --split speaker"
        )
    return roles


def _roles(train: np.ndarray, held: np.ndarray) -> Roles:
    return np.atleast_2d(np.select([held, train], ["test", "train"], "unused")).astype(ROLE_TYPE)


def _complete(corpus: Corpus, column: str) -> Names:
    """A column that has a value for every clip, and more than one."""
    names = np.array(corpus.column(column))
    missing = np.count_nonzero(names == "")
    if not missing and len(set(names)) > 1:
        return names
    fault = f"{missing:,} of the {len(names):,} clips have no {column}"
    fault = fault if missing else f"every clip has the same {column}"
    if column != "speaker":
        raise CapsjaxError(f"{fault}; fill in that column, or pass --split speaker")
    lines = [
        f"{fault}, so the test side cannot be kept to unseen voices. Say who speaks:",
        "  in a table, with a column `speaker`, or --columns speaker=NAME for another name;",
        '  from the paths, with a pattern such as --pattern "{label}/{speaker}_*".',
        *["Or keep only the known speakers, with --speakers."] * bool(0 < missing < len(names)),
        "Failing that, --split random tests on voices that were trained on. The model can then "
        "recognise the person, and may score tens of points more than it would on new speakers.",
    ]
    raise CapsjaxError("\n".join(lines))


def _tested_count(groups: int, asked: int | None) -> int:
    if asked is None:
        return max(1, round(TEST_SHARE * groups))
    if not 0 < asked < groups:
        raise CapsjaxError(f"--test-speakers must be from 1 to {groups - 1}, not {asked}")
    return asked


def _groupings(roles: Roles, corpus: Corpus, deck: Deck, config: SplitConfig) -> list[Names]:
    """What a part of the training side should keep whole, in order of preference."""
    known = "" not in deck.speakers[_training_side(roles).any(axis=0)]
    speakers = [deck.speakers] if known and config.kind != "random" else []
    if column := _column(corpus, config):
        return [np.array(corpus.column(column)), *speakers]
    return [] if _on_both_sides(roles, deck.speakers) else speakers


def _decks(deck: Deck, config: SplitConfig) -> list[Deck]:
    """Only a random split promises whole recordings. Others part one if they have too few."""
    return [deck] if config.kind == "random" else [deck, deck.by_segment()]


def _units(deck: Deck) -> str:
    return "clips" if np.array_equal(deck.recordings, deck.copies) else "recordings"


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
