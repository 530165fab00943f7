"""A cell as text, as a number or as a time, in the ways that people and programs write them."""

import datetime
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from numbers import Integral, Real

_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d*)?"
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_SECONDS_IN = {"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 1000}


def text(value: object) -> str:
    """A workbook's, frame's or JSON's value as it would be typed: 3.0 is `3`, and NaN is empty."""
    if isinstance(value, Mapping) and "path" in value:  # Hugging Face's audio column
        return text(value["path"])
    if isinstance(value, datetime.timedelta):
        return text(value.total_seconds())
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def number(cell: str) -> float:
    """A finite number such as `0.5`, `0,5`, `5E-1`, `50%` or `1.234,5`, or else a ValueError.

    A single comma or point is the decimal mark.
    """
    typed = unicodedata.normalize("NFKC", cell).replace("−", "-").strip()
    digits = typed.removesuffix("%").rstrip()
    if digits.count(",") + digits.count(".") > 1 or " " in digits:
        for group, mark in ((",", "."), (".", ","), (" ", ".,")):
            if re.fullmatch(_GROUPED.format(f"[{group}]", f"[{mark}]"), digits):
                digits = digits.replace(group, "")
                break
    value = math.nan if "_" in digits else float(digits.replace(",", "."))
    if not math.isfinite(value):
        raise ValueError(f"'{cell}' is not a number")
    return value / 100 if typed.endswith("%") else value


def seconds(cell: str, unit: str = "") -> float | None:
    """A time such as `62.5`, `62500 ms`, `1:02.5` or `0 days 00:01:02.5`; None for no time."""
    cell = unicodedata.normalize("NFKC", cell).lower()
    if cell in ("", "nat", "nan", "na"):
        return None
    cell = re.sub(r"(?<=days)$", " 0:00:00", cell)  # how pandas writes a column of zeros
    if match := _CLOCK.fullmatch(cell):
        days, hours, minutes, rest = (number(part or "0") for part in match.groups())
        return round(((days * 24 + hours) * 60 + minutes) * 60 + rest, 9)
    match = re.fullmatch(r"([^%]*\d\.?) ?([a-z]*)", cell)
    if not match or match[2] not in _SECONDS_IN or (value := number(match[1])) < 0:
        raise ValueError(f"'{cell}' is not a time")
    return value / _SECONDS_IN[match[2] or unit]


def ambiguous_number(cells: Iterable[str]) -> str | None:
    """A cell such as `1,234` among others that take the other mark for their decimals."""
    cells = list(cells)
    for mark, other in (",.", ".,"):
        if any(re.fullmatch(rf"[^:]*[{other}](\d\d?|\d{{4,}})", cell) for cell in cells):
            grouped = re.compile(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}")
            if found := next(filter(grouped.fullmatch, cells), None):
                return found
    return None
