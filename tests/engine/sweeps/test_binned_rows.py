"""LightGBM and XGBoost bin a split once, whatever the rate, depth, penalties and sampling."""

import numpy as np
import pandas as pd
import pytest
from xgboost import Booster, XGBClassifier, XGBRegressor

from foldwise.catalogue.nesting import with_own_labels
from foldwise.catalogue.registry import ENTRIES
from foldwise.engine.grouping import plan
from tests.oracle import assert_like_stock, fits_per_split, grid_of, rows, splits_of, work_of

GRID = {"n_estimators": [2, 5], "max_depth": [2, 4], "subsample": [0.6, 1.0]}
SAMPLED = {"colsample_bytree": 0.7, "random_state": 1, "n_jobs": 1}


def lightgbm(name="LGBMClassifier", **params):
    return ENTRIES[name].cls(verbose=-1, subsample_freq=1, force_col_wise=True, **SAMPLED, **params)


def work_on_categories_and_gaps(model, classes):
    X, y = rows(240, classes)
    frame = pd.DataFrame(X).add_prefix("x").mask(np.random.default_rng(0).random(X.shape) < 0.1)
    frame["x0"] = pd.cut(frame["x0"], 6, labels=list("fbdace"), ordered=False)
    frame["kind"] = pd.Categorical(["rare", *np.where(X[1:, -1] ** 2 > 1, "far", "near")])
    scoring = ["neg_log_loss", "accuracy", *["roc_auc"] * (classes == 2)] if classes else None
    return work_of(model, frame, y, scoring, sample_weight=np.arange(240) % 3 + 0.5)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_lightgbm_bins_once_for_each_least_leaf_size(classes):
    model = lightgbm(class_weight="balanced") if classes else lightgbm("LGBMRegressor")
    work = work_on_categories_and_gaps(model, classes)
    candidates = grid_of(GRID | {"min_child_samples": [3, 40]})
    assert fits_per_split(work, candidates, type(model)) == 2
    assert_like_stock(work, candidates, splits_of(work)[:1])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_xgboost_bins_once_for_each_number_of_bins(classes):
    booster = (XGBClassifier if classes else XGBRegressor)(enable_categorical=True, **SAMPLED)
    work = work_on_categories_and_gaps(with_own_labels(booster) if classes else booster, classes)
    prefix = "model__xgboost__" if classes else ""
    grid = {prefix + name: values for name, values in (GRID | {"max_bin": [8, 256]}).items()}
    assert fits_per_split(work, grid_of(grid), type(booster)) == 2
    assert fits_per_split(work, grid_of(grid), Booster, "update") <= 2 + 8  # both lengths in one
    assert_like_stock(work, grid_of(grid), splits_of(work)[:1])


def test_leaves_that_the_depth_cannot_use_are_one_lightgbm_model():
    work = work_of(lightgbm(n_estimators=5, min_child_samples=2), *rows(), ["neg_log_loss"])
    candidates = grid_of({"max_depth": [-1, 3], "num_leaves": [7, 8, 31]})
    assert sorted(plan(work, candidates)) == [(0,), (1,), (2,), (3,), (4, 5)]
    assert_like_stock(work, candidates, splits_of(work)[:1])
