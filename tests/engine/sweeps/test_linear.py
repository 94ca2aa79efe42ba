import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier

from tests.oracle import assert_like_stock, fits_per_split, grid_of, rows, work_of


@pytest.mark.parametrize("weights", [None, np.arange(90) % 4 / 3], ids=["even", "weighted"])
@pytest.mark.parametrize("width", [6, 80])
@pytest.mark.parametrize(
    ("model", "classes", "scoring"),
    [
        (Ridge(), 0, "r2"),
        (RidgeClassifier(), 2, "roc_auc"),
        (RidgeClassifier(class_weight="balanced"), 3, "accuracy"),
        (LogisticRegression(), 2, "neg_log_loss"),
        (LogisticRegression(class_weight={"class z": 3}), 3, "neg_log_loss"),
        (LogisticRegression(fit_intercept=False), 3, "neg_brier_score"),
    ],
    ids=str,
)
def test_linear_models_equal_stock_to_the_bit(model, classes, scoring, width, weights):
    work = work_of(model, *rows(90, classes, width), [scoring], sample_weight=weights)
    candidates = grid_of({"alpha" if hasattr(model, "alpha") else "C": [0.01, 30]})
    assert_like_stock(work, candidates)
    assert fits_per_split(work, candidates, type(model)) == 0


def test_a_singular_matrix_is_left_to_scikit_learn():
    X, y = rows(classes=0)
    work, candidates = work_of(Ridge(), np.c_[X, np.ones(len(X))], y), grid_of({"alpha": [0, 1]})
    assert_like_stock(work, candidates)
    assert fits_per_split(work, candidates, Ridge) == 1
