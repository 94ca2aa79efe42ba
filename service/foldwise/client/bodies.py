"""Turns the caller's DataFrames, paths and values into request bodies."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, TypeAlias, TypeGuard

from pydantic import BaseModel

from foldwise.errors import Invalid

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"


def is_frame(data: object) -> "TypeGuard[pd.DataFrame]":
    """Without importing pandas: whoever has a DataFrame has done so."""
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_named_row(data: Any) -> bool:
    """Whether this is a dict, or one row of a DataFrame with its columns' names."""
    is_series = type(data).__name__ == "Series"
    return isinstance(data, Mapping) or (is_series and data.index.inferred_type == "string")


def holds_objects(fields: Mapping[str, Any]) -> bool:
    """Whether a job's fields hold scikit-learn's objects, or others that JSON has no form for."""
    cv, scoring = fields.get("cv"), fields.get("scoring")
    named_scorers = isinstance(scoring, Mapping) and "metric" not in scoring
    listed_splits = isinstance(cv, Iterator | list | tuple)
    names = ("estimator", "params", "param_grid", "cv", "nested_cv", "scoring")
    return named_scorers or listed_splits or _is_object([fields.get(name) for name in names])


def _is_object(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(_is_object, value.values() if isinstance(value, Mapping) else value))
    return callable(value) or any(hasattr(value, a) for a in ("get_params", "get_n_splits", "rvs"))


def dataset_id(data: Any) -> str | None:
    """The id that `data` stands for, if any. Text is an id unless it looks like, or is, a file."""
    if isinstance(data, str):
        return data if data.isidentifier() and not Path(data[:255]).is_file() else None
    return getattr(data, "id", None) if not is_frame(data) else None


def as_json(value: Any) -> bytes:
    """JSON, in which NumPy's and pandas' values, ranges and dates may appear."""
    try:
        return json.dumps(value, default=_plain, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise Invalid(f"That cannot be sent as JSON: {error}.") from None


def declared_types(frame: "pd.DataFrame") -> list[str]:
    """The `types` of categorical columns of numbers, which Parquet hands back as plain numbers."""
    return [
        f"{name}:category" for name, dtype in frame.dtypes.items() if is_numeric_category(dtype)
    ]


def is_numeric_category(dtype: Any) -> bool:
    """Whether a column of this dtype is categorical, with numbers for categories."""
    return dtype.name == "category" and dtype.categories.dtype.kind in "iuf"


def with_plain_target(data: Any, target: Any) -> Any:
    """Categories are stored as text, but labels that are numbers should come back as numbers."""
    if is_frame(data) and f"{target}:category" in declared_types(data):
        data = data.rename(columns=str)
        data[target] = data[target].to_numpy()
    return data


@contextmanager
def as_file(table: Table) -> Iterator[IO[bytes]]:
    """A file that can be read again from its start, should the request be repeated."""
    with ExitStack() as stack:
        if is_frame(table):
            file: IO[bytes] = stack.enter_context(TemporaryFile())
            _write_parquet(table, file)
        elif not (file := stack.enter_context(_open(table))).seekable():
            pipe, file = file, stack.enter_context(TemporaryFile())
            copyfileobj(pipe, file)
        file.flush()
        yield file


def _open(path: Any) -> IO[bytes]:
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.", "file") from None


def _write_parquet(frame: "pd.DataFrame", file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = []
    for _, values in frame.items():
        try:
            columns.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # mixed kinds of value, which only text holds
            columns.append(pa.array(values.astype("string"), from_pandas=True))
    pq.write_table(pa.table(columns, names=[str(name) for name in frame.columns]), file)


def _plain(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, BaseModel):
        return value.model_dump()
    if is_named_row(value):
        return dict(value.items())
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    raise Invalid(
        f"Write the {type(value).__name__} as JSON values, such as "
        '{"estimator": "PCA"} for an estimator.'
    )
