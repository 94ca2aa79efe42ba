"""The jobs that the search benchmark runs, and the seeded tables that they run on."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

WEIGHTS = ["uniform", "distance"]
SIZES = [20, 40, 60, 80, 100]
RAW = {"preprocessing": "none"}


@dataclass(frozen=True)
class Synthetic:
    """Ten numbers and, if `mixed`, five categories and gaps. The target is yes/no or an amount."""

    rows: int
    classes: bool = True
    mixed: bool = True

    def frame(self) -> pd.DataFrame:
        rng = np.random.default_rng(0)
        numbers = rng.normal(size=(self.rows, 10))
        signal = numbers[:, :4].sum(axis=1) + numbers[:, 4] * numbers[:, 5]
        frame = pd.DataFrame(np.round(numbers * 10 + 50, 3)).add_prefix("number_")
        for levels in (2, 3, 5, 8, 12) if self.mixed else ():
            codes = rng.integers(levels, size=self.rows)
            signal += rng.normal(size=levels)[codes]
            frame[f"category_{levels}"] = pd.Series(codes).map("level {}".format)
        for name in ("number_0", "number_7", "category_5") if self.mixed else ():
            frame[name] = frame[name].mask(rng.random(self.rows) < 0.05)
        signal += rng.normal(size=self.rows)
        return frame.assign(
            target=np.where(signal > np.median(signal), "yes", "no") if self.classes else signal
        )


@dataclass(frozen=True)
class PublicTable:
    """A table in the folder that the benchmark is given, and how a job reads it."""

    file: str
    target: str
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workload:
    """One job, and the least speed-up over the fastest peer that is aimed for."""

    name: str
    target: float | None
    data: Synthetic | PublicTable | str
    estimator: str
    grid: dict
    fields: dict = field(default_factory=dict)

    def spec(self, dataset: str) -> dict:
        job = {"dataset": dataset, "target": "target", "estimator": self.estimator}
        if isinstance(self.data, PublicTable):
            job |= {"target": self.data.target, "exclude": list(self.data.exclude)}
        return job | {"param_grid": self.grid} | self.fields


def _span(start: int, stop: int, step: int = 1) -> list[int]:
    return list(range(start, stop, step))


def _powers(low: int, high: int, count: int) -> list[float]:
    return np.logspace(low, high, count).tolist()


KNN, AUC, THREE = "KNeighborsClassifier", {"scoring": "roc_auc"}, {"cv": 3}
ERROR = {"scoring": "neg_root_mean_squared_error"}
NEIGHBOURS = {"n_neighbors": _span(1, 11), "weights": WEIGHTS}
ALPHAS = {"alpha": _powers(-3, 3, 20)}
KERNELS = {"C": [0.3, 1, 3, 10], "gamma": [0.003, 0.01, 0.03]}
DEPTHS = {"max_depth": [3, 5, 8, 12, 20, None], "min_samples_leaf": [1, 5, 20]}
LENGTHS = {"n_estimators": SIZES, "learning_rate": [0.05, 0.2]}
FOREST = {"n_estimators": SIZES, "min_samples_leaf": [1, 5]}

# fmt: off
WORKLOADS = [
    Workload("neighbours-iris", 10, "iris", KNN, NEIGHBOURS | {"p": _span(1, 6)}, {"cv": 10}),
    Workload("neighbours-mixed", 10, Synthetic(8_000), KNN,
             {"n_neighbors": _span(3, 25, 4), "weights": WEIGHTS, "p": [1, 2]}),
    Workload("neighbours-leave-one-out", 25, "iris", KNN, NEIGHBOURS,
             {"cv": {"kind": "leave_one_out"}}),
    Workload("neighbours-digits", 6, "digits", KNN,
             {"n_neighbors": _span(1, 25), "weights": WEIGHTS, "p": [1, 2]}, RAW),
    Workload("ridge", 5, Synthetic(20_000, classes=False), "Ridge", ALPHAS),
    Workload("ridge-large", 5, Synthetic(200_000, classes=False), "Ridge", ALPHAS, ERROR | THREE),
    Workload("logistic", 2.5, Synthetic(8_000), "LogisticRegression",
             {"C": _powers(-3, 3, 13), "class_weight": [None, "balanced"]}),
    Workload("logistic-large", 2.5, Synthetic(200_000), "LogisticRegression",
             {"C": _powers(-4, 1, 6)}, AUC | THREE),
    Workload("svc", 2.5, "digits", "SVC", KERNELS),
    Workload("svr", 2.5, Synthetic(3_000, classes=False), "SVR", KERNELS, ERROR | THREE),
    Workload("forest-wine", 2.5, "wine", "RandomForestClassifier", FOREST),
    Workload("forest", 2.5, Synthetic(4_000), "RandomForestClassifier", FOREST, AUC | THREE),
    Workload("forest-regression", 2.5, Synthetic(1_000, classes=False), "RandomForestRegressor",
             FOREST),
    Workload("boosting", 2.5, Synthetic(1_000), "GradientBoostingClassifier", LENGTHS),
    Workload("histogram-boosting", 2.5, Synthetic(20_000, classes=False),
             "HistGradientBoostingRegressor", {"max_iter": SIZES, "learning_rate": [0.05, 0.2]}),
    Workload("lightgbm", 2.5, Synthetic(10_000), "LGBMClassifier", LENGTHS, AUC),
    Workload("xgboost", 2.5, Synthetic(10_000), "XGBClassifier", LENGTHS, AUC),
    Workload("tree", 2, Synthetic(4_000), "DecisionTreeClassifier", DEPTHS),
    Workload("tree-regression", 2, Synthetic(4_000, classes=False), "DecisionTreeRegressor",
             DEPTHS),
    Workload("nothing-to-share", 0.95, Synthetic(2_000, mixed=False), "MLPClassifier",
             {"alpha": _powers(-4, -1, 4)}, RAW | {"params": {"max_iter": 60, "shuffle": False}}),
    Workload("nine-fits", None, "iris", KNN, {"n_neighbors": [1, 3, 5]}, THREE),
]
# fmt: on


def scaling(alphas: int) -> list[Workload]:
    """A job of cheap cells, where the costs around them show, and one with ten times the cells."""
    grids = [{"alpha": _powers(-3, 3, count)} for count in (alphas, 10 * alphas)]
    return [Workload("scaling", None, "diabetes", "Ridge", grid) for grid in grids]


def shrunk(workload: Workload) -> Workload:
    """The same job at a size that only shows that it runs."""
    data = workload.data
    if isinstance(data, PublicTable):
        grid = {key: values[:1] for key, values in workload.grid.items()}
        return replace(workload, grid=grid, fields=workload.fields | {"cv": 2})
    return replace(
        workload,
        data=replace(data, rows=200) if isinstance(data, Synthetic) else "iris",
        grid={key: values[:2] for key, values in list(workload.grid.items())[:1]},
        fields=workload.fields | {"cv": 2},
    )
