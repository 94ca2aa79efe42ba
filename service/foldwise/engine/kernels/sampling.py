"""The rows and columns that scikit-learn, LightGBM and XGBoost draw, from the same generators."""

import math
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from foldwise.engine.kernels.intrinsics import pointer
from foldwise.engine.kernels.jit import inlined

LIGHTGBM_BLOCK = 1024  # rows that share a generator


@inlined
def _sklearn_step(state: np.ndarray) -> int:
    """scikit-learn's xorshift generator, `our_rand_r`."""
    word = state[0]
    word ^= (word << 13) & 0xFFFFFFFF
    word ^= word >> 17
    word ^= (word << 5) & 0xFFFFFFFF
    state[0] = word
    return word & 0x7FFFFFFF


@inlined
def sklearn_draw(state: np.ndarray, low: int, high: int) -> int:
    """scikit-learn's `rand_int`."""
    return low + int(np.uint32(_sklearn_step(state)) % np.uint32(high - low))


@inlined
def sklearn_uniform(state: np.ndarray, low: float, high: float) -> float:
    """scikit-learn's `rand_uniform`."""
    return (high - low) * _sklearn_step(state) / 0x7FFFFFFF + low


class ColumnsForEachNode:
    """The columns that histogram boosting's nodes try in turn under `max_features`, drawn ahead."""

    def __init__(self, width: int, share: float, generator: np.random.Generator) -> None:
        self._marks = (np.arange(width) < math.ceil(share * width)).astype(np.uint8)
        self._start, self._generator = generator, deepcopy(generator)
        self._is_sample, self._used = share < 1, 0
        self._ahead = self._draw(self._generator, 0)

    def ahead(self, nodes: int) -> np.ndarray:
        """A row for each of at least so many of the next nodes."""
        if len(self._ahead) < nodes:
            self._ahead = np.concatenate([self._ahead, self._draw(self._generator, 2 * nodes)])
        return self._ahead

    def use(self, nodes: int) -> None:
        if self._is_sample:
            self._ahead, self._used = self._ahead[nodes:], self._used + nodes

    def generator(self) -> np.random.Generator:
        """As it would be after drawing only the rows that were used."""
        generator = deepcopy(self._start)
        for _ in range(self._used):
            generator.shuffle(self._marks.copy())
        return generator

    def _draw(self, generator: np.random.Generator, nodes: int) -> np.ndarray:
        return generator.permuted(np.tile(self._marks, (nodes, 1)), axis=1)


@inlined
def _lightgbm_step(state: int) -> int:
    return (214013 * state + 2531011) & 0xFFFFFFFF


def _lightgbm_states(state: int) -> Iterator[int]:
    """LightGBM's `Random`, a linear congruential generator."""
    while True:
        yield (state := _lightgbm_step.py_func(state))


def lightgbm_seeds(random_state: int | None) -> tuple[int, int]:
    """The seeds of rows and of columns: LightGBM's defaults, or its second and fourth draws."""
    if random_state is None:
        return 3, 2
    states = _lightgbm_states(int(random_state))
    drawn = [(next(states) >> 16 & 0x7FFF) % 0x7FFF for _ in range(4)]
    return drawn[1], drawn[3]


def lightgbm_columns(width: int, share: float, seed: int) -> Iterator[np.ndarray]:
    """Whether each column is drawn, tree after tree: by selection sampling, or Floyd's method."""
    states, wanted = _lightgbm_states(seed), max(int(width * share + 0.5), 1)
    while True:
        drawn = set(range(width)) if wanted == width else set()
        if 1 < wanted < width and wanted > width / math.log2(wanted):
            for column, state in zip(range(width), states, strict=False):
                if (state >> 16 & 0x7FFF) / 0x8000 < (wanted - len(drawn)) / (width - column):
                    drawn.add(column)
        elif wanted < width:
            for last, state in zip(range(width - wanted, width), states, strict=False):
                column = (state & 0x7FFFFFFF) % (last + 1)
                drawn.add(last if column in drawn else column)
        yield _marked(list(drawn), width)


@inlined
def draw_lightgbm_rows(drawn: Any, count: int, share: float, states: Any) -> int:
    """Mark the rows of the next bag, and move on each block's generator. Gives their number."""
    total = 0
    for block in range(len(states)):
        state, marks = states[block], pointer(drawn)
        for row in range(block * LIGHTGBM_BLOCK, min(count, (block + 1) * LIGHTGBM_BLOCK)):
            state = _lightgbm_step(state)
            marks[row] = is_drawn = (state >> 16 & 0x7FFF) < share * 0x8000
            total += is_drawn
        states[block] = state
    return total


def mersenne_twister(seed: int) -> Iterator[int]:
    """The outputs of C++'s `std::mt19937`."""
    generator = np.random.RandomState(seed % 2**32)
    while True:
        yield from generator.randint(2**32, size=256, dtype=np.uint32).tolist()


def xgboost_columns(width: int, share: float, seed: int) -> Iterator[np.ndarray]:
    """Whether each column is drawn, tree after tree: the first ones after `std::shuffle`.

    That is GCC's, which takes two swaps from one draw while their choices fit in 32 bits.
    """
    outputs, wanted = mersenne_twister(seed), max(int(np.float32(share) * np.float32(width)), 1)
    while True:
        order = list(range(width))
        partners = [] if width % 2 or wanted == width else [_below(2, outputs)]
        for at in range(1 + len(partners), width if wanted < width else 0, 2):
            partners += divmod(_below((at + 1) * (at + 2), outputs), at + 2)
        for at, partner in enumerate(partners, start=1):
            order[at], order[partner] = order[partner], order[at]
        yield _marked(order[:wanted], width)


def _below(limit: int, outputs: Iterator[int]) -> int:
    """GCC's `uniform_int_distribution`, which is Lemire's method."""
    products = (output * limit for output in outputs)
    return next(each >> 32 for each in products if each % 2**32 >= 2**32 % limit)


@inlined
def draw_xgboost_rows(drawn: Any, count: int, share: float, seed: int) -> None:
    """Mark a tree's rows: `std::bernoulli_distribution` on XGBoost's `RandomReplace` generator."""
    state, marks = np.uint64(max(seed, 1)), pointer(drawn)
    for row in range(count):
        state = state * np.uint64(16807) & np.uint64(2**63 - 1)
        marks[row] = np.float64(np.int64(state) - 1) < share * 2.0**63


def _marked(columns: list[int], width: int) -> np.ndarray:
    marks = np.zeros(width, dtype=np.uint8)
    marks[columns] = 1
    return marks
