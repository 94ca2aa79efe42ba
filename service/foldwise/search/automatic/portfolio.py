"""What an automatic search tries: a fixed portfolio first, and then draws around each learner.

The portfolio was chosen on the tables that `benchmarks/automl_tables.py` marks as such.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldwise.catalogue.learners import LEARNERS
from foldwise.catalogue.scorers import response_methods
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Params
from foldwise.schemas.scoring import scorer_name_of

LENGTHS = ("max_iter", "n_estimators")
"""The parameters along which one fit scores several candidates."""

WORTH = {
    "linear": 10.0,
    "histogram_boosting": 10.0,
    "gradient_boosting": 3.0,
    "extra_trees": 3.0,
    "random_forest": 2.0,
    "neural_network": 1.0,
    "svm": 0.5,
    "neighbours": 0.3,
}
"""How much time each learner merits beside the others, where there is not enough for all."""

_FOREST_BYTES = 80e6
_LARGE = 6000  # training rows
_MOST_TREES = 200
_REACH = (8, 200)
_NETWORK_STEPS = 3000
_UNEVEN_CLASSES = 1.5
_COUNT_ROWS_ALIKE = ("accuracy", "zero_one", "hamming", "micro")
_TAKE_CLASS_WEIGHT = ("linear", "histogram_boosting", "random_forest", "extra_trees")
_ABSOLUTE_ERRORS = ("absolute", "pinball")


class Setting(NamedTuple):
    """A small grid of one learner, whose candidates share most of their work."""

    learner: str
    grid: dict[str, list]

    def each(self) -> list[Params]:
        """The parameters of each candidate."""
        return [dict(zip(self.grid, each, strict=True)) for each in product(*self.grid.values())]

    def shortened(self) -> "Setting":
        """With half as many trees or epochs, and steps that are twice as long."""
        grid = dict(self.grid)
        for key in grid.keys() & LENGTHS if self.learner != "linear" else ():
            grid[key] = sorted({math.ceil(length / 2) for length in grid[key]})
        if "learning_rate" in grid:
            grid["learning_rate"] = [min(2 * rate, 0.5) for rate in grid["learning_rate"]]
        return Setting(self.learner, grid)


class Portfolio:
    """Makes the settings that suit one job's table and metric."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._rows = len(problem.train.y)
        self._classifies = problem.task == "classification"

    def tiers(self) -> list[list[Setting]]:
        """The settings to try before any tuning, the most needed first."""
        make, classifies, large = self.setting, self._classifies, self._rows > _LARGE
        deep = make("gradient_boosting", max_depth=6 if large else 4, max_features=0.3, reach=20)
        # With many rows, a second histogram booster gives more for its time than an exact one.
        leafy = make(
            "histogram_boosting",
            learning_rate=0.08,
            max_leaf_nodes=90,
            min_samples_leaf=8,
            reach=20,
        )
        reach = 64 if large and not classifies else 32
        tiers = [
            [
                make("linear"),
                make("histogram_boosting", learning_rate=0.15, max_leaf_nodes=12, reach=15),
            ],
            [
                make("histogram_boosting", learning_rate=0.06, max_leaf_nodes=24, reach=reach),
                leafy if large else deep,
                make("extra_trees", max_features=0.5 if classifies else 0.7),
                make("random_forest", max_features="sqrt" if classifies else 0.33),
                make("neural_network", width=64, layers=2, alpha=20 / self._rows),
                make("svm", C=1.0),
                make("neighbours"),
            ],
            [
                make("histogram_boosting", max_leaf_nodes=6, min_samples_leaf=5, reach=64),
                deep
                if large
                else make("gradient_boosting", max_depth=2, max_features=0.3, reach=40),
                make("random_forest", max_features=0.3, min_samples_leaf=5),
                make(
                    "neural_network",
                    width=128,
                    layers=1,
                    alpha=(200 if classifies else 2000) / self._rows,
                ),
                make("svm", C=10.0),
            ],
        ]
        families = self._problem.spec.families or ()
        return [
            [
                own
                for s in tier
                if LEARNERS[s.learner].family in families
                for own in self._for_metric(s)
            ]
            for tier in tiers
        ]

    def setting(self, learner: str, **choices: object) -> Setting:
        """The setting that a portfolio's entry or a draw stands for.

        A booster takes its `reach`: the learning rate times the most trees.
        """
        given: Params = dict(choices)
        grid: Params = {}
        match learner:
            case "linear" if self._classifies:
                grid, given["max_iter"] = {"C": [0.03, 0.3, 3.0, 30.0]}, 300
            case "linear":
                grid = {"alpha": [0.1, 3.0, 30.0, 300.0]}
            case "histogram_boosting":
                given = {"learning_rate": 0.1, "min_samples_leaf": self._leaf_rows} | given
                grid = {"max_iter": _lengths(given.pop("reach") / given["learning_rate"])}
                given = {"l2_regularization": 1.0, "early_stopping": False} | given
            case "gradient_boosting":
                given = {"learning_rate": 0.05, "subsample": 0.7, "min_samples_leaf": 5} | given
                grid = {"n_estimators": _lengths(given.pop("reach") / given["learning_rate"])}
            case "random_forest" | "extra_trees":
                given |= self._forest_size(given.get("min_samples_leaf", 1))
            case "neural_network":
                batch = int(np.clip(self._rows // 20, 8, 256))
                epochs = np.clip(
                    _NETWORK_STEPS * batch / self._rows, 10, 60 if self._classifies else 100
                )
                layers = [given.pop("width")] * given.pop("layers")
                given = {"learning_rate_init": 0.003} | given
                given |= {"hidden_layer_sizes": layers, "batch_size": batch}
                given["alpha"] = _rounded(given["alpha"] * batch / 200)
                grid = {"max_iter": _lengths(epochs, 4 if self._classifies else 1)}  # else no sweep
            case "svm" if "gamma" in given:
                given["gamma"] = _rounded(given["gamma"] / len(self._problem.columns))
            case "neighbours":
                grid, given["weights"] = {"n_neighbors": [3, 10, 30]}, "distance"
        return Setting(learner, {key: [_rounded(value)] for key, value in given.items()} | grid)

    def drawn(self, learner: str, choices: Params, leader: Params) -> Setting:
        """The setting of a draw, given the parameters of the learner's best candidate so far.

        It aims at the metric as that one does. A booster can go twice as far as that one went.
        """
        if lengths := [
            leader[key] for key in LENGTHS if key in leader and "learning_rate" in leader
        ]:
            reach = (
                2
                * lengths[0]
                * leader["learning_rate"]
                * (_leaves(leader) / _leaves(choices)) ** 0.5
            )
            choices = choices | {"reach": float(np.clip(reach, *_REACH))}
        aims = ("loss", "quantile", "alpha") if "loss" in leader else ("class_weight",)
        kept = {key: [leader[key]] for key in aims if key in leader}
        return Setting(learner, self.setting(learner, **choices).grid | kept)

    @property
    def _balances_classes(self) -> bool:
        """Whether the metric judges labels, and makes more of a rare class than its share."""
        spec, scorers = self._problem.spec, self._problem.search_data.scorers
        name = scorer_name_of(spec.scoring_entries[0]).replace("balanced_accuracy", "")
        of_labels = response_methods(scorers[spec.metrics[0]]) == ("predict",)
        if not self._classifies or not of_labels or any(part in name for part in _COUNT_ROWS_ALIKE):
            return False
        counts = pd.Series(self._problem.train.y).value_counts()
        return bool(counts.max() > _UNEVEN_CLASSES * counts.min())

    def _for_metric(self, setting: Setting) -> Iterator[Setting]:
        """The setting, and beside it one that aims at the job's metric, if there is one."""
        yield setting
        entry = self._problem.spec.scoring_entries[0]
        if setting.learner in _TAKE_CLASS_WEIGHT and self._balances_classes:
            yield Setting(setting.learner, setting.grid | {"class_weight": ["balanced"]})
        absolute = any(part in scorer_name_of(entry) for part in _ABSOLUTE_ERRORS)
        if absolute and LEARNERS[setting.learner].family == "boosting":
            level = getattr(entry, "params", {}).get("alpha", 0.5)
            key = "quantile" if setting.learner == "histogram_boosting" else "alpha"
            yield Setting(setting.learner, setting.grid | {"loss": ["quantile"], key: [level]})

    @property
    def _leaf_rows(self) -> int:
        return int(np.clip(self._rows // 40, 2, 20))

    def _forest_size(self, leaf: int) -> Params:
        """Fewer trees, and then larger leaves, keep a forest small enough to store and load."""
        room = _FOREST_BYTES / tree_bytes(self._problem, min_samples_leaf=1)
        trees = _MOST_TREES if room * leaf >= _MOST_TREES else _MOST_TREES // 2
        return {"n_estimators": trees, "min_samples_leaf": max(leaf, math.ceil(trees / room))}


def tree_bytes(problem: Problem, min_samples_leaf: int) -> float:
    """About the size of one tree of a forest on the job's training rows."""
    classes = len(problem.classes or ())
    # A regression tree ends in a leaf for each row; a node of one class is not split further.
    nodes = (1 if classes else 2) * len(problem.train.y) / min_samples_leaf
    return nodes * (64 + 8 * max(classes, 1))


def _leaves(params: Params) -> int:
    return params.get("max_leaf_nodes") or min(2 ** params["max_depth"], 100)


def _lengths(longest: float, count: int = 4) -> list[int]:
    return sorted({math.ceil(longest / 2**halvings) for halvings in range(count)})


def _rounded(value: object) -> object:
    return float(f"{value:.3g}") if isinstance(value, float) else value
