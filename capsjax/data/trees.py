"""What the folders of a tree seem to stand for, and the `--pattern` that would read it."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from capsjax.data.locations import Tail, tail
from capsjax.data.names import EMOTIONS, class_key, role_names, spelling_key


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_AFFECTS = frozenset(EMOTIONS) | _words(
    "positive negative high low arousal valence stress stressed relaxed anxious anxiety amused"
    " sleepy tired pain depressed sarcastic sarcasm"
)
_DEGREES = _words(
    "very slightly mild mildly strong weak hot cold high low medium not non no a bit little"
    " pleasant unpleasant fake real acted genuine"
)
_SEXES = _words(
    "f m w female male females males woman man women men girl boy girls boys frau mann frauen"
    " männer weiblich männlich femme homme mujer hombre 女 男 女性 男性"
)
_PACKAGING = _words(
    "audio audios wav wavs mp3 flac clips files data raw processed recordings audiowav audiomp3"
    " speech song video original originals augmented copy backup"
)
_GIVEN_NAMES = _words(
    "adam ahmed alex ali alice amy ana andrea andreas ann anna anne ben bea bob carl carlos carol"
    " charlie chen chris daniel dave david elena emily emma eva eve fatima frank george hans ivan"
    " jack james jan jane jean jenie jim joe john jose josh juan julia kate laura li lisa lucy luis"
    " maria marie mark martin mary max michael mike mohammed nina olga omar paul peter pierre"
    " priya rahul robert sam sara sarah sofia sophie thomas tim tom wang wei yuki zhang zoe"
)
_NUMBERED_CLASS = re.compile(r"(class|label|emotion|emo|level|category|c)?-?\d\d?")
_NUMBERED_PART = re.compile(r"(session|ses|fold|part|batch|day|disc|disk|cd)\d+")
_SEPARATOR = re.compile(r"([\s_.-]+)")


def folder_levels(files: Sequence[Path]) -> list[Tail]:
    """Each file's folders below the one that all share."""
    shared = len(Path(os.path.commonpath({path.parent for path in files})).parts)
    return [path.parent.parts[shared:] for path in files]


def are_affects(names: Collection[str]) -> bool:
    """Whether most of the names speak of an emotion, or of something like one."""
    return 2 * sum(bool(classes_in(name) & _AFFECTS) for name in names) > len(names)


def classes_in(name: str) -> set[str]:
    """The classes that a name, or any word of it, could stand for."""
    return {class_key(word) for word in (name, *_SEPARATOR.split(name))}


def meaning(names: Collection[str]) -> str:
    """What sibling folders stand for, as a piece of a pattern. Any others may be `{label}`."""
    keys = {spelling_key(name) for name in names}

    def mostly(known: Collection[str]) -> bool:
        return 2 * sum(key in known for key in keys) >= len(keys)

    if len(keys) > 1 and all(_part_of_split(names).values()):
        return (_with_speakers(names) or "{split}").replace("speaker", "split")
    if len(keys) < 2 or mostly(_PACKAGING):
        return "*"
    if keys <= _SEXES:
        return "{sex}"
    if are_affects(names):
        return _with_speakers(names) or "{label}"
    if any(_part_of_split(names).values()):
        return "{split}"
    if all(match := list(map(_NUMBERED_PART.fullmatch, keys))):
        return "{session}" if match[0] and match[0][1].startswith("ses") else "{part}"
    return "{speaker}" if mostly(_GIVEN_NAMES) or _are_codes_of_people(names) else "{label}"


def _part_of_split(names: Collection[str]) -> dict[str, str]:
    """The word of each name that is a role, as in `train` or `audio_train`, or else nothing."""
    words = {name: _SEPARATOR.split(name) for name in names}
    roles = role_names(word for parts in words.values() for word in parts)
    return {name: next((w for w in parts if w in roles), "") for name, parts in words.items()}


def split_of(names: Collection[str]) -> dict[str, str]:
    """The part of a split that each folder holds, if they all name one."""
    parts = _part_of_split(names)
    return parts if len(set(parts.values())) > 1 and all(parts.values()) else {}


def _are_codes_of_people(names: Collection[str]) -> bool:
    """`Actor_01`, `F03`, `1001` and `DC`, but not the classes 0, 1 and 2."""
    keys = [spelling_key(name) for name in names]
    if all(map(_NUMBERED_CLASS.fullmatch, keys)):
        padded = any(re.fullmatch(r"0\d+", name) for name in names)
        return padded or (all(key.isdecimal() for key in keys) and max(map(int, keys)) > len(keys))
    people = r"(actor|actress|speaker|spk|subject|participant|person|user|voice|talker).*"
    coded = (re.fullmatch(rf"{people}|\D*\d+\D?", key) for key in keys)
    return all(coded) or all(re.fullmatch("[A-Z]{2,3}", name) for name in names)


def _with_speakers(names: Collection[str]) -> str | None:
    """The pattern of names such as `OAF_angry`, in which several people share an emotion."""
    for template, at in (("{{speaker}}{}{{label}}", -1), ("{{label}}{}{{speaker}}", 0)):
        pieces = [parts for name in names if len(parts := _SEPARATOR.split(name)) > 1]
        pieces = [parts for parts in pieces if class_key(parts[at]) in EMOTIONS]
        others = {spelling_key(parts[-1 - at]) for parts in pieces} - _DEGREES - _AFFECTS
        shared = len({class_key(parts[at]) for parts in pieces}) < len(pieces)
        if 2 * len(pieces) > len(names) and len(others) > 1 and shared:
            pattern = template.format(pieces[0][1])
            return pattern.replace("speaker", "sex") if others <= _SEXES else pattern
    return None


def label_in_names(stems: Sequence[str]) -> str | None:
    """The pattern of file names that hold an emotion as one of their words."""
    pieces = [_SEPARATOR.split(stem) for stem in stems]
    for at in (0, -1, *range(2, len(pieces[0]), 2)):
        words = [class_key(parts[at]) for parts in pieces if at < len(parts)]
        emotions = [word for word in words if word in EMOTIONS]
        if 2 * len(emotions) > len(stems) and len(set(emotions)) > 1:
            first = pieces[0]
            if len(first) == 1:
                return "{label}"
            if at == -1:
                return f"*{first[-2]}{{label}}"
            if at == 0:
                return f"{{label}}{first[1]}*"
            shown = [part if n % 2 else "*" for n, part in enumerate(first)]
            return "".join([*shown[:at], "{label}", *shown[at + 1 :]])
    return None


def _label_in_codes(stems: Sequence[str]) -> str | None:
    """The pattern of names such as `F21A07`: a speaker's code, a class's letters, a number."""
    codes = [re.fullmatch(r"([a-z]?\d+)([a-z]+)\d+", stem, re.IGNORECASE) for stem in stems]
    widths = {code and (len(code[1]), len(code[2])) for code in codes}
    if len(widths) > 1 or not (width := widths.pop()):
        return None
    return f"{{speaker:{width[0]}}}{{label:{width[1]}}}*"


def likely_pattern(files: Sequence[Path], folder: Path) -> tuple[str, Path]:
    """A pattern for the commonest depth of the tree, and a file there. It may lack a label."""
    paths = {path: tail(path.relative_to(folder)) for path in files}
    depths = [len(parts) for parts in paths.values()]
    depth = max(sorted(set(depths), reverse=True), key=depths.count)
    paths = {path: parts for path, parts in paths.items() if len(parts) == depth}
    *levels, stems = zip(*paths.values(), strict=True)
    names = [set(level) for level in levels]
    pieces = [meaning(level) for level in names]
    sure = [n for n, piece in enumerate(pieces) if "{label}" in piece and are_affects(names[n])]
    name = None if sure else label_in_names(stems) or _label_in_codes(stems)
    labelled = sure or ([] if name else [n for n, piece in enumerate(pieces) if piece == "{label}"])
    taken = set(re.findall(r"\{(\w+)", pieces[labelled[-1]] if labelled else name or ""))
    for n, piece in enumerate(pieces):
        if n not in labelled[-1:]:
            piece = "{speaker}" if "{label}" in piece else piece
            pieces[n] = "*" if piece[1:-1] in taken else piece
            taken.add(piece[1:-1])
    return "/".join([*pieces, name or "*"]), next(iter(paths))
