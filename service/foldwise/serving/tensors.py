"""The Open Inference Protocol's tensors, in JSON or in Triton's binary extension."""

import io
import math
import struct
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from foldwise.errors import Invalid
from foldwise.schemas.lazy_list import Items, LazyList, list_of
from foldwise.schemas.models import Model
from foldwise.schemas.protocols import Datatype, InputTensor, TensorMetadata
from foldwise.serving.inputs import by_column
from foldwise.serving.outputs import FORMATS, Outputs
from foldwise.tables.names import find_column, listed, shown

_DTYPES = {
    "BOOL": "?",
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}
_OF_COLUMN: dict[str, Datatype] = {"number": "FP64", "boolean": "BOOL"}
_OF_LABEL: dict[type, Datatype] = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
_LENGTH = struct.Struct("<I")
_AT_ONCE = 1024


def inputs_of(model: Model) -> list[TensorMetadata]:
    """One tensor for each column."""
    return [
        TensorMetadata(name=c.name, datatype=_OF_COLUMN.get(c.type, "BYTES"), shape=[-1, 1])
        for c in model.columns
    ]


def outputs_of(model: Model, outputs: Outputs) -> list[TensorMetadata]:
    """One tensor for each output, with the columns that the output has in CSV."""
    label_type = _OF_LABEL[type(model.classes[0]) if model.classes else float]
    return [
        TensorMetadata(
            name=form.method,
            datatype=label_type if name == "predictions" else "FP64",
            shape=[-1, len(form.csv_columns(model))],
        )
        for name, form in FORMATS.items()
        if name in outputs
    ]


def rows_of(inputs: list[InputTensor], binary: bytes, model: Model) -> Items:
    """The rows in one matrix, or in a tensor for each column. `binary` follows the JSON."""
    unread = io.BytesIO(binary)
    cells = {tensor.name: _cells(tensor, unread, len(binary)) for tensor in inputs}
    if len(cells) < len(inputs) or unread.read(1):
        raise Invalid("Send each input once, and no bytes but those that the inputs declare.")
    names, first = [column.name for column in model.columns], inputs[0]
    is_column = find_column(first.name, names) and first.shape[1:] in ([], [1])
    if len(inputs) == 1 and not is_column:
        return _of_matrix(first, cells[first.name], names)
    if wide := [tensor.name for tensor in inputs if tensor.shape[1:] not in ([], [1])]:
        raise Invalid(f"Input {shown(wide[0])} must be one column: give it the shape [rows, 1].")
    return by_column(cells)


def as_bytes(cells: np.ndarray, datatype: Datatype) -> bytes:
    """Some of an output's values, as the binary extension sends them."""
    if datatype == "BYTES":
        return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, cells.tolist()))
    return cells.astype(_DTYPES[datatype]).tobytes()


def _of_matrix(tensor: InputTensor, cells: Items, names: list[str]) -> Items:
    width = len(names)
    if tensor.shape[-1] != width and (width > 1 or len(tensor.shape) > 1):
        raise Invalid(
            f"Input {shown(tensor.name)} has the shape {tensor.shape}. Send [rows, {width}] with "
            f"the columns {listed(names, 30)}, or one input for each of them."
        )
    return list_of(
        len(cells) // width, lambda: map(list, zip(*[iter(cells)] * width, strict=True)), width
    )


def _cells(tensor: InputTensor, unread: io.BytesIO, most: int) -> Items:
    size = tensor.parameters.binary_data_size if tensor.parameters else None
    cells: Items
    try:
        if size is not None:
            cells = _decode(_exactly(unread, min(size, most + 1)), tensor.datatype)
        elif isinstance(data := tensor.data or [], LazyList):
            cells = LazyList(sum(1 for _ in _flat(data)), partial(_flat, data))
        else:
            cells = list(_flat(data))
    except ValueError:
        raise Invalid(
            f"The bytes of input {shown(tensor.name)} are not {tensor.datatype} values. "
            "Check its binary_data_size, and send text as UTF-8."
        ) from None
    if len(cells) != math.prod(tensor.shape):
        raise Invalid(
            f"Input {shown(tensor.name)} has {len(cells)} values, which do not fill its shape, "
            f"{tensor.shape}. Correct one or the other."
        )
    return cells


def _flat(values: Items) -> Iterator[Any]:
    return (cell for each in values for cell in (each if isinstance(each, list) else (each,)))


def _decode(data: bytes, datatype: Datatype) -> Items:
    if datatype == "BYTES":
        return LazyList(sum(1 for _ in _texts(data)), partial(_texts, data))
    cells = np.frombuffer(data, _DTYPES[datatype])
    starts = range(0, len(cells), _AT_ONCE)
    return LazyList(
        len(cells), lambda: chain.from_iterable(cells[at : at + _AT_ONCE].tolist() for at in starts)
    )


def _texts(data: bytes) -> Iterator[str]:
    unread = io.BytesIO(data)
    while unread.tell() < len(data):
        (size,) = _LENGTH.unpack(_exactly(unread, _LENGTH.size))
        yield _exactly(unread, size).decode()


def _exactly(unread: io.BytesIO, size: int) -> bytes:
    if len(data := unread.read(size)) != size:
        raise ValueError
    return data
