"""`--pattern`: fields from each file's path."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from capsjax.data.columns import usual_meaning
from capsjax.data.corpus import Clip, Corpus, noted
from capsjax.data.locations import Tail, tail
from capsjax.data.names import class_name
from capsjax.errors import CapsjaxError

_PIECE = re.compile(r"\{(?P<name>[^\W\d]\w*)(?::(?P<width>[1-9]\d?))?\}|\*\*/|\*+|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "**": ".*", "?": "[^/]"}
_ORIGINS = {"label": "labels", "speaker": "speakers", "split": "split", "fold": "split"}


@dataclass(frozen=True)
class Pattern:
    text: str
    regex: re.Pattern[str]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.regex.groupindex)

    def fields(self, path: Path, folder: Path | None) -> dict[str, str]:
        """From the path below `folder`, or with no folder from its shortest ending that fits."""
        parts = _below(path, folder)
        for start in [0] if folder else reversed(range(len(parts))):
            if match := self.regex.fullmatch("/".join(parts[start:])):
                return match.groupdict()
        return {}


def parse_pattern(text: str) -> Pattern:
    """A field takes as little as it can, and `*` as much, each within one folder or file name."""
    pieces: list[str] = []
    names: list[str] = []
    open_ended = False
    for piece in _PIECE.finditer("/".join(tail(text))):
        if not piece["name"]:
            if piece[0] in "{}":
                raise CapsjaxError(
                    f"in --pattern '{text}', write a field as {{label}} or {{label:2}}"
                )
            pieces.append(_WILDCARDS.get(piece[0], re.escape(piece[0])))
        else:
            name = _field_name(piece["name"].lower(), text)
            size = f"{{{piece['width']}}}" if piece["width"] else "+?"
            pieces.append(f"(?P={name})" if name in names else f"(?P<{name}>[^/]{size})")
            names.append(name)
        is_open = piece[0] in ("*", "**") or bool(piece["name"] and not piece["width"])
        if is_open and open_ended:
            raise CapsjaxError(
                f"in --pattern '{text}', nothing says where {piece[0]} begins; "
                "put what separates the fields between them, or give a width, as in {speaker:2}"
            )
        open_ended = is_open
    if not names:
        raise CapsjaxError(f"--pattern '{text}' has no field, such as {{label}} or {{speaker}}")
    return Pattern(text, re.compile("".join(pieces), re.IGNORECASE))


def _field_name(name: str, text: str) -> str:
    meaning = usual_meaning(name)
    if meaning in ("start", "end"):
        raise CapsjaxError(f"--pattern '{text}' cannot cut segments; list those in a manifest")
    return f"other_{name}" if meaning in ("id", "path") else meaning or name


def with_fields(corpus: Corpus, pattern: Pattern, folder: Path | None) -> Corpus:
    """The corpus with what the pattern reads from its paths, which overrules what it had."""
    fields = {clip.id: pattern.fields(clip.path, folder) for clip in corpus.clips}
    misfits = [clip for clip in corpus.clips if not fields[clip.id]]
    example = "/".join(_below(misfits[0].path, folder)) if misfits else ""
    if len(misfits) == len(fields):
        raise CapsjaxError(
            f"--pattern '{pattern.text}' fits no file. It must cover a path such as '{example}'; "
            "* stands for part of one name, and **/ for any folders"
        )
    origin = f"the pattern '{pattern.text}'"
    origins = {_ORIGINS[name]: origin for name in pattern.names if name in _ORIGINS}
    clips = tuple(_filled(clip, fields[clip.id]) for clip in corpus.clips)
    corpus = replace(corpus, clips=clips, origins={**corpus.origins, **origins})
    if not misfits:
        return corpus
    name = misfits[0].path.name
    return noted(corpus, f"{len(misfits):,} files, such as '{name}', do not fit the pattern.")


def _below(path: Path, folder: Path | None) -> Tail:
    return tail(path.relative_to(folder) if folder and path.is_relative_to(folder) else path)


def _filled(clip: Clip, fields: Mapping[str, str]) -> Clip:
    others = {name: value.strip() for name, value in fields.items()}
    label = class_name(others.pop("label", clip.label))
    speaker, sentence = others.pop("speaker", clip.speaker), others.pop("sentence", clip.sentence)
    columns = {**clip.columns, **others}
    return replace(clip, label=label, speaker=speaker, sentence=sentence, columns=columns)
