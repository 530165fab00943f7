"""Which column of a table means what."""

import re
from collections.abc import Collection, Mapping, Sequence

from capsjax.data.cells import ambiguous_number, seconds
from capsjax.data.names import class_key, class_name, listed, plain, role_names, value_key
from capsjax.data.sheets import Table
from capsjax.errors import CapsjaxError

_UNIT = "(time)?(s|sec|secs|seconds|ms)?"
# The usual names of each meaning, the likeliest first, without their spaces and punctuation.
USUAL = {
    "id": "id",
    "path": "path (file|wav|audio|audiofile|relative|full)?paths? files? file?names? wav audio"
    " (wav|audio)(file|filename|name) fname index",
    "label": "labels? emotions? emo class (emo|emotion|class)(label|name|class|category)",
    "speaker": "speaker (speaker|spk|actor|talker)(id|name)? (subject|participant)(id)?",
    "sentence": "sentence sentenceid statement",
    "start": f"start (segment)?(start|begin|onset){_UNIT}",
    "end": f"end (segment)?(end|stop){_UNIT}",
    "split": "split (data)?split partition subset set",
    "fold": "fold",
}

Meanings = Mapping[str, str]


def column_key(name: str) -> str:
    """Equal for `Speaker ID`, `speaker_id` and `speakerId`."""
    return re.sub(r"[\W_]+", "", class_name(name))


def usual_meaning(name: str) -> str | None:
    return next((meaning for meaning in USUAL if candidates(meaning, [name], {})), None)


def candidates(meaning: str, header: Sequence[str], chosen: Meanings) -> list[str]:
    """The columns that could have this meaning, the likeliest first."""
    if meaning in chosen:
        return _called(chosen[meaning], header)
    taken = {column for name in chosen.values() for column in _called(name, header)}
    keys = {name: column_key(name) for name in sorted(header) if name not in taken}
    found = (n for usual in USUAL[meaning].split() for n in keys if re.fullmatch(usual, keys[n]))
    return list(dict.fromkeys(found))


def _called(name: str, header: Sequence[str]) -> list[str]:
    alike = [column for column in header if name and column_key(column) == column_key(name)]
    return [column for column in alike if column == name.lower()] or alike


def find_meanings(
    table: Table, chosen: Meanings, wanted: Collection[str], where: str
) -> dict[str, str]:
    """The column for each meaning that the table has. `chosen` overrules the usual names."""
    for name in chosen.values():
        if name and not _called(name, table.header):
            raise CapsjaxError(f"{where} has no column '{name}'; it has {listed(table.header, 30)}")
    found = {}
    for meaning in wanted:
        names = candidates(meaning, table.header, chosen)
        if meaning not in chosen:
            names = [name for name in names if _fits(meaning, name, table)]
        # An empty column gives way to one that is filled in.
        names = [name for name in names if any(row[name] for row in table.rows)] or names[:1]
        if _disagree(meaning, names, table):
            raise CapsjaxError(
                f"in {where}, the columns {listed(names)} could each be the {meaning}; "
                f"choose one, as in --columns {meaning}={names[-1]}"
            )
        if names:
            found[meaning] = names[0]
    return found | _other_times(table.header, found, chosen)


def _fits(meaning: str, name: str, table: Table) -> bool:
    if meaning == "id":
        # Only a table in the form of `inspect --out` names its clips. Any other `id` may be a row
        # number, which would make the split depend on the order of the rows.
        if not {"path", "label", "speaker", "start", "end"} <= set(table.header):
            return False
        named = {(r[name], r["path"], r["start"], r["end"]) for r in table.rows if r[name]}
        return len(named) == len({id for id, *_ in named})
    if meaning == "split" and name != "split":
        words = {row[name] for row in table.rows} - {""}
        return bool(words) and len(role_names(words)) == len(words)
    return True


def _disagree(meaning: str, names: list[str], table: Table) -> bool:
    if len(names) < 2 or meaning == "path" or (meaning != "label" and names[0] == meaning):
        return False
    rows = {tuple(row[name] for name in names) for row in table.rows}
    if meaning == "label":
        return any(len(set(map(class_key, cells))) > 1 for cells in rows)
    rows = {tuple(map(value_key, cells)) for cells in rows}
    return any(len(set(column)) < len(rows) for column in zip(*rows, strict=True))


def _other_times(header: Sequence[str], found: Meanings, chosen: Meanings) -> dict[str, str]:
    """`offset` ends what an onset starts, and starts what has a duration."""
    if "end" in found or "end" in chosen:
        return {}
    offset, duration = (
        next((name for name in header if re.fullmatch(word + _UNIT, column_key(name))), None)
        for word in ("offset", "duration")
    )
    if "start" in found and offset:
        return {"end": offset}
    start = found.get("start") or ("start" not in chosen and offset)
    return {"start": start, "duration": duration} if start and duration else {}


def other_columns(header: Sequence[str], used: Collection[str]) -> dict[str, str]:
    """The name under which each remaining column travels, which no table would mistake."""
    names: dict[str, str] = {}
    for column in sorted(set(header) - set(used)):
        if not re.fullmatch(r"unnamed: \d+", column):  # the row numbers of a saved frame
            name = re.sub(r"\s+", "_", plain(column))
            # `set` and its like are taken for the split only by their values.
            while name in ("split", *names.values()) or usual_meaning(name) not in (None, "split"):
                name = f"other_{name}"
            names[column] = name
    return names


def spans(table: Table, found: Meanings, where: str) -> list[tuple[float | None, float | None]]:
    """Each row's start and end in seconds. Both are None for a whole file."""
    names = {key: found[key] for key in ("start", "end", "duration") if key in found}
    if cell := ambiguous_number(row[name] for row in table.rows for name in names.values()):
        raise CapsjaxError(
            f"{where}: the time '{cell}' is ambiguous, as others have another decimal mark; "
            "write the times one way, without a mark between thousands"
        )
    units = {name: "ms" if column_key(name).endswith("ms") else "" for name in names.values()}
    any_start = "start" in names and any(row[names["start"]] for row in table.rows)

    def span(row: dict[str, str]) -> tuple[float | None, float | None]:
        clip = row.get(found.get("path", "")) or row.get(found.get("id", ""))
        times = {}
        for key, name in names.items():
            try:
                times[key] = seconds(row[name], units[name])
            except ValueError:
                raise CapsjaxError(
                    f"{where}: the {name} of '{clip}' is '{row[name]}', not a time such as 62.5 or "
                    "00:01:02.5. If the table lists no segments, pass --columns start= end="
                ) from None
        if "start" in times and times["start"] is None and times.get("end") and any_start:
            raise CapsjaxError(
                f"{where}: '{clip}' has an end but no start; write 0 if that is meant"
            )
        start, end = times.get("start") or 0.0, times.get("end")
        if (duration := times.get("duration")) is not None:
            end = round(start + duration, 9)
        if end is not None and end <= start:
            raise CapsjaxError(f"{where}: '{clip}' starts at {start:g} s and ends at {end:g} s")
        return (start, end) if start or end else (None, None)

    return list(map(span, table.rows))
