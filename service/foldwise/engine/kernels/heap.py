"""A binary heap of positions in an array of records, with the greatest `gain` first.

Equal gains leave it in the order of Python's `heapq`, which is also that of GCC's `std::pop_heap`.
"""

from typing import Any

import numpy as np

from foldwise.engine.kernels.jit import inlined


@inlined
def heap_push(heap: Any, place: int, entry: int, records: Any) -> None:
    """Let an entry rise from an empty place."""
    while place and records[entry].gain > records[heap[(place - 1) // 2]].gain:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = entry


@inlined
def heap_pop(heap: Any, remaining: int, records: Any) -> int:
    """Take the first entry: its gap sinks to the bottom, and the last entry rises from there."""
    first, place = heap[0], np.int64(0)
    while 2 * place + 1 < remaining:
        left = 2 * place + 1
        is_last = left + 1 == remaining
        child = left + (not (is_last or records[heap[left]].gain > records[heap[left + 1]].gain))
        heap[place], place = heap[child], child
    heap_push(heap, place, heap[remaining], records)
    return first
