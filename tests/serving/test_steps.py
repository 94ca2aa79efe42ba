import numpy as np
import pytest
from sklearn import decomposition, feature_selection, impute, preprocessing

from foldwise.columns.training import dense
from foldwise.serving.steps import fast_step

STEPS = [
    feature_selection.SelectKBest(k=2),
    impute.SimpleImputer(),
    impute.KNNImputer(),
    preprocessing.StandardScaler(),
    preprocessing.MaxAbsScaler(),
    preprocessing.Normalizer(),
    preprocessing.PowerTransformer(),
    preprocessing.PowerTransformer(standardize=False),
    preprocessing.PolynomialFeatures(),
    preprocessing.PolynomialFeatures(interaction_only=True, include_bias=False),
    *(preprocessing.KBinsDiscretizer(4, encode=e) for e in ("ordinal", "onehot", "onehot-dense")),
    preprocessing.Binarizer(threshold=0.5),
    preprocessing.QuantileTransformer(n_quantiles=20),
    preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
    preprocessing.SplineTransformer(),
    preprocessing.SplineTransformer(n_knots=3, degree=1),
    decomposition.PCA(2),
    decomposition.TruncatedSVD(2),
]


@pytest.mark.filterwarnings("ignore:Bins whose width")
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_a_step_gives_its_own_bits_without_being_called(step, order, monkeypatch):
    X = np.random.default_rng(0).normal(size=(80, 5))
    X[:, 1], X[0] = X[:, 1] > 0, 0
    expected = step.fit(X[:50], X[:50, 0] > 0).transform(X := np.asarray(X, order=order))
    monkeypatch.setattr(type(step), "transform", None)
    got = fast_step(step)(X)
    assert type(got) is type(expected)
    np.testing.assert_array_equal(dense(got), dense(expected))


def test_gaps_are_left_to_the_step():
    step = impute.SimpleImputer().fit([[1.0], [3.0]])
    assert fast_step(step)(np.array([[np.nan]])).tolist() == [[2.0]]
