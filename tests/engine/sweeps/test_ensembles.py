import numpy as np
import pytest
from scipy import sparse
from sklearn import clone, ensemble
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from foldwise.catalogue.nesting import with_own_labels
from foldwise.catalogue.registry import ENTRIES
from foldwise.engine.fitting import fit_candidate
from foldwise.engine.sweeps.growing import TreeGrower
from tests.engine.kernels.fitted import assert_same_state
from tests.oracle import (
    assert_like_stock,
    counting,
    fits_per_split,
    grid_of,
    rows,
    splits_of,
    work_of,
)

LENGTH = "n_estimators"


def lightgbm(**params):
    return ENTRIES["LGBMClassifier"].cls(verbose=-1, n_jobs=1, **params)


def work_for(model, **fields):
    classifies = hasattr(model, "predict_proba")
    scoring = ["neg_log_loss", "accuracy"] if classifies else None
    return work_of(model, *rows(classes=3 * classifies, levels=5), scoring, **fields)


@pytest.mark.parametrize(
    ("model", "length"),
    [
        (ensemble.RandomForestClassifier(random_state=0), LENGTH),
        (ensemble.RandomForestClassifier(random_state=0, ccp_alpha=0.01), LENGTH),
        (ensemble.ExtraTreesRegressor(random_state=0), LENGTH),
        (ensemble.BaggingClassifier(random_state=0), LENGTH),
        (ensemble.BaggingRegressor(random_state=0), LENGTH),
        (ensemble.AdaBoostClassifier(random_state=0), LENGTH),
        (ensemble.AdaBoostRegressor(random_state=0), LENGTH),
        (ensemble.GradientBoostingClassifier(random_state=0), LENGTH),
        (ensemble.GradientBoostingRegressor(random_state=0, n_iter_no_change=1, tol=9), LENGTH),
        (ensemble.HistGradientBoostingClassifier(), "max_iter"),
        (ensemble.HistGradientBoostingRegressor(), "max_iter"),
        (XGBRegressor(n_jobs=1), LENGTH),
        (with_own_labels(XGBClassifier(n_jobs=1)), "model__xgboost__n_estimators"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_one_fit_serves_every_length(model, length):
    work, candidates = work_for(model, return_train_score=True), grid_of({length: [4, 1, 6]})
    fitted = XGBClassifier if isinstance(model, ensemble.VotingClassifier) else type(model)
    assert fits_per_split(work, candidates, fitted) == 1
    assert_like_stock(work, candidates, splits_of(work)[:1])


@pytest.mark.parametrize("params", [{}, {LENGTH: 3}], ids=["its default", "fixed"])
@pytest.mark.parametrize("classifies", [False, True])
def test_xgboost_is_swept_when_the_grid_has_no_length(params, classifies):
    booster = (XGBClassifier if classifies else XGBRegressor)(n_jobs=1, **params)
    work = work_for(with_own_labels(booster) if classifies else booster)
    candidates = grid_of({f"model__{'xgboost__' * classifies}max_depth": [1, 2]})
    assert fits_per_split(work, candidates, type(booster)) == 1
    assert_like_stock(work, candidates, splits_of(work)[:1])


def test_one_lightgbm_fit_serves_every_length():
    test_one_fit_serves_every_length(lightgbm(), LENGTH)


@pytest.mark.parametrize(
    "make",
    [lambda: lightgbm(boosting_type="dart"), lambda: XGBRegressor(booster="dart", rate_drop=0.5)],
    ids=["lightgbm", "xgboost"],
)
def test_dart_is_fitted_for_each_length(make):
    model = make()
    assert fits_per_split(work_for(model), grid_of({LENGTH: [2, 4]}), type(model)) == 2


def test_lightgbm_rounds_that_add_no_tree():
    sampled = {"subsample": 0.5, "subsample_freq": 1, "min_child_samples": 3, "random_state": 0}
    work = work_of(lightgbm(min_split_gain=4, **sampled), *rows(), ["neg_log_loss"])
    assert 1 < clone(work.estimator).fit(work.X, work.y)[-1].n_estimators_ < 100
    assert_like_stock(work, grid_of({LENGTH: [3, 8, 20]}))


def test_a_forest_reuses_the_trees_that_a_depth_does_not_limit():
    work = work_for(ensemble.ExtraTreesRegressor(criterion="absolute_error", random_state=0))
    candidates = grid_of({LENGTH: [2, 5], "max_depth": [2, 40, None]})
    assert fits_per_split(work, candidates, TreeGrower, "_by_sorting") == 2 * 5


def test_a_forest_grown_on_threads_adds_up_in_order():
    work = work_of(ensemble.RandomForestRegressor(random_state=0), *rows(900, 0))
    candidates = grid_of({LENGTH: [3, 12], "max_depth": [3, 14]})
    assert_like_stock(work, candidates, splits_of(work)[:1], threads=3)


@pytest.mark.parametrize("form", [lambda X: np.where(X > 1.5, np.nan, X), sparse.csr_array])
def test_a_forest_on_missing_values_or_a_sparse_matrix(form):
    X, y = rows()
    X = form(X)
    work = work_of(ensemble.RandomForestClassifier(random_state=0), X, y, ["neg_log_loss"])
    assert_like_stock(work, grid_of({LENGTH: [2, 4]}))
    assert fits_per_split(work, grid_of({LENGTH: [2, 4]}), ensemble.RandomForestClassifier) == 1


def test_one_tree_serves_every_depth_that_it_does_not_reach():
    work = work_for(DecisionTreeClassifier(random_state=0))
    assert_like_stock(work, grid_of({"max_depth": [*range(1, 14), None]}))
    assert fits_per_split(work, grid_of({"max_depth": [30, 40, None]}), TreeGrower, "grow") == 1


@pytest.mark.parametrize(
    ("model", "trees"),
    [(DecisionTreeClassifier(), 1), (ensemble.RandomForestRegressor(3, max_features=2), 3)],
    ids=["tree", "forest"],
)
def test_two_trees_serve_every_number_of_leaves_and_every_pruning(model, trees):
    work = work_for(model.set_params(random_state=0))
    candidates = grid_of({"max_leaf_nodes": [2, 9, 5, 500, None], "ccp_alpha": [0, 0.01, 0.03]})
    assert fits_per_split(work, candidates, TreeGrower, "grow") == 2 * trees
    assert_like_stock(work, candidates, splits_of(work)[:1])


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(ccp_alpha=0.02, class_weight="balanced"),
        ensemble.RandomForestClassifier(12, oob_score=True, class_weight="balanced_subsample"),
        ensemble.RandomForestRegressor(12, oob_score=True, ccp_alpha=0.02),
        ensemble.ExtraTreesClassifier(4, max_leaf_nodes=5),
        ensemble.BaggingClassifier(n_estimators=4, max_features=0.6, bootstrap_features=True),
        ensemble.BaggingRegressor(DecisionTreeRegressor(max_features=2), 4, max_samples=0.5),
        ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=4),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("weights", [None, np.arange(90) % 4 / 2], ids=["even", "weighted"])
def test_a_refit_checks_its_rows_once_and_stores_what_fit_would(model, weights):
    work = work_for(model.set_params(random_state=0))
    with counting(BaseDecisionTree, "_fit") as checked:
        found = fit_candidate(work, {}, work.X, work.y, weights)[-1]
    assert len(checked) == 1
    assert_same_state(found, clone(model).fit(work.X, work.y, sample_weight=weights))
