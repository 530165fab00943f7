"""A corpus listed in a table, and a corpus written as one."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from capsjax.data.columns import (
    USUAL,
    Meanings,
    candidates,
    find_meanings,
    other_columns,
    spans,
)
from capsjax.data.corpus import Clip, Corpus, clip_ids, segment_id
from capsjax.data.locations import locate
from capsjax.data.names import class_key, class_name, listed, plain, role_names, speaker_key
from capsjax.data.sheets import SUFFIXES, Frame, NoTable, Table, find_tables, title
from capsjax.data.votes import counted_votes, majority, vote_columns, voted_classes
from capsjax.errors import CapsjaxError

LARGEST_MANIFEST_MB = 64


class Listing(NamedTuple):
    """What tables say, row by row. A clip's id is empty unless they give one."""

    clips: list[Clip]
    origins: dict[str, str]
    notes: list[str]


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_manifest(
    name: str,
    sources: Sequence[Path | Frame],
    columns: Meanings | None = None,
    labelled: bool = True,
) -> Corpus:
    """The clips of these tables, as typed. Rows that repeat a clip count once."""
    wanted = [meaning for meaning in USUAL if labelled or meaning != "label"]
    listing = _listing(sources, columns or {}, wanted)
    clips: dict[tuple[Path, float | None, float | None], Clip] = {}
    for clip in listing.clips:
        key = clip.path, clip.start, clip.end
        clips[key] = _agreed(clips[key], clip, title(sources[0])) if key in clips else clip
    return Corpus(name, tuple(clips.values()), origins=listing.origins, notes=tuple(listing.notes))


def listed_clips(source: Path | Frame, columns: Meanings | None = None) -> list[Clip]:
    """The recordings or segments of a table, in its order, with empty labels."""
    source = Path(source) if isinstance(source, str) else source
    return _listing([source], columns or {}, ("id", "path", "speaker", "start", "end")).clips


def manifest_rows(corpus: Corpus) -> tuple[tuple[str, ...], list[tuple[object, ...]]]:
    """The header and rows of a manifest that reads back as this corpus."""
    others = [name for name in corpus.column_names if name != "sentence"]
    fields = ["id", "path", "label", "speaker", "start", "end"]
    fields += ["sentence"] if "sentence" in corpus.column_names else []
    voted = sorted({name for clip in corpus.clips for name in clip.votes})
    rows = [
        (
            *(getattr(clip, field) for field in fields),
            *(clip.columns.get(name) for name in others),
            *(f"{clip.votes.get(name, 0)}".removesuffix(".0") for name in voted),
        )
        for clip in corpus.clips
    ]
    return (*fields, *others, *(f"votes_{name}" for name in voted)), rows


def _listing(sources: Sequence[Path | Frame], chosen: Meanings, wanted: Collection[str]) -> Listing:
    if unknown := set(chosen) - set(wanted):
        raise CapsjaxError(f"--columns here takes {', '.join(wanted)}, not {listed(unknown)}")
    parts = [
        _rows(table, source, chosen, wanted)
        for source in sources
        for table in _tables(source, chosen, "label" in wanted)
    ]
    clips = [clip for part in parts for clip in part.clips]
    ids = clip_ids(clip.path for clip in clips)
    return Listing(
        [replace(c, id=c.id or segment_id(ids[c.path], c.start, c.end)) for c in clips],
        {key: origin for part in parts for key, origin in part.origins.items()},
        list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _tables(source: Path | Frame, chosen: Meanings, labelled: bool) -> list[Table]:
    """The one table of a source, or one for each sheet that is named for a part of the split."""
    where = title(source)
    is_file = isinstance(source, os.PathLike) and Path(source).is_file()
    if is_file and Path(source).stat().st_size > LARGEST_MANIFEST_MB * 10**6:
        raise CapsjaxError(f"{where} is over {LARGEST_MANIFEST_MB} MB, the limit for a manifest")

    def lacks(header: list[str]) -> list[str]:
        voted = vote_columns(header) and not chosen.get("label")
        needed = ["path", "label"] if labelled and not voted else ["path"]
        return [chosen.get(m) or m for m in needed if not candidates(m, header, chosen)]

    try:
        tables = find_tables(source, lacks)
    except NoTable as error:
        if not error.header:
            raise
        raise NoTable(
            f"{error}; it has {listed(error.header, 30)}. "
            f"Say which is which, as in --columns path=NAME{' label=NAME' * labelled}",
            error.header,
        ) from None
    if not tables[0].rows:
        raise CapsjaxError(f"{where} lists no clips")
    if len(tables) == 1:
        return [tables[0]._replace(sheet="")]
    if len(role_names(table.sheet for table in tables)) < len(tables):
        raise CapsjaxError(
            f"{where} lists clips on the sheets {listed(table.sheet for table in tables)}; "
            "hide all but one, or call them train, validation and test"
        )
    return tables


def _rows(table: Table, source: Path | Frame, chosen: Meanings, wanted: Collection[str]) -> Listing:
    where = title(source)
    found = find_meanings(table, chosen, wanted, where)
    voted = voted_classes(table, found) if "label" in wanted else {}
    others = other_columns(table.header, [*found.values(), *voted])
    others |= {found[meaning]: meaning for meaning in ("split", "fold") if meaning in found}
    for row in table.rows:
        if not row[found["path"]]:
            raise CapsjaxError(f"{where}: the row '{', '.join(row.values())}' has no path")
    on_disk = isinstance(source, os.PathLike)
    folder = Path(source).parent.resolve() if on_disk else Path.cwd()
    files, notes = locate({row[found["path"]] for row in table.rows}, folder, search=on_disk)

    said = {"labels": "label", "speakers": "speaker", "split": "split"}
    said["split"] = "fold" if "fold" in found and "split" not in found else "split"
    origins = {key: f"the column '{found[m]}'" for key, m in said.items() if m in found}
    if voted and "label" not in found:
        origins["labels"] = "the majority of the votes"
    by_sheet = {"split": table.sheet} if table.sheet and "split" not in found else {}
    if by_sheet:
        origins["split"] = "the sheets' names"

    def clip(row: dict[str, str], start: float | None, end: float | None) -> Clip:
        id, label, speaker, sentence = (
            plain(row[found[meaning]]) if meaning in found else ""
            for meaning in ("id", "label", "speaker", "sentence")
        )
        votes = counted_votes(row, voted, f"{where}: '{row[found['path']]}'")
        return Clip(
            id,
            files[row[found["path"]]],
            class_name(label) if "label" in found else majority(votes),
            speaker or None,
            sentence or None,
            start,
            end,
            {name: plain(row[column]) for column, name in others.items() if row[column]} | by_sheet,
            votes,
        )

    times = spans(table, found, where)
    clips = [clip(row, *span) for row, span in zip(table.rows, times, strict=True)]
    return Listing(clips, origins, notes)


def _agreed(one: Clip, other: Clip, where: str) -> Clip:
    """One clip from two rows, without the other columns on which they differ."""

    def facts(clip: Clip) -> dict[str, object]:
        return {
            "label": class_key(clip.label),
            "speaker": speaker_key(clip.speaker or ""),
            "sentence": clip.sentence,
            "votes": clip.votes,
            "fold": clip.columns.get("fold"),
            "split": class_name(clip.columns.get("split", "")),
        }

    for name, value in facts(one).items():
        if value != facts(other)[name]:
            advice = (
                ". For a row in each fold, pass --columns split= fold= and the table as --split"
            )
            raise CapsjaxError(
                f"{where}: '{one.path}' is listed twice, in rows that disagree on its {name}"
                + advice * (name == "fold")
            )
    kept = {n: v for n, v in one.columns.items() if n == "split" or other.columns.get(n) == v}
    return replace(one, columns=kept)
