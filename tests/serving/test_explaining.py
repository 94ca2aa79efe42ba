from functools import cache
from itertools import combinations
from math import comb
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)

from foldwise.catalogue.registry import ENTRIES
from foldwise.serving.background import summarise
from foldwise.serving.explaining import exact
from foldwise.serving.explaining.exact import additive
from foldwise.serving.explaining.explainer import Explainer
from foldwise.serving.inputs import part, values_of
from tests.serving.fitting import Fitted, customers, table_of, tickets

EXACT = (
    *("Logistic", "Ridge", "Linear", "Lasso", "ElasticNet", "BayesianRidge", "Huber", "Poisson"),
    *("Gamma", "Tweedie", "SGD", "DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting"),
    *("HistGradientBoosting", "LGBM", "XGB", "TunedThreshold", "FixedThreshold"),
)
TARGETS = {"classifier": ["churn", "tier"], "regressor": ["spend"], "transformer": []}
CASES = [
    (name, target)
    for name, entry in ENTRIES.items()
    for target in TARGETS[entry.kind]
    if target != "tier" or "Threshold" not in name
]


@cache
def table(make=customers):
    return table_of(make(300))


class Case(Fitted):
    def __init__(self, *args, **spec):
        super().__init__(*args, **spec)
        problem = self.problem
        self.X = problem.holdout.X.head(8)
        self.background = summarise(problem.train.X, self.columns)
        model = SimpleNamespace(columns=self.columns, classes=problem.classes, spec=problem.spec)
        self.explainer = Explainer(model, self.pipeline, self.background, self.probes.rows)
        self.values, self.predicted = values_of(self.X, self.columns), self.pipeline.predict(self.X)
        self.rows = self.explainer.explain(self.values, self.predicted)
        self.contributions = pd.DataFrame(
            [r.contributions for r in self.rows], columns=list(self.X)
        )

    def stock(self, X, row):
        """What the pipeline says, in the explanation's own terms."""
        if row.label is None:
            return (np.log if row.output == "margin" else np.ravel)(self.pipeline.predict(X))
        at = self.problem.classes.index(row.label)
        if row.output == "probability":
            return self.pipeline.predict_proba(X)[:, at]
        if row.output == "value":
            return self.pipeline.predict(X) == row.label
        if not hasattr(self.pipeline, "decision_function"):  # XGBoost
            if len(self.problem.classes) == 2:
                return logit(self.pipeline.predict_proba(X)[:, at])
            return self.pipeline.predict(X, output_margin=True)[:, at]
        margins = self.pipeline.decision_function(X)
        return margins[:, at] if margins.ndim > 1 else margins * (2 * at - 1)


@pytest.mark.parametrize(("name", "target"), CASES)
def test_every_model_is_explained_and_trees_and_linear_models_exactly(name, target):
    small = {"n_estimators": 5, "max_iter": 30, "reg_param": 0.1}
    known = ENTRIES[name].cls._get_param_names() if "XGB" not in name else ["n_estimators"]
    case = Case(table(), target, name, params={k: v for k, v in small.items() if k in known})
    bases, by_label = {}, {row.label: row for row in case.rows}
    stock = {label: case.stock(case.X, row) for label, row in by_label.items()}
    for at, row in enumerate(case.rows):
        assert row.exact == name.startswith(EXACT)
        assert row.value == pytest.approx(float(stock[row.label][at]), abs=1e-6)
        base = row.value - row.contributions.sum()
        assert base == pytest.approx(bases.setdefault(row.label, base), abs=1e-5)
    for label, row in by_label.items():
        if not row.exact:
            mean = case.stock(case.background, row).mean()
            found = [r.value - r.contributions.sum() for r in case.rows if r.label == label]
            assert found == pytest.approx([mean] * len(found), abs=1e-6)
    [alone] = case.explainer.explain(part(case.values, 3, 4), case.predicted[3:4])
    np.testing.assert_allclose(alone.contributions, case.rows[3].contributions, atol=1e-9)


def test_a_linear_models_contribution_is_what_its_column_changes_from_the_background():
    case = Case(table(tickets), "spend", "Ridge")
    assert {"opened", "note", "shop", "zip"} <= set(case.X) and case.rows[0].exact
    for name in case.X:
        swapped = case.background.assign(**{name: case.X[name].array.take([0] * 64)})
        change = case.pipeline.predict(swapped) - case.pipeline.predict(case.background)
        assert case.contributions[name][0] == pytest.approx(change.mean(), abs=1e-9)


def shapley(worth, width):
    def gain(column, others):
        return (worth({*others, column}) - worth({*others})) / comb(width - 1, len(others)) / width

    rests = [[other for other in range(width) if other != column] for column in range(width)]
    return [
        sum(gain(column, some) for size in range(width) for some in combinations(rest, size))
        for column, rest in enumerate(rests)
    ]


def test_native_categories_get_the_shapley_values_of_their_definition():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=900), rng.integers(0, 40, 900), rng.integers(0, 4, 900)])
    y = X[:, 0] * (X[:, 1] % 3) + 2 * (X[:, 1] % 2) + (X[:, 2] == 1)
    X[::9, 1] = np.nan
    model = HistGradientBoostingRegressor(max_iter=3, categorical_features=[1, 2]).fit(X, y)
    rows = np.vstack([X[:3], [0.5, 99, 1]])

    def expected(tree, row, known, at=0):
        node = tree.nodes[at]
        if node["is_leaf"]:
            return node["value"]
        sides, x = [node["left"], node["right"]], row[node["feature_idx"]]
        if node["feature_idx"] not in known:
            below = [expected(tree, row, known, side) for side in sides]
            return np.average(below, weights=tree.nodes["count"][sides])
        left = node["missing_go_to_left"] if np.isnan(x) else x <= node["num_threshold"]
        if node["is_categorical"] and not np.isnan(x):
            bits = tree.raw_left_cat_bitsets[node["bitset_idx"]].view(np.uint8)
            left = np.unpackbits(bits, bitorder="little")[int(x)]
        return expected(tree, row, known, sides[not left])

    terms = additive(model, X).terms(rows)[:, :, 0]
    for row, got in zip(model._preprocess_X(rows, reset=False), terms, strict=True):
        one, two, number = shapley(
            lambda known, row=row: sum(expected(t, row, known) for [t] in model._predictors), 3
        )
        np.testing.assert_allclose(got, [number, one, two], atol=1e-9)


@pytest.mark.parametrize("kind", [ExtraTreesClassifier, RandomForestRegressor])
@pytest.mark.parametrize(("width", "depth"), [(1, None), (4, None), (30, None), (30, 1), (30, 4)])
def test_a_large_forest_gets_shaps_values(kind, width, depth, monkeypatch):
    rng = np.random.default_rng(width)
    X = np.where(rng.random((410, width)) < 0.1, np.nan, rng.normal(size=(410, width)).round(2))
    model = kind(4, max_depth=depth, random_state=0)
    model.fit(X[10:], rng.integers(0, 3, 400), rng.integers(0, 4, 400))
    expected = additive(model, X).terms(X[:20])
    monkeypatch.setattr(exact, "_MOST_NODES_FOR_SHAP", 0)
    terms = additive(model, X).terms
    assert not isinstance(terms, exact._TreeShap)
    np.testing.assert_allclose(terms(X[:20]), expected, atol=1e-10)


def test_sampled_values_are_near_those_of_every_order():
    steps = [{"name": "mix", "estimator": "PCA"}]
    case = Case(table(), "churn", "LogisticRegression", steps=steps)
    row = case.rows[0]

    @cache
    def worth(known):
        own = {name: case.X[name].array.take([0] * 64) for name in case.X.columns[list(known)]}
        return case.stock(case.background.assign(**own), row).mean()

    assert not row.exact
    expected = shapley(lambda known: worth(frozenset(known)), 5)
    np.testing.assert_allclose(row.contributions, expected, atol=0.04)


def test_the_background_has_the_tables_means_and_nobodys_values():
    frame = tickets(300).assign(pay=np.random.default_rng(0).lognormal(size=300))
    read = table_of(frame)
    background = summarise(read.frame, read.columns)
    assert background.dtypes.drop("visits").equals(read.frame.dtypes.drop("visits"))
    assert background["spend"].mean() == pytest.approx(frame["spend"].mean(), rel=0.02)
    assert not background["pay"].isin(read.frame["pay"]).any()
    assert frame["shop"].value_counts()[background["shop"]].min() >= 5
    assert set(background["note"]) == {""}


@pytest.mark.parametrize("name", ["Ridge", "KNeighborsRegressor"])
def test_explanations_tell_nothing_of_the_training_rows_that_predictions_do_not(name):
    case = Case(table(), "spend", name)
    rng, X = np.random.default_rng(0), case.problem.train.X
    unlinked = X.apply(lambda cells: cells.array.take(rng.permutation(len(X))))
    model = SimpleNamespace(columns=case.columns, classes=None, spec=case.problem.spec)
    other = Explainer(model, case.pipeline, summarise(unlinked, case.columns), unlinked.head(48))
    again = [row.contributions for row in other.explain(case.values, case.predicted)]
    np.testing.assert_array_equal(again, case.contributions)


def test_the_background_cannot_tell_which_values_were_in_one_row():
    read, rng = table(tickets), np.random.default_rng(0)
    apart = {name: cells.array.take(rng.permutation(300)) for name, cells in read.frame.items()}
    expected = summarise(pd.DataFrame(apart), read.columns)
    pd.testing.assert_frame_equal(summarise(read.frame, read.columns), expected)
