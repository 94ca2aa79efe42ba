"""Random searches: data, a pipeline, a grid, metrics and splits, all from one seed."""

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, model_selection, naive_bayes, neighbors, svm, tree
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from foldwise.catalogue.nesting import with_own_labels
from foldwise.catalogue.registry import ENTRIES
from foldwise.catalogue.scorers import make_scorers
from tests.made_tables import problem_of, table_of
from tests.oracle import grid_of, mixed_frame, rows, splits_of, work_of

LENGTHS = [1, 2, 3, 5, 9]
DEPTHS = [None, 1, 2, 4, 7, 9, 30]
TREES = {
    "max_depth": DEPTHS,
    "min_samples_leaf": [1, 3, 0.1],
    "min_samples_split": [2, 5, 0.2],
    "max_features": [None, "sqrt", 0.6],
    "max_leaf_nodes": [None, None, 6, 3],
    "min_weight_fraction_leaf": [0.0, 0.05],
    "min_impurity_decrease": [0.0, 0.01],
    "ccp_alpha": [0.0, 0.0, 0.02],
}
FORESTS = {
    "n_estimators": LENGTHS,
    **TREES,
    "bootstrap": [True, False],
    "max_samples": [None, None, 0.7],
    "oob_score": [False, False, True],
}
KERNELS = {
    "kernel": ["rbf", "rbf", "linear", "poly", "sigmoid"],
    "gamma": ["scale", "auto", 0.01, 1.0],
    "degree": [1, 2, 3],
    "coef0": [0.0, 1.0],
}
CLASS_WEIGHTS = {"class_weight": [None, "balanced"]}
SMALL_LEAVES = {"min_child_samples": 3, "verbose": -1, "n_jobs": 1, "force_col_wise": True}


def _xgboost_of_any_labels():
    return with_own_labels(XGBClassifier(n_jobs=1))


# A classifier, a regressor, what both take with the swept parameter first, and what each adds.
FAMILIES = {
    "neighbours": (
        neighbors.KNeighborsClassifier,
        neighbors.KNeighborsRegressor,
        {
            "n_neighbors": [1, 2, 3, 4, 5, 8, 9, 13, 20, 31, 500],
            "weights": ["uniform", "distance"],
            "p": [1, 2, 3],
            "algorithm": ["auto", "brute", "kd_tree", "ball_tree"],
            "metric": ["minkowski", "minkowski", "chebyshev", "cosine", "euclidean"],
            "leaf_size": [2, 30],
        },
        {},
        {},
    ),
    "forest": (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        FORESTS,
        {
            "class_weight": [None, "balanced", "balanced_subsample"],
            "criterion": ["gini", "entropy"],
        },
        {"criterion": ["squared_error", "absolute_error", "poisson"]},
    ),
    "extra trees": (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor, FORESTS, {}, {}),
    "tree": (
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        TREES | {"splitter": ["best", "random"]},
        CLASS_WEIGHTS,
        {},
    ),
    "bagging": (
        ensemble.BaggingClassifier,
        ensemble.BaggingRegressor,
        {"n_estimators": LENGTHS, "max_features": [1.0, 0.6], "bootstrap": [True, False]},
        {"estimator": [None, naive_bayes.GaussianNB(), linear_model.RidgeClassifier()]},
        {"estimator": [None, linear_model.Ridge()]},
    ),
    "adaboost": (
        ensemble.AdaBoostClassifier,
        ensemble.AdaBoostRegressor,
        {"n_estimators": LENGTHS, "learning_rate": [0.3, 1.0, 2.0]},
        {"estimator": [None, tree.DecisionTreeClassifier(max_depth=4)]},
        {"loss": ["linear", "square"]},
    ),
    "gradient boosting": (
        ensemble.GradientBoostingClassifier,
        ensemble.GradientBoostingRegressor,
        {
            "n_estimators": LENGTHS,
            "learning_rate": [0.1, 0.9],
            "subsample": [1.0, 0.7],
            "n_iter_no_change": [None, 1],
            "max_features": [None, 1],
            "max_depth": [1, 3, 5],
            "min_samples_split": [2, 4, 9],
            "min_samples_leaf": [1, 2],
        },
        {},
        {"loss": ["squared_error", "huber", "absolute_error"]},
    ),
    "histogram boosting": (
        lambda: ensemble.HistGradientBoostingClassifier(min_samples_leaf=4, n_iter_no_change=1),
        lambda: ensemble.HistGradientBoostingRegressor(min_samples_leaf=4, n_iter_no_change=1),
        {
            "max_iter": LENGTHS,
            "early_stopping": [False, True],
            "max_features": [1.0, 1.0, 0.5],
            "learning_rate": [0.1, 0.9],
            "max_leaf_nodes": [3, 8, 31],
            "max_depth": [None, 2, 4],
            "l2_regularization": [0.0, 1.0],
        },
        CLASS_WEIGHTS,
        {"loss": ["squared_error", "absolute_error"]},
    ),
    "svm": (
        svm.SVC,
        svm.SVR,
        {"C": [0.01, 0.3, 1, 10], **KERNELS},
        CLASS_WEIGHTS,
        {"epsilon": [0.0, 0.1, 9.0]},
    ),
    "nu svm": (svm.NuSVC, svm.NuSVR, {"nu": [0.2, 0.4, 0.6, 0.9], "gamma": ["scale", 1.0]}, {}, {}),
    "ridge": (
        linear_model.RidgeClassifier,
        linear_model.Ridge,
        {
            "alpha": [0, 1e-6, 0.1, 1, 300.0, -1],
            "fit_intercept": [True, False],
            "solver": ["auto", "cholesky", "svd"],
        },
        CLASS_WEIGHTS,
        {},
    ),
    "linear": (
        linear_model.LogisticRegression,
        linear_model.ElasticNet,
        {"max_iter": [2, 10, 100, 300], "tol": [1e-4, 1e-2], "fit_intercept": [True, False]},
        {"C": [0.01, 1, 100], "solver": ["lbfgs", "saga", "liblinear"], **CLASS_WEIGHTS},
        {"alpha": [0.01, 1.0], "l1_ratio": [0.0, 0.5, 1.0], "selection": ["cyclic", "random"]},
    ),
    "perceptron": (
        MLPClassifier,
        MLPRegressor,
        {
            "max_iter": LENGTHS,
            "hidden_layer_sizes": [(5,), [6, 3]],
            "activation": ["relu", "tanh", "logistic"],
            "solver": ["adam", "sgd"],
            "batch_size": ["auto", 16],
            "early_stopping": [False, True],
        },
        {},
        {},
    ),
    "lightgbm": (
        lambda: ENTRIES["LGBMClassifier"].cls(subsample_freq=1, **SMALL_LEAVES),
        lambda: ENTRIES["LGBMRegressor"].cls(subsample_freq=1, **SMALL_LEAVES),
        {
            "n_estimators": LENGTHS,
            "boosting_type": ["gbdt", "gbdt", "dart"],
            "subsample": [1.0, 0.7],
            "min_split_gain": [0.0, 3.0],
        },
        CLASS_WEIGHTS,
        {},
    ),
    "xgboost": (
        _xgboost_of_any_labels,
        lambda: XGBRegressor(n_jobs=1),
        {"n_estimators": LENGTHS, "subsample": [1.0, 0.7], "colsample_bytree": [1.0, 0.6]},
        {},
        {},
    ),
}
OF_CLASSES = [
    *("accuracy", "balanced_accuracy", "f1_macro", "f1_weighted", "precision_micro"),
    *("recall_macro", "matthews_corrcoef"),
]
OF_CHANCES = ["neg_log_loss", "neg_brier_score", "roc_auc_ovr"]
OF_TWO_CLASSES = ["f1", "precision", "roc_auc", "roc_auc", "average_precision"]
OF_AMOUNTS = [
    *("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"),
    *("neg_median_absolute_error", "explained_variance"),
]


class Draw:
    """One search: `work`, `candidates`, `splits` and `threads`."""

    def __init__(self, family, seed):
        self.rng = np.random.default_rng([seed, *family.encode()])
        self.classes = self.one([0, 0, 2, 2, 3, 4])
        X, y, steps = self._data(seed)
        model, grid = self._model(family, seed)
        steps, grid = self._tuned_step(steps, grid)
        weights = self._weights(len(y)) if family != "neighbours" else None
        self.work = work_of(
            model,
            X,
            y,
            self._scorers(y, model),
            steps,
            sample_weight=weights,
            return_train_score=self.chance(0.25),
        )
        self.candidates = grid_of(grid)
        self.splits = self._splits(seed)
        self.threads = self.one([1, 1, 3])

    def one(self, options):
        return options[self.rng.integers(len(options))]

    def some(self, options, count):
        return [options[at] for at in self.rng.permutation(len(options))[:count]]

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def _data(self, seed):
        n, width = self.one([24, 45, 70]), self.one([2, 5, 20])
        X, y = rows(n, self.classes, width, seed, levels=self.one([None, 3, 5]))
        if self.chance(0.4):
            X[n // 2 :] = X[self.rng.integers(n // 2, size=n - n // 2)]
        y = self._relabel(y)
        if self.chance(0.35):
            frame = mixed_frame(n, seed).assign(signal=X[:, 0])
            table = table_of(frame.assign(target=np.arange(n) / 7))
            problem = problem_of(table, "Ridge", holdout=None, features=list(frame))
            return problem.search_data.X, y, problem.search_data.estimator.steps[:1]
        if self.chance(0.1):
            X[self.rng.random(X.shape) < 0.1] = np.nan
        X = pd.DataFrame(X).add_prefix("x") if self.chance(0.4) else X
        return X, y, [("scale", StandardScaler())] * self.chance(0.5)

    def _relabel(self, y):
        if not self.classes:
            return np.round(y * 3).astype(int) if self.chance(0.3) else y
        if self.classes > 2 and self.chance(0.3):
            y[np.flatnonzero(y == y[0])[1:]] = y[y != y[0]][0]
        return np.unique(y, return_inverse=True)[1] * 3 - 1 if self.chance(0.4) else y

    def _model(self, family, seed):
        classifier, regressor, common, *own = FAMILIES[family]
        model = classifier() if self.classes else regressor()
        swept, *others = options = common | own[not self.classes]
        grid = {swept: self.some(options[swept], 4)}
        for name, count in zip(self.some(others, 4), (2, 1, 1, 1), strict=False):
            grid[name] = self.some(options[name], count)
        if isinstance(model, ensemble.VotingClassifier):
            return model, {f"model__xgboost__{name}": values for name, values in grid.items()}
        if "class_weight" in grid and self.chance(0.4):
            grid["class_weight"] = [{self.one(["class z", 2]): 3}]
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
        return model, grid

    def _tuned_step(self, steps, grid):
        if not self.chance(0.2):
            return steps, grid
        select = SelectKBest(f_classif if self.classes else f_regression, k=2)
        tuned = self.one(
            [{"reduce__k": [1, 2]}, {"reduce": ["passthrough", PCA(2, svd_solver="full")]}]
        )
        return [*steps, ("reduce", select)], grid | tuned

    def _weights(self, n):
        return self.one(
            [None, None, None, self.rng.random(n) + 0.1, self.rng.integers(3, size=n) / 1]
        )

    def _scorers(self, y, model):
        if not self.classes:
            return make_scorers(self.some(OF_AMOUNTS, 2), "regression", None, None)
        labels = np.unique(y).tolist()
        binary = len(labels) == 2
        has_chances = hasattr(model, "predict_proba") or self.chance(0.1)
        suited = OF_CLASSES + OF_TWO_CLASSES * binary + OF_CHANCES * has_chances
        names = list(dict.fromkeys(self.some(suited, 3)))
        return make_scorers(names, "classification", labels, self.one(labels) if binary else None)

    def _splits(self, seed):
        splitter = self.one(
            [
                model_selection.KFold(3, shuffle=True, random_state=seed),
                model_selection.ShuffleSplit(2, test_size=0.3, random_state=seed),
                model_selection.TimeSeriesSplit(2),
                model_selection.LeaveOneOut(),
            ]
        )
        return splits_of(self.work, splitter)[:2]
