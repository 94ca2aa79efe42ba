"""Each estimator gets the preprocessing that suits it, and its parameters name the columns."""

import numpy as np
import pytest

from foldwise.columns.serving import ServingColumns
from foldwise.columns.training import TrainingColumns
from foldwise.engine.fitting import run_unit
from foldwise.engine.grouping import plan
from foldwise.errors import Invalid
from foldwise.serving.inputs import values_of
from tests.made_tables import messy_table, pipeline_of, problem_of, stock_search, table_of

MESSY = messy_table()
HISTOGRAM = "HistGradientBoostingClassifier"
SHORT = {
    HISTOGRAM: {"max_iter": 5, "min_samples_leaf": 3},
    "LGBMClassifier": {"n_estimators": 5, "min_child_samples": 3},
    "XGBClassifier": {"n_estimators": 5},
    "RandomForestClassifier": {"n_estimators": 5},
}


def short(estimator, params=None, table=MESSY, **fields):
    fields = {"exclude": ["note"] * (table is MESSY)} | fields
    return problem_of(table, estimator, params=SHORT[estimator] | (params or {}), **fields)


@pytest.mark.parametrize("estimator", [HISTOGRAM, "LGBMClassifier", "XGBClassifier"])
def test_one_split_of_a_booster_parts_any_two_sets_of_categories(estimator):
    codes = np.arange(1500) % 6
    table = table_of({"x": np.arange(1500) % 7, "shop": codes.astype(str), "target": codes % 2})
    one_split = {"max_depth": 1, "learning_rate": 1, next(iter(SHORT[estimator])): 1}
    problem = short(estimator, one_split, table)
    assert pipeline_of(problem).score(problem.holdout.X, problem.holdout.y) == 1


def test_one_category_is_told_from_its_gaps():
    """Histogram boosting mispredicts a column of one code and NaN, so gaps get a code too."""
    has = np.arange(300) % 5 > 0
    table = table_of({"x": np.arange(300) % 7, "pool": np.where(has, "yes", None), "target": has})
    problem = short(HISTOGRAM, {"learning_rate": 1}, table, duplicates="apart")
    assert problem.column_plan.native_categories == ["pool"]
    assert pipeline_of(problem).score(problem.holdout.X, problem.holdout.y) == 1


@pytest.mark.parametrize(
    "grid", [{"fill__add_indicator": [True]}, {"then": [{"estimator": "PolynomialFeatures"}]}]
)
def test_a_grid_that_widens_a_branch_does_not_misplace_the_categories(grid):
    codes = np.arange(600) % 6
    x = np.where(np.arange(600) % 11, np.arange(600) / 7, np.nan)
    table = table_of({"x": x, "shop": codes.astype(str), "target": codes % 2})
    steps = [
        {"name": "fill", "estimator": "SimpleImputer"},
        {"name": "then", "estimator": "MaxAbsScaler"},
    ]
    problem = short(
        HISTOGRAM,
        {"learning_rate": 1},
        table,
        preprocessing={"branches": [{"name": "own", "columns": ["x"], "steps": steps}]},
        param_grid={f"preprocessing__own__{key}": values for key, values in grid.items()},
    )
    pipeline = pipeline_of(problem, problem.space.candidates()[0])
    names, is_category = pipeline[0].get_feature_names_out(), pipeline[-1].is_categorical_
    assert is_category is None or all("shop" in name for name in names[is_category])
    assert pipeline.score(problem.holdout.X, problem.holdout.y) == 1


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_column_that_starts_late_does_not_misplace_the_categories():
    at = np.arange(600)
    columns = {"t": at, "x": at % 7, "late": np.where(at < 300, np.nan, at % 5)}
    table = table_of(columns | {"shop": (at % 6).astype(str), "target": at % 2})
    steps = [{"name": "fill", "estimator": "SimpleImputer"}]
    own = {"branches": [{"name": "own", "columns": ["x", "late"], "steps": steps}]}
    fields = {"preprocessing": own, "cv": 2, "duplicates": "apart"}
    assert short(HISTOGRAM, {}, table, **fields).column_plan.native_categories == ["shop"]
    in_order = short(HISTOGRAM, {"learning_rate": 1}, table, **fields, order_by="t")
    assert stock_search(in_order).best_score_ == 1


def test_codes_and_gaps_take_the_fast_paths():
    problem = short(HISTOGRAM)
    step, X, y = pipeline_of(problem)[0], problem.train.X, problem.train.y
    every = {branch.name for branch in problem.column_plan.branches}
    training = TrainingColumns(problem.search_data.estimator[0], X)
    serving = ServingColumns(step, problem.columns)
    assert training.fast_branches == serving.fast_branches == every
    rows = X.assign(plan=X.plan.mask(X.visits > 4, "unseen"))
    expected = step.transform(rows)
    assert np.isnan(expected[:, 0]).any()
    np.testing.assert_array_equal(serving(values_of(rows, problem.columns)), expected)
    np.testing.assert_array_equal(training.transform([X.index], y)[0], step.fit_transform(X, y))


def test_lightgbm_and_others_score_as_in_jobs_of_their_own_when_swapped_in():
    models = [{"estimator": name, "params": params} for name, params in SHORT.items()]
    models += [{"estimator": "MultinomialNB"}]
    fields = {"exclude": ["note"], "cv": 2, "scoring": "neg_log_loss"}
    problem = problem_of(MESSY, "LogisticRegression", param_grid={"model": models}, **fields)
    assert set(problem.column_plan.by_estimator) == {*list(SHORT)[:3], "MultinomialNB"}
    built = [problem.space.build(params) for params in problem.space]
    cells = run_unit(problem.search_data, problem.splits[0], built)
    for cell, model in zip(cells, models, strict=True):
        alone = stock_search(problem_of(MESSY, **model, **fields))
        assert cell.test[0] == pytest.approx(alone.cv_results_["split0_test_neg_log_loss"][0], 1e-9)


def test_a_swapped_in_estimator_still_shares_its_fits():
    grid = {"model": [HISTOGRAM], "max_iter": [2, 4]}
    problem = problem_of(MESSY, "LogisticRegression", param_grid=grid)
    assert plan(problem.search_data, [problem.space.build(p) for p in problem.space]) == [(0, 1)]


@pytest.mark.parametrize(
    "fields",
    [
        {"param_grid": {"preprocessing__number__scale": ["passthrough", "RobustScaler"]}},
        {"param_grid": {"preprocessing__category__encode__min_frequency": [2]}},
        {"steps": [{"name": "pca", "estimator": "PCA"}]},
        {"param_grid": {"max_bins": [2]}},
    ],
)
def test_a_booster_gets_no_codes_where_the_job_rules_them_out(fields):
    problem = short(HISTOGRAM, **fields)
    assert not problem.column_plan.native_categories
    assert all(pipeline_of(problem, params) for params in problem.space)


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.parametrize("estimator", SHORT)
def test_a_monotonic_constraint_names_its_column_and_follows_the_positive_label(
    estimator, positive
):
    name = "monotonic_cst" if estimator[0] in "HR" else "monotone_constraints"
    rising = {name: {"size": 1 if positive == "yes" else -1, "visits": 1}}
    problem = short(estimator, rising, positive_label=positive)
    pipeline, rows = pipeline_of(problem), problem.train.X
    of_yes = [pipeline.predict_proba(rows.assign(size=n))[:, 1] for n in np.linspace(-2, 2, 9)]
    assert np.diff(of_yes, axis=0).min() >= 0 and np.ptp(of_yes, axis=0).max() > 0.05


def test_categorical_features_name_their_columns_also_in_a_grid():
    grid = {"categorical_features": [None, ["visits", "town"]]}
    problem = short(HISTOGRAM, param_grid=grid)
    named = []
    for params in problem.space:
        pipeline = pipeline_of(problem, params)
        named.append(pipeline[0].get_feature_names_out()[pipeline[-1].is_categorical_].tolist())
    categories = ["category__plan", "category__town"]
    assert named == [categories, ["number__visits", *categories]]


@pytest.mark.parametrize(
    ("params", "fields", "said"),
    [
        ({"monotonic_cst": {"sise": 1}}, {}, "Did you mean 'size'"),
        ({"monotonic_cst": {"size": 2}}, {}, "1, -1 or 0"),
        ({"monotonic_cst": {"plan": 1}}, {}, "no order"),
        ({"monotonic_cst": {"joined": 1}}, {}, "not a number"),
        ({"monotonic_cst": {"size": 1}}, {"exclude": []}, "Exclude the text"),
        ({"monotonic_cst": [1]}, {"features": ["size", "visits"]}, "gets 2 columns"),
        (
            {"categorical_features": ["visits"]},
            {"steps": [{"name": "pca", "estimator": "PCA"}]},
            "fixed place",
        ),
    ],
)
def test_a_name_that_cannot_be_placed_is_refused(params, fields, said):
    with pytest.raises(Invalid, match=said):
        short(HISTOGRAM, params, **fields)
