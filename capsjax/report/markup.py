"""A table as Markdown or LaTeX, in which users' text stays text."""

import re

from capsjax.report.tables import Table

_MARKDOWN = re.compile(r"[\\`*_|<>\[\]&$~]|:(?=[\w+-]+:)|^[#+=-](?!\d)|(?<=^\d)[.)](?= )")
_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*`"}  # after a row's end, [ and * are arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))

    rows = [[*map(escape, row)] for row in (table.header, *table.rows)]
    rows.insert(1, ["---", *["--:"] * (len(table.header) - 1)])
    return "\n".join([escape(table.title), "", *(f"| {' | '.join(row)} |" for row in rows), ""])


def latex(table: Table) -> str:
    """Needs the package booktabs."""

    def escape(text: str) -> str:
        return re.sub(r"-(?=-)", "-{}", _one_line(text).translate(_LATEX))

    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (table.header, *table.rows))
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join([f"% {_one_line(table.title)}", *lines, ""])


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
