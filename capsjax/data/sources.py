"""What `--corpus` can name."""

import os
from collections.abc import Mapping
from pathlib import Path

from capsjax.data.corpus import Corpus
from capsjax.data.demo import demo_corpus
from capsjax.data.download import ARCHIVES, download
from capsjax.data.folders import read_folder
from capsjax.data.layouts import MELD_TABLE
from capsjax.data.manifest import read_manifest
from capsjax.data.patterns import parse_pattern, with_fields
from capsjax.data.settling import settled
from capsjax.data.sheets import Frame, NoTable
from capsjax.errors import CapsjaxError


def open_corpus(
    source: str | Path | Frame,
    columns: Mapping[str, str] | None = None,
    pattern: str | None = None,
) -> Corpus:
    """`demo`, a corpus to download, a folder, a table or a pandas frame.

    `columns` says which of a table's columns mean what, as in `{"label": "emo"}`. `pattern` takes
    fields from the files' paths, as in `{label}/{speaker}_*`. A `Path` is never taken for a name.
    """
    columns = {meaning.lower(): name for meaning, name in (columns or {}).items()}
    fields = None if pattern is None else parse_pattern(pattern)
    name = "frame"
    if isinstance(source, str) and source in ("demo", *ARCHIVES):
        if columns or fields:
            raise CapsjaxError(f"'{source}' is a known corpus; leave out --columns and --pattern")
        return settled(demo_corpus() if source == "demo" else read_folder(download(source)))
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if source and path.is_dir():
            return settled(read_folder(path, columns, fields))
        if not path.is_file():
            names = ", ".join(["demo", *ARCHIVES])
            raise CapsjaxError(f"no corpus at '{source}'; pass {names}, a folder or a manifest")
        name, source = path.stem, path
    try:
        corpus = read_manifest(name, [source], columns, not (fields and "label" in fields.names))
    except NoTable:
        if columns or not name.endswith(MELD_TABLE):
            raise
        corpus = _meld_part(source)
    return settled(with_fields(corpus, fields, None) if fields else corpus)


def _meld_part(table: Path) -> Corpus:
    """MELD's tables name no files, so each is read by way of the folder that it lies in."""
    corpus, part = read_folder(table.parent), table.stem.removesuffix(MELD_TABLE)
    clips = tuple(clip for clip in corpus.clips if clip.columns.get("split") == part)
    return Corpus(table.stem, clips, origins=corpus.origins)
