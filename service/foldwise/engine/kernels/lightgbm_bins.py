"""Reads the bins that LightGBM has chosen for a dataset, and puts rows into them."""

import ctypes
import struct
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.fast_paths import FastPathUnavailable
from foldwise.engine.kernels.binning import as_slots, column_of, edges_below
from foldwise.engine.kernels.exact_histograms import ShortRows
from foldwise.engine.kernels.jit import entry_point

# The layout of `Dataset::SerializeReference`, in which every field is padded to eight bytes.
_PREAMBLE = 56
_HEADER = struct.Struct("<Q8xi4xi4x")  # its own size, the columns in use, and all columns
_COLUMNS_IN_USE_AT = 88  # in the header, after a list as long as all columns
_GROUP = struct.Struct("<8x?23xi4x")  # whether it keeps its columns apart, and their number
_BIN_MAPPER = struct.Struct("<i4xi20xi28xI4x")  # bins, kind of missing, kind, commonest bin
_MISSING_IS_NAN = 2


class _BinMapper(NamedTuple):
    """LightGBM's class of this name: how one column's values become bins."""

    limits: np.ndarray  # each bin's upper bound, or its category
    categorical: bool
    has_missing: bool  # whether the last bin of a number is for NaN
    commonest: int

    def bins(self, values: np.ndarray) -> np.ndarray:
        missing = np.isnan(values)
        if self.categorical:  # the first bin is for all that is missing, rare or unseen
            order, codes = self.limits.argsort(), np.where(missing, -1, np.trunc(values))
            nearest = order.take(self.limits[order].searchsorted(codes), mode="clip")
            return np.where(self.limits[nearest] == codes, nearest, 0)
        found = edges_below(edges := self.limits[: -1 - self.has_missing], values)
        found[missing] = len(self.limits) - 1 if self.has_missing else edges.searchsorted(0)
        return found


class LightGBMRows(NamedTuple):
    """The training rows and then the scored ones, in the columns that LightGBM can split."""

    bins: np.ndarray  # a row for each column, counted from that column's first slot
    slots: np.ndarray  # a row for each training row
    short: ShortRows
    starts: np.ndarray  # where each column's slots begin, and the last one's end
    categorical: np.ndarray
    has_missing: np.ndarray
    commonest: np.ndarray  # each column's bin that LightGBM finds by subtraction

    @classmethod
    def of(cls, dataset: Any, parts: Sequence[np.ndarray]) -> "LightGBMRows":
        """From a constructed `Dataset`, then its rows and the scored ones."""
        mappers, bundles = _read_mappers(_serialized(dataset))
        if not mappers:
            raise FastPathUnavailable("No column can be split.")
        bins, training = np.empty((len(mappers), sum(map(len, parts))), np.uint32), len(parts[0])
        binned = dict(zip(sorted(mappers), bins, strict=True))
        for column, own in binned.items():
            own[:] = mappers[column].bins(column_of(parts, column))
        for bundle in bundles:
            uncommon = [binned[column][:training] != mappers[column].commonest for column in bundle]
            if np.sum(uncommon, axis=0).max() > 1:
                raise FastPathUnavailable("LightGBM has dropped a value to bundle two columns.")
        limits, *fields = zip(*(mappers[column] for column in binned), strict=True)
        return cls(bins, *as_slots(bins, [*map(len, limits)], training), *map(np.array, fields))


def _read_mappers(data: bytes) -> tuple[dict[int, _BinMapper], list[list[int]]]:
    """The mapper of each column in use, and the columns that share one array of bins."""
    size, used, width = _HEADER.unpack_from(data, _PREAMBLE)
    at = _PREAMBLE + _COLUMNS_IN_USE_AT + _padded(4 * width) + 8
    columns = np.frombuffer(data, "<i4", used, at).tolist()
    mappers, bundles, at = dict[int, _BinMapper](), [], _PREAMBLE + 8 + size
    while len(mappers) < used:
        (apart, count), at = _GROUP.unpack_from(data, at), at + _GROUP.size
        group = columns[len(mappers) : len(mappers) + count]
        bundles += [group] if count > 1 and not apart else []
        for column in group:
            bins, missing, categorical, commonest = _BIN_MAPPER.unpack_from(data, at)
            at += _BIN_MAPPER.size
            limits = np.frombuffer(data, "<i4" if categorical else "<f8", bins, at)
            at += limits.nbytes
            has_missing = missing == _MISSING_IS_NAN and not categorical
            mappers[column] = _BinMapper(limits, bool(categorical), has_missing, commonest)
    return mappers, bundles


def _padded(size: int) -> int:
    return size + -size % 8


def _serialized(dataset: Any) -> bytes:
    """The dataset's description without its rows, which LightGBM gives out a byte at a time."""
    basic, buffer, size = import_module("lightgbm.basic"), ctypes.c_void_p(), ctypes.c_int32()
    serialize = basic._LIB.LGBM_DatasetSerializeReferenceToBinary
    basic._safe_call(serialize(dataset._handle, ctypes.byref(buffer), ctypes.byref(size)))
    signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_int32, ctypes.c_void_p)
    data = np.empty(size.value, dtype=np.uint8)
    try:
        _copy_bytes(signature(("LGBM_ByteBufferGetAt", basic._LIB)), buffer.value, data)
    finally:
        basic._LIB.LGBM_ByteBufferFree(buffer)
    return data.tobytes()


@entry_point
def _copy_bytes(get_byte: Any, buffer: int, data: Any) -> None:
    for at in range(len(data)):
        get_byte(buffer, at, data.ctypes.data + np.uint64(at))
