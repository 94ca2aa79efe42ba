"""Times of day, zones, centuries and numbers that are dates."""

import json
from datetime import datetime, time

import pandas as pd
import pyarrow as pa
import pytest

from foldwise.errors import Invalid
from foldwise.tables.conform import conform
from foldwise.tables.rows import RowReader, to_frame, to_rows
from tests.tables.files import codes, column_of, parquet, types, values, workbook


def by_each_route(read, table, cell):
    """What one cell becomes in a file, in a JSON file and in a row, which must agree."""
    columns = table.columns[-1:]
    found = [
        values(read(column_of(cell), columns))[0],
        values(read(json.dumps([{"x": cell}]), columns))[0],
        to_rows(to_frame(RowReader(columns).read([[cell]]), columns))[0]["x"],
    ]
    assert found == found[:1] * 3
    return found[0]


def refused(read, table, cell, problem):
    columns = table.columns[-1:]
    with pytest.raises(Invalid, match=problem) as in_file:
        read(column_of(cell), columns)
    with pytest.raises(Invalid, match=problem) as in_row:
        RowReader(columns).read([[cell]])
    assert [(e.value.row, e.value.column) for e in (in_file, in_row)] == [(2, "x"), (1, "x")]


def test_a_time_of_day_is_hours_by_every_route(read):
    table = read(column_of("14:35", "0:15", "12:00 AM", "9:30:36", ""))
    hours = (14 * 60 + 35) / 60
    assert (types(table)["x"], values(table)) == ("number", [hours, 0.25, 0, 9.51, None])
    for cell in ("14:35", "14:35:00", "2:35 PM", "2:35p.m.", "14h35", "14.35.00", hours):
        assert by_each_route(read, table, cell) == hours
    for content in (workbook(s=[["x"], [time(14, 35)]]), parquet(pa.table({"x": [time(14, 35)]}))):
        assert values(read(content)) == values(read(content, table.columns[1:])) == [hours]
    for cell in ("25:00", 1435, "14:35 AM"):
        refused(read, table, cell, "not a time of day")


def test_what_is_not_a_time_of_day(read):
    assert types(read(column_of("3:2", "1:0")))["x"] == "category"
    assert types(read(column_of("5m", "12h")))["x"] == "category"
    assert types(read(column_of(*(f"18.{n:02}.00" for n in range(60)))))["x"] == "number"


@pytest.mark.parametrize("spelling", ["2024-01-31T18:00+09:00", "31/01/2024 18:00:00 +0900"])
def test_a_column_remembers_its_zone(read, spelling):
    table = read(column_of(spelling))
    assert table.columns[1].time_zone == "+09:00"
    for cell in (spelling, "2024-01-31 18:00", "2024-01-31T09:00:00Z", 1706691600000):
        assert by_each_route(read, table, cell) == values(table)[0] == "2024-01-31T18:00:00"
    stored = read(column_of("2024-01-31T09:00:00Z"))
    frame = conform(stored.frame, table.columns, stored=stored.columns)
    assert frame["x"][0] == datetime(2024, 1, 31, 18)


def test_an_offset_that_cannot_be_placed_is_refused(read):
    table = read(column_of("2024-01-31 18:00"))
    for cell in ("2024-01-31T18:00+09:00", "2024-01-31T18:00Z", "Wed, 31 Jan 2024 18:00:00 GMT"):
        refused(read, table, cell, "had no offset")
    assert by_each_route(read, table, "2024-01-31") == "2024-01-31T00:00:00"


def test_summer_time(read):
    local = ["2024-01-15T08:00:00", "2024-07-15T08:00:00"]
    frame = pd.DataFrame({"x": pd.to_datetime(local).tz_localize("Europe/Berlin")})
    files = frame.to_csv(index=False), frame.to_parquet()
    written, named = map(read, files)
    assert (written.columns[0].utc_offsets, named.columns[0].time_zone) == (
        ["+01:00", "+02:00"],
        "Europe/Berlin",
    )
    for table in (written, named):
        assert [values(table), *(values(read(file, table.columns)) for file in files)] == [
            local
        ] * 3
        assert by_each_route(read, table, "2024-07-15T08:00+02:00") == local[1]
    assert by_each_route(read, named, "2024-07-15T06:00Z") == local[1]
    for cell in ("2024-07-15T06:00Z", 1721023200000):
        refused(read, written, cell, r"had \+01:00 or \+02:00")


def test_dates_of_several_places_go_to_utc(read):
    table = read(column_of("2024-01-31T18:00+09:00", "2024-01-31T04:00-05:00"))
    assert (values(table), codes(table)) == (["2024-01-31T09:00:00"] * 2, ["mixed_time_zones"])


@pytest.mark.parametrize("unit", [1000, 10**6, 10**9])
def test_counts_since_1970(read, unit):
    table = read(column_of("2024-01-31"))
    assert by_each_route(read, table, 1706724000 * unit) == "2024-01-31T18:00:00"
    assert by_each_route(read, table, -86_400_000) == "1969-12-31T00:00:00"
    refused(read, table, 20240131, "not a date")


@pytest.mark.parametrize(
    ("name", "cells", "years"),
    [
        ("date of birth", ["15/06/55", "20/01/99", "21/01/04"], [1955, 1999, 2004]),
        ("x", ["15-Jun-62", "15-Jun-75", "15-Jun-2062"], [1962, 1975, 2062]),
        ("x", [f"15/06/{year}" for year in range(20, 60)], list(range(2020, 2060))),
    ],
)
def test_the_century_of_short_years(read, name, cells, years):
    content = "\n".join([name, *cells])
    table = read(content)
    assert (list(table.frame[name].dt.year), codes(table)) == (years, ["ambiguous_century"])
    assert read(f"{name}\n{cells[0]}", table.columns).frame[name][0].year == years[0]
    settled = read(content, latest_year=2068)
    assert (settled.frame[name][0].year, settled.warnings) == (2000 + years[0] % 100, [])


@pytest.mark.parametrize("spelling", ["{}.{}", "{:02}.{}", "{},{}", "{}/{}", "{:02}-{}"])
def test_months_are_in_time_order(read, spelling):
    months = [(month, year) for year in (2019, 2020) for month in range(1, 13)]
    table = read(column_of(*(spelling.format(*month) for month in months)))
    assert list(table.frame["x"]) == [datetime(year, month, 1) for month, year in months]
    assert by_each_route(read, table, spelling.format(10, 2020)) == "2020-10-01T00:00:00"


def test_months_that_a_sheet_holds_as_numbers(read):
    table = read(workbook(s=[["x"], [11.2019], [12.2019], [1.202], [2.202]]))
    assert list(table.frame["x"].dt.year) == [2019, 2019, 2020, 2020]
    assert by_each_route(read, table, 1.202) == "2020-01-01T00:00:00"


def test_weeks_and_rates_are_not_months(read):
    assert types(read(column_of("51.2015", "52.2015", "1.2016", "2.2016")))["x"] == "category"
    assert types(read(column_of("1.2015", "1.2016", "1.1998", "1.2031")))["x"] == "number"


def test_a_currency_sign_is_read_but_a_new_percent_sign_is_not(read):
    table = read(column_of("5.5", "7"))
    assert [by_each_route(read, table, c) for c in ("$5.50", "5.50 €", "-£1,200.5")] == [
        5.5,
        5.5,
        -1200.5,
    ]
    refused(read, table, "40%", "40 or 0.4")
