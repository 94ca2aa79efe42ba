"""XGBoost's `hist` trees (Chen and Guestrin, 2016), as far as a search needs: their predictions.

The cuts and the first margin come from XGBoost. Each histogram adds its rows in order, and the
child with the larger hessian gets its own by subtraction, as there, so every rounding is the same.
Scored rows go down each tree as it grows, and no tree is kept. `sweeps/xgboost.py` lists what is
covered.
"""

import json
import math
from collections.abc import Sequence
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.kernels.binning import as_slots, column_of, edges_below
from foldwise.engine.kernels.exact_histograms import ShortRows, fill_node_histogram
from foldwise.engine.kernels.intrinsics import offset, pointer
from foldwise.engine.kernels.jit import entry_point, inlined
from foldwise.engine.kernels.row_lists import PLACES, divide_rows, start_rows
from foldwise.engine.kernels.sampling import draw_xgboost_rows, mersenne_twister, xgboost_columns
from foldwise.engine.kernels.sums import PAIR, new_histograms
from foldwise.engine.kernels.xgboost_splits import EXTRA_SLOTS, find_split, node_weight

_ONE, _LEAST_GAIN, _TINY, _LARGEST_EXPONENT = map(np.float32, (1, 1e-6, 1e-16, 88.7))
_LEAST_SHIFT = np.finfo(np.float32).tiny  # where training starts to look for softmax's maximum
_NODE = np.dtype(
    [(name, np.int64) for name in (*PLACES, "depth", "exact")]
    + [(side + sums, float) for side in ("", "left_", "right_") for sums in ("gradient", "hessian")]
    + [("merit", np.float32), ("gain", np.float32)]
)


class CutRows(NamedTuple):
    """The training rows and then the scored ones, as slots of XGBoost's cuts."""

    bins: np.ndarray  # a row for each column, counted from that column's first slot
    slots: np.ndarray  # a row for each training row
    short: ShortRows
    starts: np.ndarray  # where each column's slots begin, and the last one's end
    categorical: np.ndarray
    has_missing: bool  # among the training rows

    @classmethod
    def of(cls, matrix: Any, parts: Sequence[np.ndarray]) -> "CutRows":
        """From a `QuantileDMatrix`, then its rows and the scored ones in single precision."""
        (ends, cuts), (training, width) = matrix.get_quantile_cut(), parts[0].shape
        categorical = np.array([kind == "c" for kind in matrix.feature_types or "q" * width])
        bins, sizes = np.empty((width, sum(map(len, parts))), dtype=np.uint32), []
        for column, own in enumerate(np.split(cuts, ends[1:-1].astype(int))):
            # A number's cuts begin with a value below all others. Category n has bin n.
            edges = np.arange(len(own) + 1.0) if categorical[column] else own.astype(np.float64)
            values = column_of(parts, column)
            bins[column] = edges_below(np.nextafter(edges, -np.inf), values)  # or equal
            bins[column, np.isnan(values)] = len(edges) + 1
            sizes.append(len(edges) - 1 + EXTRA_SLOTS)
        has_missing = bool(np.isnan(parts[0]).any())
        return cls(bins, *as_slots(bins, sizes, training), categorical, has_missing)


class XGBoostParameters(NamedTuple):
    """XGBoost's parameters of these names, with its defaults."""

    learning_rate: float = 0.3
    max_depth: float = 6
    min_child_weight: float = 1
    gamma: float = 0
    reg_alpha: float = 0
    reg_lambda: float = 1
    scale_pos_weight: float = 1
    subsample: float = 1
    colsample_bytree: float = 1


class _XGBoostWorkspace(NamedTuple):
    """The arrays that trees are grown in."""

    gradients: np.ndarray
    hessians: np.ndarray
    order: np.ndarray  # the drawn rows and then all others, each node's together
    spare: np.ndarray
    goes_left: np.ndarray
    drawn: np.ndarray
    sums: np.ndarray  # a node's new margins
    nodes: np.ndarray  # a stack of those still to split
    histograms: np.ndarray  # of those
    sides: np.ndarray
    ascending: np.ndarray
    categories: np.ndarray
    category_weights: np.ndarray
    leaf_values: np.ndarray  # right, left


class XGBoostRun:
    """Boosts under squared error or log loss, and keeps each row's margins.

    `first_margins` has one for each class if there are more than two, and otherwise just one.
    """

    def __init__(self, X: CutRows, matrix: Any, first_margins: np.ndarray, params: dict) -> None:
        given = {name: params[name] for name in XGBoostParameters._fields if name in params}
        self._params = XGBoostParameters._make(np.array(XGBoostParameters(**given), np.float32))
        self._X, self._y = X, matrix.get_label()
        self._classifies = params["objective"] != "reg:squarederror"
        weights = matrix.get_weight()
        positive = self._params.scale_pos_weight if len(first_margins) == 1 else _ONE
        self._weights = np.where(self._y == 1, positive, _ONE) * (weights if len(weights) else _ONE)
        rows, widest = X.bins.shape[1], np.diff(X.starts).max()
        self._margins = first_margins.astype(np.float32)[:, None].repeat(rows, axis=1)
        self._seeds = mersenne_twister(int(params.get("random_state", 0)))
        self._columns = xgboost_columns(
            len(X.bins), self._params.colsample_bytree, next(self._seeds)
        )
        next(self._columns)  # XGBoost draws once before its first tree
        if np.float32(len(self._y)) * self._params.subsample >= len(self._y):
            self._params = self._params._replace(subsample=_ONE)  # type: ignore[arg-type]
        depth = int(self._params.max_depth)
        self._space = _XGBoostWorkspace(
            gradients=np.empty(len(self._y), dtype=np.float32),
            hessians=self._weights.copy(),
            order=np.empty(rows, dtype=np.uint32),
            spare=np.empty(rows, dtype=np.uint32),
            goes_left=np.empty(rows, dtype=np.uint8),
            drawn=np.ones(len(self._y), dtype=np.uint8),
            sums=np.empty(rows, dtype=np.float32),
            nodes=np.zeros(depth + 1, dtype=_NODE),
            histograms=new_histograms(depth + 1, X.short.size, PAIR),
            sides=np.zeros(widest, dtype=np.uint8),
            ascending=np.arange(widest),
            categories=np.arange(widest),
            category_weights=np.empty(widest, dtype=np.float32),
            leaf_values=np.empty(2, dtype=np.float32),
        )

    def boost(self, rounds: int) -> float:
        """Add so many trees. Gives the sum of their splits' gains."""
        rows = self._X, self._y, self._weights, self._margins, self._margins.copy()
        trees = rounds * len(self._margins)
        seeds = np.fromiter(self._seeds, np.int64, trees)
        columns = np.array([*islice(self._columns, trees)], np.uint8, ndmin=2)
        return _boost(*rows, self._classifies, seeds, columns, self._params, self._space)

    def outputs(self) -> np.ndarray:
        """What `Booster.predict` would give for the scored rows."""
        outputs = self._margins[:, len(self._y) :].copy()
        if self._classifies:
            _to_probabilities(outputs)
        return outputs[0] if len(outputs) == 1 else outputs.T.copy()


def self_check() -> None:
    """Raise unless small ensembles have the installed XGBoost's gains and predictions."""
    xgboost, random = import_module("xgboost"), np.random.default_rng(0)
    X = np.column_stack([random.normal(size=200), random.integers([3, 9], size=(200, 2))])
    y = np.digitize(np.sin(X).sum(axis=1) + random.normal(size=200), [0.5, 1.5])
    X = np.where(random.random(X.shape) < 0.1, np.nan, X).astype(np.float32)
    reading = {"feature_types": list("qcc"), "enable_categorical": True, "nthread": 1}
    objectives: dict[str, list[float]] = {
        "reg:squarederror": [0.5],
        "binary:logistic": [0],
        "multi:softprob": [-1] * 3,
    }
    for objective, first_margins in objectives.items():
        params = {"objective": objective, "base_score": 0.5, "reg_alpha": 0.1, "nthread": 1}
        params |= {"num_class": 3, "base_score": -1} if (several := len(first_margins) > 1) else {}
        params |= {"subsample": 0.9, "colsample_bytree": 0.7, "random_state": 1} if several else {}
        matrix = xgboost.QuantileDMatrix(X[:150], y[:150].clip(0, 1 + several), **reading)
        stock = xgboost.train(params, matrix, 3)
        trees = json.loads(stock.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        gains = np.array([gain for tree in trees for gain in tree["loss_changes"]], np.float32)
        binned = CutRows.of(matrix, [X[:150], X[150:]])
        run = XGBoostRun(binned, matrix, np.array(first_margins), params)
        same_gains = math.isclose(run.boost(3), gains.sum(dtype=float), rel_tol=1e-13)
        if not (same_gains and np.array_equal(run.outputs(), stock.inplace_predict(X[150:]))):
            raise RuntimeError("The compiled trees differ from XGBoost's.")


@inlined
def _sigmoid(margin: Any) -> Any:
    return _ONE / (math.exp(min(-margin, _LARGEST_EXPONENT)) + _ONE)


@inlined
def _link(margins: Any, into: Any, rows: int, least_shift: Any) -> None:
    """The probabilities of the first rows. As in XGBoost, softmax sums in double precision."""
    for row in range(rows):
        if len(margins) == 1:
            into[0, row] = _sigmoid(margins[0, row])
            continue
        largest, total = least_shift, 0.0
        for k in range(len(margins)):
            largest = max(largest, margins[k, row])
        for k in range(len(margins)):
            into[k, row] = math.exp(margins[k, row] - largest)
            total += into[k, row]
        for k in range(len(margins)):
            into[k, row] /= np.float32(total)


@entry_point
def _to_probabilities(margins: Any) -> None:
    _link(margins, margins, margins.shape[1], np.float32(-np.inf))


@inlined
def _fill_histogram(X: Any, place: int, space: Any) -> None:
    histogram, order = pointer(space.histograms[place]), pointer(space.order)
    derivatives = pointer(space.gradients), pointer(space.hessians)
    fill_node_histogram(histogram, PAIR, X, space.nodes[place], order, *derivatives)


@inlined
def _start_tree(X: Any, seed: int, params: Any, space: Any) -> None:
    """Make the root, of the rows that are drawn with this seed."""
    root, histogram, order = space.nodes[0], space.histograms[0], space.order
    if params.subsample < 1:
        draw_xgboost_rows(space.drawn, len(space.drawn), np.float64(params.subsample), seed)
    start_rows(root, space.drawn, params.subsample < 1, space)
    root.depth, root.exact = 0, False
    _fill_histogram(X, 0, space)
    gradient = hessian = 0.0
    # Where no value is missing, XGBoost totals the root over the first column's bins.
    for at in range(root.count if X.has_missing else X.starts[1]):
        gradient += space.gradients[order[at]] if X.has_missing else histogram[PAIR * at]
        hessian += space.hessians[order[at]] if X.has_missing else histogram[PAIR * at + 1]
    root.gradient, root.hessian = gradient, hessian


@inlined
def _add_leaves(node: Any, bins: Any, left: Any, right: Any, margins: Any, space: Any) -> None:
    """Add to each of the node's rows the value for its side of the split."""
    order, values, sides = pointer(space.order), pointer(space.leaf_values), pointer(space.sides)
    values[0], values[1] = right, left
    for start, count in ((node.start, node.count), (node.others_start, node.others_count)):
        rows, sums = offset(order, start), pointer(space.sums)
        for at in range(count):  # reading first, for the reason that `sums.accumulate` gives
            sums[at] = margins[rows[at]] + values[sides[bins[rows[at]]]]
        for at in range(0, count - 3, 4):
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            four = sums[at], sums[at + 1], sums[at + 2], sums[at + 3]
            margins[a], margins[b], margins[c], margins[d] = four
        for at in range(count // 4 * 4, count):
            margins[rows[at]] = sums[at]


@inlined
def _split(X: Any, bins: Any, top: int, space: Any) -> None:
    """Replace the top node by its children, with the one of the smaller hessian on top."""
    node = space.nodes[top]
    right_on_top = node.right_hessian < node.left_hessian
    left, right = space.nodes[top + 1 - right_on_top], space.nodes[top + right_on_top]
    divide_rows(bins, pointer(space.sides), node, left, right, space)
    left.exact = right.exact = node.exact
    left.gradient, left.hessian = node.left_gradient, node.left_hessian
    right.gradient, right.hessian = node.right_gradient, node.right_hessian
    left.depth = right.depth = node.depth + 1
    _fill_histogram(X, top + 1, space)
    rest, summed = pointer(space.histograms[top]), pointer(space.histograms[top + 1])
    for at in range(PAIR * X.starts[-1]):
        rest[at] -= summed[at]


@inlined
def _differentiate(
    outputs: Any, y: Any, weights: Any, k: int, width: int, classifies: bool, space: Any
) -> None:
    """Fill in the gradients and hessians for tree `k` of a round. Each loop runs on vectors."""
    rows, output, truth, weight = len(y), pointer(outputs), pointer(y), pointer(weights)
    gradients, hessians = pointer(space.gradients), pointer(space.hessians)
    if width > 1:
        for at in range(rows):
            p = output[at]
            gradients[at] = (p - np.float32(truth[at] == k)) * weight[at]
            hessians[at] = max((p + p) * (_ONE - p) * weight[at], _TINY)
        return
    for at in range(rows):
        gradients[at] = (output[at] - truth[at]) * weight[at]
    for at in range(rows if classifies else 0):  # else they stay the weights
        hessians[at] = max(output[at] * (_ONE - output[at]), _TINY) * weight[at]


@entry_point
def _boost(
    X: Any,
    y: Any,
    weights: Any,
    margins: Any,
    chances: Any,
    classifies: bool,
    seeds: Any,
    columns: Any,
    params: Any,
    space: Any,
) -> float:
    gains, rate, width = 0.0, params.learning_rate, len(margins)
    for tree in range(len(seeds)):
        k = tree % width
        if classifies and not k:
            _link(margins, chances, len(y), _LEAST_SHIFT)
        _differentiate(
            chances[k] if classifies else margins[k], y, weights, k, width, classifies, space
        )
        _start_tree(X, seeds[tree], params, space)
        top, drawn = 0, pointer(columns[tree])
        while top >= 0:
            node = space.nodes[top]
            column = find_split(X, pointer(space.histograms[top]), drawn, node, params, space)
            bins = pointer(X.bins[column])
            two_sided = node.left_hessian != 0 and node.right_hessian != 0
            if node.gain > _LEAST_GAIN and node.gain >= params.gamma and two_sided:
                gains += node.gain
                if node.depth + 1 < params.max_depth:
                    _split(X, bins, top, space)
                    top += 1
                    continue
                left = node_weight(node.left_gradient, node.left_hessian, params)
                right = node_weight(node.right_gradient, node.right_hessian, params)
            else:
                left = right = node_weight(node.gradient, node.hessian, params)
            _add_leaves(node, bins, left * rate, right * rate, pointer(margins[k]), space)
            top -= 1
    return gains
