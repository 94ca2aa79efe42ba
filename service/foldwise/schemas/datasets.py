"""Tables, and how they were read."""

import re
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, field_validator, model_validator

from foldwise.errors import did_you_mean
from foldwise.schemas.common import Input, Notice, optional

ColumnType = Literal["number", "category", "boolean", "datetime", "text"]
DecimalMark = Literal[".", ","]

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


class Column(BaseModel):
    """One column of a table, or one input of a model.

    The optional fields record how the column was written, so that later files and rows, however
    small, are read the same way.
    """

    name: str
    type: ColumnType
    missing: int
    distinct: int
    date_format: str | None = optional("How its dates were written, unless the year came first.")
    latest_year: int | None = optional("The last year that two digits stand for, unless 2068.")
    time_zone: str | None = optional(
        "The zone whose clock its dates are held in, such as `Asia/Tokyo`, `+09:00` or `UTC`. "
        "A date with another offset is converted to it."
    )
    utc_offsets: list[str] | None = optional(
        "In place of `time_zone`, the winter and summer offsets that its dates were written with. "
        "Each is held as its clock read, and any other offset is refused."
    )
    time_of_day: bool | None = optional(
        "True if its numbers are hours since midnight: 14:30 is 14.5."
    )
    decimal: DecimalMark | None = optional("Its decimal mark, if its numbers held commas.")
    unit: str | None = optional("The sign or unit beside its numbers, such as `%`.")
    missing_values: list[str] | None = optional("What meant missing, besides the usual markers.")
    kept_values: list[str] | None = optional("Usual missing markers that are values here.")
    encoding: str | None = optional("The encoding of its file, unless that was Unicode.")
    subheader: str | None = optional("What stood under its name, in a second header row.")
    headerless_width: int | None = optional("The number of columns in its file, if unnamed.")
    read_by: Literal["0.1.0"] | None = optional(
        "Set if that release read the column. A model's input is then read as it was by it."
    )


class ReadOptions(Input):
    """Query parameters that override what would be read from a file. An empty one is unset."""

    # No `examples`: the OpenAPI page would send them with every trial request.
    separator: str | None = Field(
        None, description="One character, or `tab`, or `space` for any run of spaces and tabs."
    )
    decimal: DecimalMark | None = Field(
        None, description="The decimal mark. The other mark then separates thousands."
    )
    encoding: str | None = Field(None, description="Of a text file, such as `shift_jis`.")
    header: str | None = Field(
        None,
        description="`true`, `false`, or the number of the row that holds the names, from 1.",
    )
    sheet: str | None = Field(
        None,
        description="A workbook's sheet or a zip's file, by name or by number from 1. "
        "Default: the first table.",
    )
    date_format: str | None = Field(
        None, max_length=100, description="A `strptime` format, such as `%d/%m/%Y`."
    )
    latest_year: int | None = Field(
        None,
        ge=1999,
        le=2068,
        description="The last year that two digits stand for. With 2030, `55` is 1955.",
    )
    missing: list[str] | None = Field(
        None,
        description="More values that mean missing, such as `-200`. "
        "`!NA` keeps the usual marker `NA` as a value. Repeat it for each.",
    )
    types: list[str] | None = Field(
        None,
        description="`COLUMN:TYPE`, such as `zip:category`. Repeat it for each column. "
        "The types are number, category, boolean, datetime and text.",
    )
    skip_rows: str | None = Field(
        None,
        description="Rows to leave out, such as `2,153`, or `none`. Either way, "
        "no row is left out for looking like units, totals or a note.",
    )

    @model_validator(mode="before")
    @classmethod
    def _unset_empty(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {name: None if value in ("", [], [""]) else value for name, value in data.items()}

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = value and _SEPARATORS.get(value.lower(), value)
        if value and (len(value) != 1 or not value.isascii() or value in '"\r\n\0'):
            raise ValueError("Use one ASCII character other than a quote, or `tab` or `space`.")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf_8")
        except (LookupError, ValueError):
            raise ValueError(f"Unknown encoding {value!r}. Use one such as cp1252.") from None
        return value

    @field_validator("header", mode="before")
    @classmethod
    def _flag_or_row(cls, value: Any) -> str | None:
        if value is None:
            return None
        text = str(value).strip().lower()
        text = {"yes": "true", "no": "false", "none": "false"}.get(text, text)
        if not re.fullmatch(r"true|false|[1-9][0-9]{0,3}", text):
            raise ValueError("Use true, false, or the number of the header row, from 1 to 9999.")
        return text

    @field_validator("date_format")
    @classmethod
    def _strptime_format(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            datetime.strptime(datetime(2024, 1, 31).astimezone().strftime(value), value)
            if "%y" in value.lower():
                return value
        except (ValueError, re.error):
            pass
        raise ValueError("Use a strptime format with a year, such as %d/%m/%Y or %m/%d/%Y.")

    @field_validator("types")
    @classmethod
    def _column_and_type(cls, value: list[str] | None) -> list[str] | None:
        for entry in value or ():
            name, _, kind = entry.rpartition(":")
            if not name:
                raise ValueError(f"Write {entry!r} as COLUMN:TYPE, such as zip:category.")
            if kind not in get_args(ColumnType):
                hint = did_you_mean(kind, get_args(ColumnType))
                raise ValueError(f"Unknown type {kind!r}.{hint}")
        return value

    @field_validator("skip_rows")
    @classmethod
    def _row_numbers(cls, value: str | None) -> str | None:
        if value and not re.fullmatch(r"none|[0-9]{1,12}(, ?[0-9]{1,12})*", value):
            raise ValueError("Use row numbers such as 2,153, or none.")
        return value


class ReadAs(BaseModel):
    """What was decided while reading a file. Fields that do not apply are left out."""

    format: str = Field(
        description="`csv`, `xlsx`, `xls`, `parquet`, `json`, `jsonl`, `arff` or `sample`."
    )
    compression: str | None = optional("`gzip` or `zip`, if the file was packed.")
    encoding: str | None = optional("Of a text file.")
    separator: str | None = optional("A space stands for any run of spaces and tabs.")
    decimal: DecimalMark | None = optional("The decimal mark of numbers written as text.")
    sheet: str | None = optional("The sheet, or the file of a zip, that was read.")
    header: bool | None = optional("Whether a row held the names.")
    header_row: int | None = optional("That row, counted from 1 as a spreadsheet shows it.")
    header_rows: int | None = optional("2, if the row under it held names too.")
    renamed: bool | None = optional(
        "True if some column's name is not the very text of its header."
    )
    quote: str | None = optional(
        "What encloses a cell, unless quoting is standard. Empty for nothing."
    )
    escape: str | None = optional("What escapes the next character, if anything does.")
    skipped_rows: list[int] | None = optional("Titles, units, totals and notes: the first 100.")
    empty_rows: int | None = optional("How many rows held nothing and were left out.")
    empty_columns: list[int] | None = optional("Those with no name and no values, counted from 1.")
    date_formats: dict[str, str] | None = optional("By column, unless the year came first.")


class Dataset(BaseModel):
    """A stored table."""

    id: str
    name: str
    rows: int
    columns: list[Column]
    read_as: ReadAs
    options: dict[str, Any] = Field({}, description="The reading options that were given.")
    can_reread: bool = Field(
        False, description="Whether the file was kept, so that it can be read with other options."
    )
    warnings: list[Notice]
    created_at: datetime | None = Field(description="Null for the built-in samples.")
