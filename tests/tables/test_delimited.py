"""Splitting text into rows and columns, and finding the header."""

import csv
import random

import pytest

from foldwise.errors import Invalid
from tests.tables.files import codes, text, values


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1\n2\n", {"column_1": [1, 2]}),
        ("1,2,3\n", {"column_1": [1], "column_2": [2], "column_3": [3]}),
        ("name\nAnn Lee\nBo Ek\n", {"name": ["Ann Lee", "Bo Ek"]}),
        ("name\nLee, Ann\nEk, Bo\nOz, Cy\n", {"name": ["Lee, Ann", "Ek, Bo", "Oz, Cy"]}),
        ("price\n1,5\n2,5\n3,25\n", {"price": [1.5, 2.5, 3.25]}),
        ("1,5;2,3\n2,5;3,1\n", {"column_1": [1.5, 2.5], "column_2": [2.3, 3.1]}),
        ("1,a;b\n2,c;d\n", {"column_1": [1, 2], "column_2": ["a;b", "c;d"]}),
        ("at,n\n1.5 2.5,3\n2.5 3.5,4\n", {"at": ["1.5 2.5", "2.5 3.5"], "n": [3, 4]}),
        ("room\tn\nRoom 1\t5\nRoom 2\t6\n", {"room": ["Room 1", "Room 2"], "n": [5, 6]}),
        (
            '1.5  8\t"a b"\n12.5 4\t"c"\n',
            {"column_1": [1.5, 12.5], "column_2": [8, 4], "column_3": ["a b", "c"]},
        ),
        (
            '"a" "b"\n"1" 1.5 7\n"2" 2.5 9\n"3" 4 5\n',
            {"column_1": [1, 2, 3], "a": [1.5, 2.5, 4], "b": [7, 9, 5]},
        ),
        (",a\n0,1.5\n1,2.5\n", {"column_1": [0, 1], "a": [1.5, 2.5]}),
        ("a,a,,a_2,A\n1,2,3,4,5\n", {"a": [1], "a_3": [2], "column_3": [3], "a_2": [4], "A": [5]}),
        ("[id],[x]\n1,2\n", {"[id]": [1], "[x]": [2]}),
        ('a,b\n1,"two\nlines"\n2,5" nail\n', {"a": [1, 2], "b": ["two\nlines", '5" nail']}),
        ("a,b,c\n1,,\n2,x,3\n", {"a": [1, 2], "b": [None, "x"], "c": [None, 3]}),
        ("color,size\nred,S\nblue,S\n", {"color": ["red", "blue"], "size": ["S", "S"]}),
        ("Towns\nwho,town\nAl,Rome\nBo,Oslo\n", {"who": ["Al", "Bo"], "town": ["Rome", "Oslo"]}),
        ("At:,2024-01-01\nBy:,me\na,b\n1,2\n3,4\n5,6\n", {"a": [1, 3, 5], "b": [2, 4, 6]}),
    ],
)
def test_shapes(read, content, expected):
    table = read(content)
    assert {name: values(table, name) for name in table.frame} == expected


@pytest.mark.parametrize(
    ("content", "has_header"),
    [("land,2019,2020\nDE,1,2\nFR,3,9\n", True), ("x,s\nx,y\nb,s\nx,y\n", False)],
)
def test_a_doubtful_header_is_reported_and_the_option_settles_it(read, content, has_header):
    table = read(content)
    assert (table.read_as.header, codes(table)) == (has_header, ["ambiguous_header"])
    assert read(content, header=not has_header).read_as.header is not has_header
    assert read(content, header=has_header).warnings == []


def test_options_override(read):
    content = "x:y\nleft:right\n1:2\n3:4\n5:6\n"
    table = read(content, separator=":", header="2", skip_rows="4")
    assert table.frame.to_dict("list") == {"left": [1, 5], "right": [2, 6]}
    assert (table.warnings, table.read_as.skipped_rows) == ([], [1, 4])


def test_a_last_row_named_total_stays_unless_it_adds_up(read):
    firms = "firm,x\nBP,1\nShell,2\nEni,4\nTotal,{}\n"
    assert values(read(firms.format(7))) == [1, 2, 4]
    assert values(read(firms.format(7), skip_rows="none")) == [1, 2, 4, 7]
    kept = read(firms.format(9))
    assert values(kept) == [1, 2, 4, 9]
    assert "skip_rows to 5" in kept.warnings[0].message


def test_a_short_row_is_reported(read):
    table = read("a,b,x\n1,2,3\n\n4,5\n6,7,8\n")
    assert values(table) == [3, None, 8]
    assert table.warnings[0].message.startswith("Row 4 ends before column 'x'")


@pytest.mark.parametrize("before", [1, 1000])
@pytest.mark.parametrize(
    ("row", "problem"),
    [("1,2,3", "has more cells"), ('1,"open', "opens a quote"), ('1,"a\n2,b\n3,"c"', "opens a")],
)
def test_a_row_that_cannot_be_placed_is_refused(read, before, row, problem):
    with pytest.raises(Invalid, match=f"Row {before + 2} {problem}"):
        read("a,b\n" + "1,2\n" * before + row + "\n4,5\n6,7\n")


def test_a_gap_in_aligned_columns_is_refused(read):
    with pytest.raises(Invalid, match="Row 3 has fewer cells"):
        read("a  b  c\n1  2  3\n4     6\n7  8  9\n")


def test_late_irregular_rows_lose_nothing(read):
    table = read("a,x\n" + "1,w\n" * 500 + '2,y,,\n3, "p,q"\n4,a,long,row\n', skip_rows="504")
    assert values(table) == ["w"] * 500 + ["y", "p,q"]


@pytest.mark.parametrize("seed", range(20))
def test_any_text_survives_quoting(read, seed):
    rng = random.Random(seed)
    cells = ["q" + "".join(rng.choices("ab ,;\t|\"\n'\\", k=8)) + "z" for _ in range(30)]
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    rows = [[at, cell, at / 4] for at, cell in enumerate(cells)]
    content = text(rng.choice(",;\t|"), rows=rows, names=["n", "x", "v"], quoting=quoting)
    assert values(read(content)) == cells
