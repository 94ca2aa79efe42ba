"""Running counts of a model's inputs and predictions, at almost no cost to a prediction."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from foldwise.serving.drift.profile import TrainingProfile
from foldwise.serving.inputs import KnownCategories, end_to_end, joined
from foldwise.tables.rows import Values

_WHOLE_ROWS = 5000
_WHOLE_VALUES = 500_000
_STRIDE = 101  # a prime, so that rows which come in cycles are sampled evenly


class InputCounts(NamedTuple):
    """Rows in the bins of a profile. A sampled row weighs as much as the rows it stands for."""

    rows: int = 0
    squared_weights: float = 0
    bins: Any = 0  # an array, as `TrainingProfile.count` gives it

    def plus(self, other: "InputCounts") -> "InputCounts":
        squared_weights = self.squared_weights + other.squared_weights
        return InputCounts(self.rows + other.rows, squared_weights, self.bins + other.bins)

    def to_bytes(self, hour: int) -> bytes:
        """The stored form, with the hour since 1970 in which it was last added to."""
        return orjson.dumps([hour, *self], option=orjson.OPT_SERIALIZE_NUMPY)

    @classmethod
    def since(cls, hour: int, *stored: bytes) -> "InputCounts":
        """The sum of those stored counts that are of this hour or later."""
        total = cls()
        for written, rows, squared_weights, bins in map(orjson.loads, filter(None, stored)):
            if written >= hour:
                total = total.plus(cls(rows, squared_weights, np.array(bins) if bins else 0))
        return total


class InputRecorder:
    """Holds answered rows in memory until another thread counts them.

    Up to 5,000 rows between two countings are all kept. Past that it keeps a sample, so that the
    cost of a busy model's monitoring stays a small share of its predictions'.
    """

    def __init__(self, profile: TrainingProfile | None, known: KnownCategories) -> None:
        self.profile, self.known = profile, known
        self.rows = 0
        self._counted = self._skip = 0
        self._samples: deque[tuple[Values, Sequence[Any], float]] = deque()
        self._renew()

    def record(self, values: Values, predictions: Any) -> None:
        """Note answered rows. Any thread may call."""
        rows, skip = len(predictions), self._skip
        self.rows += rows
        if self._allowance > 0:
            self._keep(values, predictions, rows)
        elif skip >= rows:
            self._skip = skip - rows
        elif self.profile:
            self._skip, some = (skip - rows) % _STRIDE, slice(skip, None, _STRIDE)
            # As lists, since a slice of an array would keep the whole of it alive.
            sample: Values = {name: _as_list(cells[some]) for name, cells in values.items()}
            self._samples.append((sample, _as_list(predictions[some]), _STRIDE))

    def take(self) -> InputCounts:
        """The counts of what was recorded since the last call. One thread at a time may call."""
        total = self.rows
        rows, self._counted = total - self._counted, total
        by_weight = defaultdict(list)
        for _ in range(len(self._samples)):
            values, predictions, weight = self._samples.popleft()
            by_weight[weight].append((values, predictions))
        self._renew()
        counts = InputCounts(rows)
        for weight, samples in by_weight.items():
            assert self.profile
            inputs, answers = zip(*samples, strict=True)
            bins = self.profile.count(joined(inputs), whole := end_to_end(answers), self.known)
            counts = counts.plus(InputCounts(0, len(whole) * weight**2, bins * weight))
        return counts

    def _keep(self, values: Values, predictions: Any, rows: int) -> None:
        """All the rows, or as many at random as are allowed: at least the usual share."""
        size = max(self._allowance, rows // _STRIDE + 1)
        self._allowance -= rows
        if rows > size:
            at = np.random.default_rng(self.rows).choice(rows, size, False).tolist()
            values = {name: [cells[i] for i in at] for name, cells in values.items()}
            predictions = [predictions[i] for i in at]
        self._samples.append((values, predictions, max(rows / size, 1)))

    def _renew(self) -> None:
        width = len(self.profile.columns) if self.profile else 0
        self._allowance = width and min(_WHOLE_ROWS, _WHOLE_VALUES // width)


def _as_list(cells: Any) -> list[Any]:
    return cells if isinstance(cells, list) else cells.tolist()
