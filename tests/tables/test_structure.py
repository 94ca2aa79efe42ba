"""Quoting, header rows, row names, empty rows, archives, ARFF and long JSON."""

import csv
import io
import json
import random
import zipfile

import pytest

from foldwise.errors import Invalid, TooLarge
from foldwise.tables import long_json, records
from foldwise.tables.memory import memory_needed
from foldwise.tables.rows import to_rows
from tests.tables.files import (
    NAMES,
    ROWS,
    assert_same,
    clean_frame,
    codes,
    column_of,
    text,
    types,
    values,
    workbook,
)


@pytest.mark.parametrize("separator", "\t|,")
def test_quotes_that_are_only_text_join_no_rows(read, separator):
    cells = ["plain", '"Best laptop', "other", "more", 'screen 15"', "last"]
    content = "".join(f"{n}{separator}{x}\n" for n, x in [("n", "x"), *enumerate(cells)])
    assert values(read(content)) == cells


@pytest.mark.parametrize("cells", [['"open', "b"], ['"Weird" Al', 'a "b" c']])
def test_tabs_need_no_quoting(read, cells):
    assert values(read("n\tx\n" + "".join(f"{n}\t{x}\n" for n, x in enumerate(cells)))) == cells


@pytest.mark.parametrize(
    "dialect",
    [
        {"doublequote": False, "escapechar": "\\"},
        {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL},
        {"escapechar": "\\", "quoting": csv.QUOTE_NONE},
        {"quotechar": "'"},
        {"quotechar": "'", "quoting": csv.QUOTE_NONNUMERIC},
    ],
    ids=str,
)
def test_the_usual_ways_to_quote(read, dialect):
    cells = ["a, b", 'say "hi", now', "it's", "plain", "other"]
    assert values(read(text(rows=list(enumerate(cells)), names=["n", "x"], **dialect))) == cells


def test_standard_quoting_is_not_mistaken(read):
    cells = ["C:\\dir\\", "a\\,b", "'tis", "one\ntwo, three"]
    assert values(read(column_of(*cells))) == cells
    assert values(read(column_of("a\nb,c", "d"))) == ["a\nb,c", "d"]


ANSWERS = "".join(f"{n},{'ab'[n % 2]},{'xy'[n % 2]}\n" for n in range(3, 40, 3))
NUMBERS = "".join(f"r{n},{n}.5,2.5,{n},7\n" for n in range(9))


@pytest.mark.parametrize(
    ("head", "body", "names"),
    [
        ("id,Smoke?,Eat?\n,Response,Response\n", ANSWERS, ["id", "Smoke?", "Eat?"]),
        ("id,Smoke?,Eat?\n,Choice,Choice\n", ANSWERS, ["id", "Smoke?", "Eat?"]),
        ("id,Pets,\n,Cat,Dog\n", ANSWERS, ["id", "Pets Cat", "Pets Dog"]),
        (
            "id,Question,Question\n,Smoke?,Eat?\n",
            ANSWERS,
            ["id", "Question Smoke?", "Question Eat?"],
        ),
        (",Question,Question\nid,Smoke?,Eat?\n", ANSWERS, ["id", "Smoke?", "Eat?"]),
        ('id,Q1,Q2\nYour id,Smoke?,Eat?\n{"ImportId":"a"},b,c\n', ANSWERS, ["id", "Q1", "Q2"]),
        (
            ",2023,,2024,\nid,lo,hi,lo,hi\n",
            NUMBERS,
            ["id", "2023 lo", "2023 hi", "2024 lo", "2024 hi"],
        ),
        (
            "id,a,,b,\n,2023,2024,2023,2024\n",
            NUMBERS,
            ["id", "a 2023", "a 2024", "b 2023", "b 2024"],
        ),
    ],
)
def test_two_header_rows(read, head, body, names):
    table, clean = read(head + body), read(",".join(names) + "\n" + body)
    assert_same(table.frame, clean.frame)
    assert_same(read(head + body, table.columns[1:]).frame, clean.frame[names[1:]])
    one_row = read(head + body.splitlines()[0], table.columns[1:])
    assert_same(one_row.frame, clean.frame[names[1:]][:1])


def test_a_first_row_with_rare_answers_is_data(read):
    assert len(read("id,p,q\n1,rare,rare\n" + ANSWERS).frame) == 14
    assert len(read("id,p,q\n,Response,Response\n" + ANSWERS, skip_rows="none").frame) == 14


@pytest.mark.parametrize("separator", " \t,")
@pytest.mark.parametrize("labels", [["Mazda RX4", "Fiat", "Volvo"], [7, 3, 12]])
def test_row_names_as_r_writes_them(read, separator, labels):
    lines = ['"a";"x"', *(f'"{label}";{n}.5;{n}' for n, label in enumerate(labels))]
    table = read("\n".join(lines).replace(";", separator))
    assert (values(table, "column_1"), values(table)) == (labels, [0, 1, 2])


def test_a_comma_in_every_row_is_no_row_name(read):
    with pytest.raises(Invalid, match="Row 2 has more cells"):
        read("name,age\nLee, Ann,3\nEk, Bo,4\nOz, Cy,5\n")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_row_of_separators_keeps_its_place_in_a_models_input(read, end):
    columns = read("a,x\n1,2\n").columns
    content = 'a,x\n1,2\n,\n\n \n3,4\n"",""\n5,6\n,\n,\n\n'.replace("\n", end)
    assert values(read(content, columns)) == [2, None, 4, None, 6]
    assert values(read(content)) == [2, 4, 6]
    assert values(read(f"{content}Source: our ledger{end}", columns)) == [2, None, 4, None, 6]


def test_empty_rows_of_other_shapes(read):
    columns = read("a,x\n1,2\n").columns
    assert values(read(workbook(s=[["a", "x"], [1, 2], [], [3, 4]]), columns)) == [2, None, 4]
    assert values(read('x\n2\n""\n\n4\n', columns[1:])) == [2, None, 4]
    with pytest.raises(Invalid, match="no rows"):
        read("a,x\n,\n", columns)


def test_spellings_of_one_number(read):
    cells = ["1.1", "1.2", "1.9", "1.10", "2.1"]
    table = read(column_of(*cells))
    assert (values(table), codes(table)) == (cells, ["possible_codes"])
    prices = read(column_of("1.5", "1.50", "2.05"))
    assert (values(prices), codes(prices)) == ([1.5, 1.5, 2.05], ["possible_codes"])
    assert read(column_of(*cells), types=["x:number"]).warnings == []
    assert read(column_of("1.10", "1.20", "1.25", "NA")).warnings == []
    tenths = [f"{n / 10}" for n in range(80, 130)]
    assert read(column_of(*tenths, "9.50")).warnings == []
    assert codes(read(column_of(*tenths, "9.50", "9.51"))) == ["possible_codes"]
    assert values(read(column_of(*tenths, "9.10")))[-1] == "9.10"


def test_reviews_in_a_script_with_no_spaces_are_text(read):
    assert types(read(column_of(*(f"อาหารอร่อยมากและบริการดี{n}" for n in range(9)))))["x"] == "text"


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize("content", [text(), workbook(data=[NAMES, *ROWS])], ids=["csv", "xlsx"])
def test_a_zip_of_one_table(read, content):
    files = {"README.txt": "Hello", "d/": "", "d/table": content, "__MACOSX/d/._table": "x"}
    assert_same(read(zipped(files)).frame, clean_frame())


def test_a_zip_of_several_tables(read):
    content = zipped({"d/train.csv": "x\n1\n", "d/test.csv": "x\n2\n"})
    with pytest.raises(Invalid, match=r"'d/train.csv', 'd/test.csv'. Set sheet"):
        read(content)
    for sheet in ("d/test.csv", "test.csv", "test", "2"):
        assert values(read(content, sheet=sheet)) == [2]


def test_a_zip_is_judged_by_its_unpacked_size(read, save):
    content = zipped({"a.csv": "x\n" + "1\n" * 5_000_000})
    assert memory_needed(save(content)) > 50_000_000
    with pytest.raises(TooLarge):
        read(content, limits={"max_unpacked_mb": 2})


def test_arff(read):
    content = (
        "% about it\n@RELATION r\n@attribute 'the size' real\n@ATTRIBUTE x {no, 'yes, it\\'s'}\n"
        "@attribute k {1,2}\n\n@data\n1.5,no,2\n% more\n?, 'yes, it\\'s',1\n{0 2.5}\n"
    )
    table = read(content)
    assert [list(row.values()) for row in to_rows(table.frame)] == [
        [1.5, "no", "2"],
        [None, "yes, it's", "1"],
        [2.5, "no", "1"],
    ]
    assert_same(read(content, table.columns).frame, table.frame)
    with pytest.raises(Invalid, match="Line 12 has 2 values"):
        read(content + "1,no\n")


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(long_json, "_PIECE", 60)
    monkeypatch.setattr(records, "_CELLS_AT_ONCE", 10)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("seed", range(30))
def test_json_parsed_in_pieces_is_json_parsed_whole(seed):
    rng = random.Random(seed)

    def draw(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice([1, 2.5e10, None, "},{", "],[", '"' * 200, "\\", [], {}])
        items = [draw(depth - 1) for _ in range(rng.randrange(9))]
        return rng.choice([items, {f"k{at},": item for at, item in enumerate(items)}])

    document = draw(4)
    (parsed,) = long_json.json_values(
        io.StringIO(json.dumps(document, indent=rng.choice([None, 1])))
    )
    assert json.dumps(parsed, default=long_json.unpacked) == json.dumps(document)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("orient", ["records", "split", "columns", "index", "table"])
def test_long_json_in_each_layout(read, orient):
    frame = clean_frame().iloc[[0, 1, 2, 3, 4, 5] * 60].reset_index(drop=True)
    options = {"index": False} if orient == "table" else {}
    assert_same(read(frame.to_json(orient=orient, date_format="iso", **options)).frame, frame)


@pytest.mark.usefixtures("small_pieces")
def test_records_may_change_far_down(read):
    rows = [{"a": 1, "b": 1}] * 300 + [{"a": 1.5, "B": "x", "late": True}] * 300
    table = read(json.dumps(rows))
    assert to_rows(table.frame)[::599] == [
        {"a": 1, "b": "1", "late": None},
        {"a": 1.5, "b": "x", "late": True},
    ]
    with pytest.raises(Invalid, match="not valid at line 1203, character 3"):
        read(json.dumps(rows, indent=1).replace('"a": 1.5', "oops", 1))
