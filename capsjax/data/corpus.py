"""A corpus is a sorted list of labelled clips. It holds no audio."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from capsjax.errors import CapsjaxError


@dataclass(frozen=True)
class Clip:
    id: str
    path: Path
    label: str
    speaker: str | None = None
    sentence: str | None = None
    start: float | None = None
    """Seconds into the file. None is its beginning, and for `end` its end."""
    end: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Whatever else is known of the clip, such as its session or its speaker's sex."""
    votes: Mapping[str, float] = field(default_factory=dict, hash=False)
    """How many raters chose each class."""


@dataclass(frozen=True)
class Corpus:
    name: str
    clips: tuple[Clip, ...]
    synthetic: bool = False
    ignored: tuple[Path, ...] = ()
    """Audio files in the corpus's folder that are not among its clips."""
    dropped: tuple[Clip, ...] = ()
    """Clips that were read and then left out, which a split file may still name."""
    origins: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Where the `labels`, `speakers` and any `split` came from, in words."""
    notes: tuple[str, ...] = ()
    """Sentences on what else was decided in reading it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "clips", tuple(sorted(self.clips, key=lambda clip: clip.id)))
        if not self.clips:
            raise CapsjaxError(f"{self.name} has no clips")
        if repeated := [id for id, n in Counter(clip.id for clip in self.clips).items() if n > 1]:
            raise CapsjaxError(f"{self.name} has several clips called {listed(repeated)}")

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({clip.label for clip in self.clips}))

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(sorted({clip.speaker for clip in self.clips if clip.speaker}))


def choose_classes(corpus: Corpus, classes: tuple[str, ...]) -> Corpus:
    """Keep these classes, or all if none is given. `neutral+calm` merges calm into neutral."""
    if not classes:
        return corpus
    known = corpus.classes
    renamed: dict[str, str] = {}
    for item in map(class_name, classes):
        names = [item] if item in known else [name.strip() for name in item.split("+")]
        _require(corpus, "class", names, known)
        if repeated := renamed.keys() & names:
            raise CapsjaxError(f"the class {listed(repeated)} is chosen twice")
        renamed |= dict.fromkeys(names, names[0])
    kept = (replace(c, label=renamed[c.label]) for c in corpus.clips if c.label in renamed)
    return replace(corpus, clips=tuple(kept))


def choose_speakers(corpus: Corpus, speakers: tuple[str, ...]) -> Corpus:
    """Keep these speakers, or all if none is given."""
    if not speakers:
        return corpus
    _require(corpus, "speaker", speakers, corpus.speakers)
    return replace(corpus, clips=tuple(clip for clip in corpus.clips if clip.speaker in speakers))


def _require(corpus: Corpus, kind: str, names: Iterable[str], known: Sequence[str]) -> None:
    if unknown := set(names) - set(known):
        has = listed(known, most=30) or "none"
        raise CapsjaxError(f"{corpus.name} has no {kind} {listed(unknown)}; it has {has}")


def class_name(label: str) -> str:
    """One spelling for `angry`, `Angry.` and ` ａｎｇｒｙ `."""
    return plain(unicodedata.normalize("NFKC", label)).lower().rstrip(".")


def clip_ids(paths: Iterable[Path]) -> dict[Path, str]:
    """Name each file by its stem. Namesakes add the folders, then the suffix, that differ."""
    namesakes = defaultdict(list)
    for path in set(paths):
        namesakes[plain(path.stem)].append(path)
    ids = {}
    for group in namesakes.values():
        root = os.path.commonpath([path.parent for path in group])
        names = [path.relative_to(root) for path in group]
        if len({name.with_suffix("") for name in names}) == len(group):
            names = [name.with_suffix("") for name in names]
        ids.update({path: plain(name.as_posix()) for path, name in zip(group, names, strict=True)})
    return ids


def plain(name: str) -> str:
    """The same text however a system encodes its accents, and fit to be written to a table."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode()).strip()


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted, for a message."""
    quoted = sorted(f"'{name}'" for name in names)
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
