"""Finding the table in delimited text, a workbook, JSON or a pandas frame."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from capsjax.data.cells import text
from capsjax.errors import CapsjaxError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".txt", *JSON, *WORKBOOKS)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50
# What a spreadsheet would run and what reading would strip, or either one already escaped.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_PADDED = re.compile(r"'*\s.*|.*\s'*", re.DOTALL)

Frame = Any  # a pandas DataFrame; importing pandas to say so would slow every command
Lacks = Callable[[list[str]], Sequence[str]]


class Table(NamedTuple):
    header: list[str]
    """In lower case, without the columns that have no name."""
    rows: list[dict[str, str]]
    sheet: str = ""


class NoTable(CapsjaxError):
    """No line names the columns that are needed. `header` is the one that came nearest."""

    def __init__(self, message: str, header: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.header = header


class _Candidate(NamedTuple):
    """A line that may be the header, and after it the rest."""

    sheet: str
    rows: Iterator[Sequence[str]]


def find_tables(source: Path | Frame, lacks: Lacks) -> list[Table]:
    """Each sheet's rows under its first line that `lacks` no column.

    Cells lose their surrounding spaces. Blank rows and repeats of the header are skipped.
    """
    where = title(source)
    tables: dict[str, Table] = {}
    tried: list[list[str]] = [[]]
    for sheet, rows in _candidates(source):
        if sheet in tables:
            continue
        header = [cell.lower() for cell in next(rows, [])]
        if lacks(header):
            tried.append([name for name in header if name])
            continue
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise CapsjaxError(f"{where} has two columns called '{repeated[0]}'")
        tables[sheet] = Table([name for name in header if name], _records(header, rows), sheet)
    if not tables:
        nearest = min(tried, key=lambda header: (len(lacks(header)), -len(header)))
        missing = " or ".join(f"'{name}'" for name in lacks(nearest))
        raise NoTable(f"{where} has no column {missing}", nearest)
    return [table for table in tables.values() if table.rows] or list(tables.values())[:1]


def title(source: Path | Frame) -> str:
    """What messages call it."""
    return str(source) if isinstance(source, os.PathLike) else "the frame"


def escaped(cell: str) -> str:
    """Text in a form that a spreadsheet does not run, and that is read back exactly."""
    if _PADDED.fullmatch(cell):
        return f"'{cell}'"
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unescaped(cell: str) -> str:
    if not cell.startswith("'"):
        return cell
    if cell.endswith("'") and _PADDED.fullmatch(cell[1:-1]):
        return cell[1:-1]
    return cell[1:] if _FORMULA.match(cell) else cell


def _records(header: list[str], rows: Iterable[Sequence[str]]) -> list[dict[str, str]]:
    padded = ([*cells, *[""] * len(header)][: len(header)] for cells in rows)
    return [
        {name: cell for name, cell in zip(header, cells, strict=True) if name}
        for cells in padded
        if any(cells) and [cell.lower() for cell in cells] != header
    ]


def _candidates(source: Path | Frame) -> Iterator[_Candidate]:
    if not isinstance(source, os.PathLike):
        yield _Candidate("", _frame_rows(source))
        return
    path = Path(source)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise CapsjaxError(f"{path}: {error.strerror}") from None
    if path.suffix.lower() in WORKBOOKS:
        for sheet, grid in _sheets(path, data).items():
            for start in range(min(len(grid), _HEADER_WITHIN_LINES)):
                yield _Candidate(sheet, islice(grid, start, None))
    elif path.suffix.lower() in JSON:
        yield _Candidate("", _json_rows(path, _decoded(path, data)))
    else:
        lines = list(io.StringIO(_decoded(path, data), newline=""))
        for start in range(min(len(lines), _HEADER_WITHIN_LINES)):
            for delimiter in _DELIMITERS:
                yield _Candidate("", _delimited_rows(path, lines, start, delimiter))


def _decoded(path: Path, data: bytes) -> str:
    from charset_normalizer import from_bytes

    # No text is too odd to be a table's, and what is valid as UTF-8 is UTF-8.
    readings = from_bytes(data, threshold=1e9, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    best = min(readings, key=lambda r: "utf_8" not in r.could_be_from_charset, default=None)
    # Western words have few accents in a row; another script's bytes would be read as many.
    if best is None or (best.encoding == "cp1252" and re.search(rb"[\x80-\xff]{4}", data)):
        raise CapsjaxError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252; "
            "save the table as 'CSV UTF-8' or as a workbook"
        )
    return str(best)


def _delimited_rows(
    path: Path, lines: list[str], start: int, delimiter: str
) -> Iterator[list[str]]:
    reader = csv.reader(
        islice(lines, start, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    width = None
    try:
        for cells in reader:
            cells = [_unescaped(cell.strip()) for cell in cells]
            width = len(cells) if width is None else width
            if any(cells[width:]):
                raise csv.Error(f"more cells than columns; quote a cell that holds {delimiter!r}")
            yield cells
    except csv.Error as error:
        if width is not None:  # a line that cannot be parsed is merely no header
            raise CapsjaxError(f"{path}, line {start + reader.line_num}: {error}") from None


def _sheets(path: Path, data: bytes) -> dict[str, list[list[str]]]:
    """The cells of each visible sheet. Cells merged down a column all hold the value."""
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        CellError,
        SheetTypeEnum,
        SheetVisibleEnum,
    )

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=path.suffix.lower() != ".ods")
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    except CalamineError as error:
        raise CapsjaxError(f"{path} is not a workbook that can be read: {error}") from None
    grids = {}
    for sheet in sheets:
        grid = grids[sheet.name] = [
            [cell.value if isinstance(cell, CellError) else _unescaped(text(cell)) for cell in row]
            for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in grid[top + 1 : bottom + 1]:
                row[column : column + 1] = grid[top][column : column + 1]
    return grids


def _json_rows(path: Path, content: str) -> Iterator[list[str]]:
    """From an object on each line, one list of objects, or one object of them by name."""
    values, at = [], 0
    decoder, gap = json.JSONDecoder(), re.compile(r"\S")
    try:
        while found := gap.search(content, at):
            value, at = decoder.raw_decode(content, found.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise CapsjaxError(f"{path} is not JSON: {error}") from None
    match values:
        case [list(records)]:
            values = records
        case [dict(named)] if all(isinstance(record, dict) for record in named.values()):
            values = list(named.values())
    if not all(isinstance(record, dict) for record in values):
        raise CapsjaxError(f"{path} is not a table: it needs one JSON object for each row")
    header = list(dict.fromkeys(name for record in values for name in record))
    yield list(map(text, header))
    yield from ([text(record.get(name)) for name in header] for record in values)


def _frame_rows(frame: Frame) -> Iterator[list[str]]:
    """A named index, such as audformat's file, start and end, counts as columns."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise CapsjaxError(f"A table is a path or a pandas frame, not a {type(frame).__name__}.")
    frame = pd.DataFrame(frame)
    if frame.index.names == [None] and frame.index.inferred_type == "string":
        frame = frame.rename_axis("index")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*map(frame.index.get_level_values, levels), *(cells for _, cells in frame.items())]
    yield [text(name) for name in (*levels, *frame.columns)]
    for row in zip(*(column.array for column in columns), strict=True):
        yield ["" if value is pd.NA or value is pd.NaT else text(value) for value in row]
