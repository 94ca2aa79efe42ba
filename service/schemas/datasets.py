"""Tables, and how they were read."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from service.schemas.common import Input, Notice

ColumnType = Literal["number", "category", "boolean", "datetime", "text"]


class Column(BaseModel):
    """One column of a table, or one input of a model."""

    name: str
    type: ColumnType
    missing: int
    distinct: int


class ReadOptions(Input):
    """Query parameters that override what would be read from a file."""

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: str | None = None
    sheet: str | None = None
    date_format: str | None = None
    missing: list[str] | None = None
    types: list[str] | None = None


class ReadAs(BaseModel):
    """What was decided while reading a file."""

    format: str


class Dataset(BaseModel):
    """A stored table."""

    id: str
    name: str
    rows: int
    columns: list[Column]
    read_as: ReadAs
    warnings: list[Notice]
    created_at: datetime | None = Field(description="Null for the built-in samples.")
