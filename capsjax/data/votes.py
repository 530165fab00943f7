"""Raters' votes, from a table's `votes_<class>` columns."""

import re
from collections.abc import Mapping, Sequence

from capsjax.data.cells import number
from capsjax.data.columns import Meanings
from capsjax.data.names import class_key, class_name
from capsjax.data.sheets import Table
from capsjax.errors import CapsjaxError

_VOTES = re.compile(r"votes[_ ](?!(?:total|sum|count|all)$)(.+)", re.DOTALL)


def vote_columns(header: Sequence[str]) -> dict[str, str]:
    """The class that each `votes_<class>` column counts."""
    return {name: class_name(match[1]) for name in header if (match := _VOTES.fullmatch(name))}


def voted_classes(table: Table, found: Meanings) -> dict[str, str]:
    """The class of each column of votes, in the labels' own words. `votes_up` counts no class."""
    voted = vote_columns([name for name in table.header if name not in found.values()])
    if "label" not in found:
        return voted
    labels = sorted({class_name(row[found["label"]]) for row in table.rows})
    spelt = {class_key(label): label for label in labels}
    voted = {n: c if c in labels else spelt.get(class_key(c), c) for n, c in voted.items()}
    return voted if set(voted.values()) & set(labels) else {}


def counted_votes(row: dict[str, str], voted: Mapping[str, str], whose: str) -> dict[str, float]:
    votes: dict[str, float] = {}
    for column, name in voted.items():
        try:
            if (count := number(row[column] or "0")) < 0:
                raise ValueError
        except ValueError:
            raise CapsjaxError(f"{whose} has '{row[column]}' for {column}, not a count") from None
        if count:
            votes[name] = votes.get(name, 0) + count
    return votes


def majority(votes: Mapping[str, float]) -> str:
    """The class with the most votes. A tie has none."""
    leaders = [name for name, count in votes.items() if count == max(votes.values())]
    return leaders[0] if len(leaders) == 1 else ""
