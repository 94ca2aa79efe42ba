"""Encodings, workbooks, Parquet and JSON, and files that are damaged or too large."""

import gzip
import json
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from pydantic import ValidationError

from foldwise.errors import Invalid, TooLarge
from foldwise.schemas.datasets import ReadOptions
from foldwise.tables.parquet import from_parquet, to_parquet
from foldwise.tables.rows import to_rows
from tests.tables.files import (
    NAMES,
    ROWS,
    clean_frame,
    codes,
    column_of,
    parquet,
    rezipped,
    text,
    types,
    values,
    workbook,
)


def test_gbk(read):
    table = read("颜色,密度,结果\n青绿,0.697,是\n乌黑,0.774,否\n浅白,0.556,是\n".encode("gbk"))
    assert values(table, "颜色") == ["青绿", "乌黑", "浅白"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r"])
def test_the_first_accent_may_come_late(read, encoding, end):
    content = f"n,x{end}" + f"1,plain words here{end}" * 70_000 + f"2,café crème{end}"
    assert read(content.encode(encoding)).frame["x"].iloc[-1] == "café crème"


def test_symbols_in_utf8(read):
    assert list(read("town,temp °C,area m²\nOslo,3.5,12\nRome,21.0,30\n").frame)[1] == "temp °C"


def test_a_close_call_between_encodings_is_reported(read):
    content = column_of("Köln", "Bonn").encode("cp1252")
    assert codes(read(content)) == ["ambiguous_encoding"]
    table = read(content, encoding="cp1252")
    assert (values(table), table.warnings) == (["Köln", "Bonn"], [])


def test_the_encoding_option(read):
    content = column_of("Москва", "Тула").encode("cp1251")
    assert values(read(content, encoding="cp1251")) == ["Москва", "Тула"]
    with pytest.raises(Invalid, match="not valid utf-8"):
        read(content, encoding="utf8")


def test_sheets(read):
    content = workbook(cover=[["Our export"]], data=[NAMES, *ROWS], more=[["x"], [1], [2]])
    table = read(content)
    assert (table.read_as.sheet, codes(table)) == ("data", ["other_sheets"])
    assert values(read(content, sheet="More")) == values(read(content, sheet="3")) == [1, 2]
    with pytest.raises(Invalid, match="Did you mean 'data'"):
        read(content, sheet="dta")


def test_workbook_cells_keep_their_meaning(read):
    rows = [
        ["zip", "x", "at", 2024],
        ["00501", 1.234, date(2024, 1, 2), 5],
        [10001, "#DIV/0!", datetime(2024, 1, 2, 3, 4), 6],
        [10002, "n/a", None, 9],
    ]
    table = read(workbook(data=rows))
    assert values(table, "zip") == ["00501", "10001", "10002"]
    assert values(table) == [1.234, None, None]
    assert values(table, "at") == ["2024-01-02T00:00:00", "2024-01-02T03:04:00", None]
    assert table.frame["2024"].dtype == "int64"


@pytest.mark.parametrize(
    ("array", "kind", "expected"),
    [
        (pa.array([1, None], pa.int8()), "number", [1, None]),
        (pa.array([2**64 - 1, 1], pa.uint64()), "category", [str(2**64 - 1), "1"]),
        (pa.array([0.5, float("nan"), float("inf")], pa.float32()), "number", [0.5, None, None]),
        (pa.array([Decimal("1.234"), None]), "number", [1.234, None]),
        (pa.array([timedelta(minutes=1)]), "number", [60]),
        (pa.array(["1", "2", None]).dictionary_encode(), "category", ["1", "2", None]),
        (pa.array([b"a", b""]), "category", ["a", None]),
        (pa.array([time(1, 30)]), "number", [1.5]),
        (pa.array([[1, 2]]), "category", ["[1, 2]"]),
        (pa.array([None, None]), "category", [None, None]),
        (pa.array([True, None]), "boolean", [True, None]),
        (pa.array([date(2024, 1, 2)]), "datetime", ["2024-01-02T00:00:00"]),
        (
            pa.array([datetime(2024, 1, 2, 5, tzinfo=timezone(timedelta(hours=2)))]),
            "datetime",
            ["2024-01-02T05:00:00"],
        ),
        (
            pa.array([datetime(2024, 1, 2, tzinfo=UTC)], pa.timestamp("ns")),
            "datetime",
            ["2024-01-02T00:00:00"],
        ),
    ],
)
def test_parquet_types(read, array, kind, expected):
    content = parquet(pa.table({"x": array}))
    table = read(content)
    assert (types(table)["x"], values(table)) == (kind, expected)
    assert values(read(content, table.columns)) == expected


def test_json_values(read):
    records = [{"x": 1, "big": 10**30, "tags": ["a"]}, {"x": "2.5", "big": 1}, {"x": ""}]
    table = read(json.dumps(records))
    assert values(table) == [1, 2.5, None]
    assert values(table, "big") == [str(10**30), "1", None]
    assert values(table, "tags") == ['["a"]', None, None]
    assert codes(table) == ["nested_values", "huge_integers"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "no rows"),
        ("\n \n", "no rows"),
        ("a,b\n", "no rows"),
        ("[]", "no rows"),
        (workbook(data=[]), "no rows"),
        (parquet(pa.table({"x": pa.array([], pa.int8())})), "no rows"),
        ('{"a": 1}\n{"a": 2}\n{"a": }\n', "not valid at line 3"),
        ('[{"a": 1}, 2]', "Row 2 is not a JSON object"),
        ('[{"a": "\\ud800"}]', "not valid Unicode"),
        ("[" * 100_000, "nested too deeply"),
        (gzip.compress(text().encode())[:-20], "cut short"),
        (workbook(data=ROWS)[:-50], "damaged"),
        (rezipped(workbook(data=ROWS), b"</row>", b"</"), "damaged"),
        (b"PK\x05\x06" + bytes(18), "holds no table"),
        (to_parquet(clean_frame())[:-9], "cannot be read"),
        (b"%PDF-1.7\n", "a PDF"),
        (bytes(range(256)), "not valid utf-8 text"),
    ],
    ids=lambda value: repr(value)[:20] if not isinstance(value, bytes) else "bytes",
)
def test_refusals_name_the_cause(read, content, problem):
    with pytest.raises(Invalid, match=problem):
        read(content)


BOMBS = {
    "gzip": lambda: gzip.compress(b"a\n" + b"x" * 3_000_000),
    "padded rows": lambda: "a," * 999 + "a\n" + "1,2\n" * 1000,
    "sparse json": lambda: json.dumps([{f"k{n}": 1} for n in range(1000)]),
    "xlsx": lambda: rezipped(workbook(data=ROWS), b"</sheetData>", b" " * 3_000_000),
    "far xlsx cell": lambda: rezipped(workbook(data=[["a"], [1]]), b'"A2"', b'"ZZZ1048576"'),
    "repeated xlsx text": lambda: workbook(data=[["x" * 30_000]] * 100),
    "parquet rows": lambda: parquet(pa.table({"x": pa.repeat(0, 300_000)})),
    "repeated parquet text": lambda: parquet(pa.table({"x": pa.repeat("x" * 30_000, 100)})),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_may_not_unpack_past_the_limit(read, name):
    content = BOMBS[name]()
    assert len(content) < 100_000
    with pytest.raises(TooLarge, match="MAX_UNPACKED_MB"):
        read(content, limits={"max_unpacked_mb": 2})


FILES = {
    "csv": text().encode(),
    "quoted csv": text(quoting=1).encode(),
    "json": json.dumps(to_rows(clean_frame())).encode(),
    "xlsx": workbook(data=[NAMES, *ROWS]),
    "parquet": to_parquet(clean_frame()),
}


@pytest.mark.parametrize("name", FILES)
def test_the_column_limit(read, name):
    assert len(read(FILES[name], limits={"max_columns": 6}).columns) == 6
    with pytest.raises(TooLarge, match="more than 5 columns"):
        read(FILES[name], limits={"max_columns": 5})


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(read, name):
    rng = random.Random(0)
    for _ in range(40):
        content = bytearray(FILES[name])
        for _ in range(rng.randint(1, 4)):
            content[rng.randrange(len(content))] = rng.choice(b'\0\n\r ",;.-09e[{\xff')
        try:
            table = read(bytes(content))
        except (Invalid, TooLarge):
            continue
        assert to_rows(from_parquet(to_parquet(table.frame))) == to_rows(table.frame)


@pytest.mark.parametrize(
    "option",
    [
        {"separator": "ab"},
        {"separator": '"'},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"header": "0"},
        {"date_format": "DD/MM/YYYY"},
        {"date_format": "%Y %Y"},
        {"types": ["zip"]},
        {"types": ["zip:string"]},
        {"skip_rows": "last"},
    ],
)
def test_bad_options_are_refused(option):
    with pytest.raises(ValidationError, match=next(iter(option))):
        ReadOptions(**option)


def test_options_as_a_form_sends_them():
    assert ReadOptions(separator="", decimal="", types=[""]) == ReadOptions()
    assert ReadOptions(separator="tab").separator == "\t"
