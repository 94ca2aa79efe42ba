"""Meta-estimators fit their members by sweeps, and end as their own `fit` would leave them."""

import numpy as np
import pytest
from sklearn import clone, ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise.engine.fitting import fit_candidate
from foldwise.engine.members import quicker_members
from foldwise.engine.sweeps.elastic_net import ElasticNet
from foldwise.engine.sweeps.forest import Forest
from foldwise.engine.sweeps.perceptron import Perceptron
from tests.engine.kernels.fitted import assert_same_state
from tests.oracle import assert_like_stock, counting, rows, splits_of, work_of

FOREST = ensemble.RandomForestClassifier(3, random_state=0)
NETWORK = MLPRegressor(hidden_layer_sizes=(4,), max_iter=5, random_state=0)
VOTE = ensemble.VotingClassifier([("forest", FOREST), ("bayes", GaussianNB())], voting="soft")


@pytest.mark.parametrize(
    ("holder", "sweep", "fits"),
    [
        (VOTE, Forest, 1),
        (ensemble.StackingClassifier(VOTE.estimators, FOREST, cv=2), Forest, 4),
        (CalibratedClassifierCV(VOTE, cv=2), Forest, 2),
        (TransformedTargetRegressor(NETWORK, transformer=StandardScaler()), Perceptron, 1),
    ],
    ids=["vote", "stack", "calibrated vote", "transformed target"],
)
@pytest.mark.parametrize("weights", [None, np.arange(90) % 3 + 0.5], ids=["even", "weighted"])
def test_a_holders_members_are_fitted_by_their_sweep(holder, sweep, fits, weights):
    X, y = rows(classes=2 * (sweep is Forest))
    scoring = ["neg_log_loss" if sweep is Forest else "r2"]
    work = work_of(holder, X, y, scoring, sample_weight=weights)
    with counting(sweep, "refit") as refits:
        assert_like_stock(work, [{}], splits_of(work)[:1])
        found = fit_candidate(work, {}, X, y, weights)[-1]
    assert len(refits) == 2 * fits
    weighted = {} if weights is None else {"sample_weight": weights}
    assert_same_state(found, clone(holder).fit(X, y, **weighted))


@pytest.mark.parametrize("selector", [SelectFromModel(FOREST), RFE(FOREST, step=2)], ids=repr)
def test_so_are_those_of_a_step(selector):
    X, y = rows()
    steps = [("scale", StandardScaler()), ("select", selector)]
    work = work_of(GaussianNB(), X, y, ["neg_log_loss"], steps)
    with counting(Forest, "refit") as refits:
        assert_like_stock(work, [{}], splits_of(work)[:1])
        in_search, found = len(refits), fit_candidate(work, {}, X, y, None)
    assert len(refits) == 2 * in_search > 0
    assert_same_state(found, clone(work.estimator).fit(X, y))


def test_so_is_the_end_of_a_held_pipeline():
    holder = TunedThresholdClassifierCV(make_pipeline(StandardScaler(), FOREST), cv=2)
    work = work_of(holder, *rows())
    with counting(Forest, "refit") as refits:
        assert_like_stock(work, [{}], splits_of(work)[:1])
    assert len(refits) == 3


def test_a_member_whose_sweep_rounds_differently_keeps_its_own_fit():
    holder = ensemble.VotingRegressor([("lasso", Lasso(0.01)), ("ridge", Ridge())])
    work = work_of(holder, *rows(900, 0, 12))
    with counting(ElasticNet, "refit") as refits:
        assert_like_stock(work, [{}], splits_of(work)[:1])
    assert not refits


def test_a_failed_fit_leaves_nothing_on_the_members():
    holder = clone(VOTE)
    with pytest.raises(ValueError, match="inconsistent"), quicker_members(holder):
        holder.fit(np.ones((4, 2)), [0, 1, 0])
    assert_same_state(holder.estimators, VOTE.estimators)
