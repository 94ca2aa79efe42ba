"""Files and stored datasets as the input of a model."""

import json

import pandas as pd
import pyarrow as pa
import pytest

from foldwise.errors import Invalid
from foldwise.schemas.datasets import Column, ReadOptions
from foldwise.settings import Settings
from foldwise.tables.conform import conform
from foldwise.tables.names import find_column
from foldwise.tables.read import read_batches
from foldwise.tables.rows import to_rows
from tests.tables.files import (
    assert_same,
    clean_frame,
    column_of,
    parquet,
    text,
    values,
    workbook,
)

TRAINING = "Zip Code,Région,x\n00501,NA,1.5\n10001,EU,2.5\n"


def test_columns_match_by_name_and_keep_their_types(read):
    columns = read(TRAINING).columns
    for content in (
        "X,other, RE\u0301GION ,zipcode\n3,?!,NA,10001\n",
        '{"x": "3", "région": "NA", "ZIP CODE": 10001.0}',
        workbook(data=[["x", "Région", "Zip Code"], [3, "NA", 10001]]),
    ):
        table = read(content, columns)
        assert to_rows(table.frame) == [{"Zip Code": "10001", "Région": "NA", "x": 3}]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("Zip Code,Regions,x\n1,EU,2\n", "lacks the column 'Région'.*Did you mean 'Regions'"),
        ("zip code,ZIP CODE,Région,x\n1,2,EU,3\n", "no clear match for column 'Zip Code'"),
        ("Zip Code,Région,x\n1,EU,2\n\n1,EU,lots\n", "Row 4, column 'x' holds 'lots'"),
        ("Zip Code,Région,x\n1,EU,inf\n", "Row 2, column 'x' holds 'inf'"),
        ("00501,EU,2\n", "lacks the columns"),
    ],
)
def test_refusals(read, content, problem):
    with pytest.raises(Invalid, match=problem):
        read(content, read(TRAINING).columns)


def test_named_columns_go_by_position_only_on_request(read):
    table = read("00501,EU,2\n", read(TRAINING).columns, header="false")
    assert values(table, "Zip Code") == ["00501"]


def test_one_name_does_not_serve_twins(read):
    columns = read("a,A\n1,2\n").columns
    assert to_rows(read("A,a\n2,1\n", columns).frame) == [{"a": 1, "A": 2}]
    with pytest.raises(Invalid, match="lacks the column 'A'"):
        read("a,b\n1,2\n", columns)


def test_find_column():
    assert find_column(" petal WIDTH", ["Petal Width", "x"]) == "Petal Width"
    assert find_column("A", ["a", "A"]) == "A"
    assert find_column("ab", ["Ab", "AB"]) is find_column("ab", ["a_b"]) is None


def test_one_text_column_is_not_split(read):
    columns = read("x,y\ngood stuff,1\n").columns[:1]
    assert values(read("x\na,b\nc,d\ne,f\n", columns)) == ["a,b", "c,d", "e,f"]


def test_small_files_are_read_as_the_training_file_was(read):
    columns = read("at;x\n25/01/2024;1.234,5\n").columns
    row = {"at": "2024-02-01T00:00:00", "x": 1234}
    assert to_rows(read("at;x\n01/02/2024;1.234\n", columns).frame) == [row]
    assert values(read("at;x\n01/02/2024;1,234\n", columns)) == [1.234]
    assert to_rows(read("at,x\n2024-02-01,1234.0\n", columns).frame) == [row]
    both = read("at;x\n02/01/2024;1\n02/25/2024;1\n", columns)
    assert values(both, "at") == ["2024-02-01T00:00:00", "2024-02-25T00:00:00"]


@pytest.mark.parametrize(
    ("trained", "sent", "option"),
    [
        ("2024-01-25", "01/02/2024", {"date_format": "%d/%m/%Y"}),
        ("1.5", "1,234", {"decimal": ","}),
        ("1,5", "1.234", {"decimal": "."}),
    ],
)
def test_input_that_nothing_settles_is_refused(read, trained, sent, option):
    columns = read(column_of(trained)).columns
    with pytest.raises(Invalid, match=f"Row 2, column 'x'.*Set {next(iter(option))}"):
        read(column_of(sent), columns)
    assert values(read(column_of(sent), columns, **option))[0] in (1.234, "2024-02-01T00:00:00")


@pytest.mark.parametrize("target", range(4))
@pytest.mark.parametrize("unused", [None, *range(4)])
def test_a_file_with_no_header_goes_back_with_or_without_its_target(read, target, unused):
    rows = [["10", "21", "37", "48"], ["15", "26", "32", "43"]]
    trained = read(text(rows=rows, names=None))
    inputs = [column for at, column in enumerate(trained.columns) if at not in (target, unused)]
    expected, name = trained.frame[[column.name for column in inputs]], f"column_{target + 1}"
    for gone in ((), (target,), (target, unused)):
        sent = [[cell for at, cell in enumerate(row) if at not in gone] for row in rows]
        content = text(rows=sent, names=None)
        assert_same(read(content, inputs, name).frame, expected)
        assert_same(read(content.splitlines()[0], inputs, name).frame, expected[:1])
        assert_same(conform(read(content).frame, inputs, name), expected)


def test_unnamed_columns_are_never_placed_by_a_guess(read):
    columns = read("10,21,37,48\n").columns
    with pytest.raises(Invalid, match="no header and 3 columns"):
        read("1,2,3\n", columns[1:3])
    with pytest.raises(Invalid, match="lacks 'column_4'"):
        read("1,2,3\n", columns)


LONG = pd.DataFrame({"n": range(25_000), "x": [f"{n % 700:05}" + "w" * 90 for n in range(25_000)]})
LONG_FILES = {
    "csv": lambda: LONG.to_csv(index=False),
    "csv with a late long row": lambda: LONG.to_csv(index=False).rstrip() + ",,\n",
    "csv with totals": lambda: LONG.to_csv(index=False) + "Total,\n",
    "aligned": lambda: LONG.to_csv(index=False, sep=" "),
    "jsonl": lambda: "\n".join(map(json.dumps, to_rows(LONG))),
    "parquet": lambda: parquet(pa.Table.from_pandas(LONG), row_group_size=7000),
}


@pytest.mark.parametrize("name", LONG_FILES)
def test_batches_add_up_to_the_table(read, save, name):
    columns = read("n,x\n1,a\n").columns
    path = save(LONG_FILES[name]())
    batches = list(read_batches(path, ReadOptions(), Settings(), columns, rows=4000))
    assert max(map(len, batches)) == 4000
    assert_same(pd.concat(batches, ignore_index=True), LONG)


def test_batches_come_before_a_late_fault_and_keep_one_date_order(read, save):
    columns = read("x\n25/01/2024\n").columns
    path = save('{"x": "01/02/2024"}\n' * 3 + '{"x": "01/25/2024"}\n')
    batches = read_batches(path, ReadOptions(), Settings(), columns, rows=3)
    assert len(next(batches)) == 3
    with pytest.raises(Invalid, match="set date_format"):
        next(batches)


def test_conform(read):
    columns = read(text()).columns
    stored = clean_frame().iloc[:, ::-1].rename(columns=str.upper).assign(other=1)
    assert_same(conform(stored, columns), clean_frame())
    assert_same(conform(stored[:0], columns), clean_frame()[:0])
    assert_same(conform(stored.astype("str"), columns), clean_frame())
    with pytest.raises(Invalid, match="The dataset lacks the column 'city'"):
        conform(stored.drop(columns="CITY"), columns)
    with pytest.raises(Invalid, match="Row 1, column 'amount' holds 'Zürich'"):
        conform(stored.assign(AMOUNT=stored["CITY"]), columns)


@pytest.mark.parametrize("trained_on", [["1 kg", "2 kg"], [f"{n} lb" for n in range(30)]])
def test_stored_numbers_do_not_conform_to_a_column_of_other_units(read, trained_on):
    new = read(column_of(*(f"{n} kg" for n in range(30))))
    assert conform(new.frame, new.columns, stored=new.columns).equals(new.frame)
    with pytest.raises(Invalid, match="holds numbers in kg"):
        conform(new.frame, read(column_of(*trained_on)).columns, stored=new.columns)


@pytest.mark.parametrize("kind", ["number", "category", "boolean", "datetime", "text"])
def test_a_column_of_nothing_conforms_to_any_type(read, kind):
    column = Column(name="x", type=kind, missing=0, distinct=0)
    assert to_rows(conform(read(column_of("")).frame, [column])) == [{"x": None}]


def test_stored_numbers_conform_to_categories():
    column = Column(name="x", type="category", missing=0, distinct=2)
    frame = conform(pd.DataFrame({"x": [1.0, 2.5, None]}), [column])
    assert to_rows(frame) == [{"x": "1"}, {"x": "2.5"}, {"x": None}]
