"""Estimates how long fits take: a formula for each learner, scaled by the fits that have run."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median, median_low

from foldwise.catalogue.learners import LEARNERS
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Params
from foldwise.search.automatic.portfolio import Setting, tree_bytes
from foldwise.search.trials import Trial

_UNMEASURED = 1.5  # how much slower than the formulas a machine is taken to be, until it is known
_REFIT_MARGIN = 1.3
_WIDTH_OF_SPARSE_COLUMN = 100
_STORED_BYTES_PER_SECOND = 70e6  # pickled, sent to the server, and written to the database
_SECONDS_TO_PREPARE_VALUE = 4.5e-7  # the stock steps of a refit, and the model's own binning
_SECONDS_TO_KEEP_TREE = 6e-4  # to make its scikit-learn object, call it for probes, and pickle it
_SECONDS_TO_WALK_TREE = 5e-8  # for a row of the hold-out
_FORESTS = ("random_forest", "extra_trees")


class FitTimes:
    """Seconds on one core, for one job's table. The formulas need only be right in proportion."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._ratios: dict[str, list[float]] = defaultdict(list)  # measured over formula
        twice = problem.holdout is not None and problem.spec.refit_on == "all"
        self._all_rows = len(problem.train.y) + (len(problem.holdout.y) if problem.holdout else 0)
        self._refit_rows = [len(problem.train.y), *([self._all_rows] if twice else [])]

    def measure(self, setting: Setting, trials: Sequence[Trial], rows: int) -> float | None:
        """Learn from a setting's trials. Returns how much slower they were than the formula."""
        splits = zip(*(trial.cells for trial in trials), strict=True)
        ran = ([cell for cell in cells if cell and not cell.error] for cells in splits)
        seconds = [
            sum(cell.fit_seconds + cell.score_seconds for cell in cells)
            for cells in ran
            if len(cells) == len(trials)
        ]
        if not seconds:
            return None
        # The lower median, since a worker's first fit also loads the kernel.
        ratio = median_low(seconds) / self.formula(setting, rows)
        self._ratios[setting.learner].append(ratio)
        return ratio

    def of_split(self, setting: Setting, rows: int) -> float:
        """To score all the setting's candidates on one split."""
        return self._ratio(setting.learner) * self.formula(setting, rows)

    def of_refit(self, learner: str, params: Params, ratio: float | None = None) -> float:
        """To fit one candidate for serving, and score it on the hold-out."""
        fits = sum(self._one_fit(learner, params, rows) for rows in self._refit_rows)
        if learner == "gradient_boosting" and self._problem.classes:
            fits *= 2  # a search counts rows by rank, where a refit has to sort them
        values = sum(self._refit_rows) * len(self._problem.columns)
        trees = self._trees(learner, params)
        held_out = self._all_rows - len(self._problem.train.y)
        besides = 0.03 + values * _SECONDS_TO_PREPARE_VALUE
        besides += trees * (_SECONDS_TO_KEEP_TREE + held_out * _SECONDS_TO_WALK_TREE)
        seconds = _REFIT_MARGIN * (ratio or self._ratio(learner)) * fits + self._slowness * besides
        if learner in _FORESTS:  # other models are too small for their size to count
            size = trees * tree_bytes(self._problem, params["min_samples_leaf"])
            seconds += size / _STORED_BYTES_PER_SECOND
        return seconds

    def of_storing(self) -> float:
        """What follows any refit: the hold-out's interval, the probes, and the files."""
        rows, columns = self._all_rows, len(self._problem.columns)
        return self._slowness * (0.2 + rows * (1.5e-6 + 5e-8 * columns))

    def formula(self, setting: Setting, rows: int) -> float:
        """Linear models are fitted one by one. In other settings the longest fit serves all."""
        fits = [self._one_fit(setting.learner, params, rows) for params in setting.each()]
        return sum(fits) if setting.learner == "linear" else max(fits)

    @property
    def _slowness(self) -> float:
        known = [median(ratios) for ratios in self._ratios.values()]
        return min(max(median_low(known), 1.0), 4.0) if known else _UNMEASURED

    def _ratio(self, learner: str) -> float:
        return median(self._ratios[learner]) if learner in self._ratios else self._slowness

    def _one_fit(self, learner: str, params: Params, rows: int) -> float:
        classes, width = len(self._problem.classes or ()), self._width(learner)
        outputs = self._outputs
        share = params.get("max_features", 1.0)
        tried = max(1.0, math.sqrt(width) if share == "sqrt" else share * width)
        match learner:
            case "linear":
                width = min(width, _WIDTH_OF_SPARSE_COLUMN * len(self._problem.columns))
                seconds = rows * (width + 20) * (8e-8 * outputs if classes else 4e-9)
            case "histogram_boosting":
                leaves = max(2, min(params["max_leaf_nodes"], rows / params["min_samples_leaf"]))
                tree = leaves * width * 7e-7 + rows * (width * math.log2(leaves) * 4e-10 + 3e-8)
                tree = 5 * tree + 3e-3 if "loss" in params else tree  # which has no kernel
                seconds = params["max_iter"] * outputs * (5e-5 + tree) + rows * width * 1e-7
            case "gradient_boosting":
                value = 1e-8 if classes else 1.6e-8  # amounts are sorted, and classes counted
                tree = rows * (params["subsample"] * tried * params["max_depth"] * value + 1e-7)
                seconds = params["n_estimators"] * outputs * (1e-4 + tree)
            case "random_forest" | "extra_trees":
                depth = math.log2(2 + rows / params["min_samples_leaf"])
                counts = learner == "random_forest" and classes
                tree = rows * depth * (tried + 2) * (5e-9 if counts else 1.3e-8)
                seconds = params["n_estimators"] * (3e-4 + tree)
            case "neural_network":
                sizes = [width, *params["hidden_layer_sizes"], outputs]
                weights = sum(a * b for a, b in pairwise(sizes))
                step = 4e-5 + weights * (7e-9 + params["batch_size"] * 4.5e-10)
                seconds = params["max_iter"] * rows / params["batch_size"] * step
            case "svm":
                seconds = rows**2 * (width * 1.5e-9 + 3e-8) * (1 + math.sqrt(params["C"]) / 3)
            case _:
                seconds = rows**2 * (width + 10) * 1.7e-10
        return 0.003 + seconds

    def _trees(self, learner: str, params: Params) -> int:
        if learner in _FORESTS:
            return params["n_estimators"]
        if LEARNERS[learner].family != "boosting":
            return 0
        return self._outputs * (params.get("n_estimators") or params["max_iter"])

    @property
    def _outputs(self) -> int:
        classes = len(self._problem.classes or ())
        return classes if classes > 2 else 1

    def _width(self, learner: str) -> int:
        plan = self._problem.space.inputs.of(
            {"model": LEARNERS[learner].model(self._problem.task, {})}
        ).plan
        return max(plan.max_width if plan else 0, len(self._problem.columns))
