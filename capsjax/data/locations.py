"""Where the files are that a table names."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from capsjax.audio.waveform import EXTENSIONS, find_audio
from capsjax.data.names import plain
from capsjax.errors import CapsjaxError

FOLDERS_UP = 3  # EmoBox's lists lie this far below the folder that their paths start from

Tail = tuple[str, ...]


def locate(cells: Iterable[str], folder: Path, search: bool) -> tuple[dict[str, Path], list[str]]:
    """The file for each cell, and a note if they are not where `folder` would have them.

    Other places are tried only when none of the relative paths leads to a file from there.
    """
    names = {cell: cell.replace("\\", "/") for cell in cells}
    relative = {cell: name for cell, name in names.items() if not Path(name).is_absolute()}
    files = _starting_at(folder, names)
    if not (search and relative) or any(os.path.isfile(files[cell]) for cell in relative):  # noqa: PTH113
        return files, []
    places = {Path.cwd(): "from the working folder"}
    places |= dict.fromkeys(folder.parents[:FOLDERS_UP], "from a folder above the table")

    def count(base: Path) -> int:
        return sum(map(os.path.isfile, _starting_at(base, relative).values()))

    base = max(places, key=count)
    if count(base) < len(relative) and len(found := _below(folder, relative)) > count(base):
        return files | found, ["The files were found by name, in the folders below the table."]
    if count(base):
        return _starting_at(base, names), [f"The table's paths start {places[base]}."]
    return files, []


def _starting_at(base: Path, names: dict[str, str]) -> dict[str, Path]:
    paths = {
        cell: Path(name).expanduser() if name[:2] == "~/" else name for cell, name in names.items()
    }
    return {cell: Path(os.path.normpath(base / path)) for cell, path in paths.items()}


def _below(folder: Path, names: dict[str, str]) -> dict[str, Path]:
    """The one audio file whose path ends in each name, with or without its extension."""
    found = {}
    with suppress(CapsjaxError):  # a folder that cannot be searched just leaves the files missing
        files = by_tail(find_audio(folder))
        for cell, name in names.items():
            fitting = files.get(tail(name), [])
            fitting = [path for path in fitting if path.name == Path(name).name] or fitting
            if len(fitting) == 1:
                found[cell] = fitting[0]
    return found


def tail(path: str | Path) -> Tail:
    """A path's parts, less an audio extension, however a system spells them."""
    name = PurePosixPath(plain(str(path)).replace("\\", "/"))
    return (name.with_suffix("") if name.suffix.lower() in EXTENSIONS else name).parts


def by_tail(files: Sequence[Path]) -> dict[Tail, list[Path]]:
    """The files under each ending of their paths."""
    index = defaultdict(list)
    for path in files:
        parts = tail(path)
        for start in range(len(parts)):
            index[parts[start:]].append(path)
    return dict(index)
