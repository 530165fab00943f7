import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capsjax.data.cells import seconds
from capsjax.data.tables import number, read_table, write_table
from capsjax.errors import CapsjaxError


def test_formulas_are_escaped_and_numbers_are_not(tmp_path):
    row = ["=1+1", "+a", "-a", "@a", "\t=a", "<b>x</b>", -1, np.float32(-0.5), None]
    write_table(tmp_path / "t.csv", ["=h"], [row])
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines())) == [
        ["'=h"],
        ["'=1+1", "'+a", "'-a", "'@a", "'\t=a'", "<b>x</b>", "-1", "-0.5", ""],
    ]


@given(st.lists(st.text("'=-+@\",;\t\r\n\0\u2028 é怒1"), min_size=1))
def test_our_own_tables_read_back_exactly(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    cells = [
        *cells,
        "'=1",
        "''-",
        "'a",
        "NA",
        " a",
        "a\n",
        "' a '",
        "=a '",
        "Ã©",
        "# coding: cp1252",
    ]
    write_table(path, ["row", "text"], enumerate(cells))
    assert [row["text"] for row in read_table(path, ["text"])] == cells


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_table(tmp_path / "t.csv", ["a"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_table(tmp_path / "t.csv", ["a"], ([1 / n] for n in (1, 0)))
    assert read_table(tmp_path / "t.csv", ["a"]) == [{"a": "1"}]
    assert len(list(tmp_path.iterdir())) == 1


def test_a_header_may_hold_any_text(tmp_path):
    header = ["id", "p_very\nangry", 'p_"a";b', "p_=x"]
    write_table(tmp_path / "t.csv", header, [range(4)])
    assert read_table(tmp_path / "t.csv", ["id"]) == [dict(zip(header, "0123", strict=True))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_excels_exports_give_the_same_text(tmp_path, encoding):
    names = ["Zoë", "Muñoz", "Conceição", "Hélène’s", "Søren"]
    (tmp_path / "t.txt").write_bytes("\r\n".join(["a\tb", *names]).encode(encoding))
    assert [row["a"] for row in read_table(tmp_path / "t.txt", ["a", "b"])] == names


@pytest.mark.parametrize(
    ("word", "encoding"), [("гнев", "cp1251"), ("生气", "gbk"), ("분노", "cp949")]
)
def test_another_scripts_code_page_is_not_read_as_western(tmp_path, word, encoding):
    (tmp_path / "t.csv").write_bytes(f"a,b\n1,{word}\n".encode(encoding))
    with pytest.raises(CapsjaxError, match="CSV UTF-8"):
        read_table(tmp_path / "t.csv", ["a"])


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["0.5", "0,5", ".5", "5E-1", "5,0e-01", "50%", "50 %", "０．５", " 0.5 "], 0.5),
        (["1234.5", "1,234.5", "1.234,5", "1\u00a0234,5"], 1234.5),
        (["-1.234", "−1,234"], -1.234),
        (["1,000,000", "1.000.000"], 1e6),
    ],
)
def test_numbers_as_spreadsheets_write_them(cells, value):
    assert [number(cell) for cell in cells] == [value] * len(cells)


@pytest.mark.parametrize("cell", ["", "nan", "inf", "n/a", "1,2,3", "1 2", "1_0", "about 1", "%"])
def test_what_is_no_number_is_refused(cell):
    with pytest.raises(ValueError):
        number(cell)


@pytest.mark.parametrize(
    "cell",
    ["62.5", "62,5", "62.5 s", "62500ms", "1:02.5", "00:01:02,500", "0 days 00:01:02.500000"],
)
def test_times_as_people_and_pandas_write_them(cell):
    assert seconds(cell) == 62.5
