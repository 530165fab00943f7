"""Tables: read as people and spreadsheets save them, written so that text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from capsjax.data.cells import number
from capsjax.data.names import listed
from capsjax.data.sheets import Lacks, NoTable, Table, escaped, find_tables
from capsjax.errors import CapsjaxError
from capsjax.files import replacing

__all__ = ["number", "one_table", "read_table", "write_rows", "write_table"]


def read_table(path: str | Path, required: Sequence[str]) -> list[dict[str, str]]:
    """The rows under the first line that names the `required` columns, keyed in lower case.

    The file is delimited text, a workbook or JSON. Cells lose their surrounding spaces. Blank rows
    and repeats of the header are skipped.
    """
    try:
        return one_table(Path(path), lambda header: [n for n in required if n not in header]).rows
    except NoTable as error:
        raise CapsjaxError(f"{error}; its header needs {', '.join(required)}") from None


def one_table(path: Path, lacks: Lacks) -> Table:
    first, *others = tables = find_tables(path, lacks)
    if others:
        sheets = listed(table.sheet for table in tables)
        raise CapsjaxError(f"{path} has a table on each of the sheets {sheets}; hide all but one")
    return first


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file whole or not at all. Text that looks like a formula gains an apostrophe."""
    with (
        replacing(Path(path)) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write_rows(file, header, rows)


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_escape, header))
    writer.writerows(map(_escape, row) for row in rows)


def _escape(cell: object) -> object:
    return escaped(str(cell)) if isinstance(cell, str | Path) else cell
