import numpy as np
import pytest
from sklearn import inspection

from foldwise.diagnostics.dependence import partial_dependence
from tests.serving.fitting import Fitted, customers, table_of


@pytest.mark.parametrize(
    ("target", "estimator", "spec"),
    [
        ("spend", "DecisionTreeRegressor", {}),
        ("spend", "DecisionTreeRegressor", {"sample_weight": "visits"}),
        ("churn", "LogisticRegression", {"positive_label": "yes"}),
        ("tier", "GaussianNB", {}),
    ],
)
def test_the_curves_are_scikit_learns(target, estimator, spec):
    fitted = Fitted(table_of(customers()), target, estimator, **spec)
    problem = fitted.problem
    curves = partial_dependence(problem, {}, ["age", "region"])
    assert [curve.column for curve in curves] == ["age", "region"]
    for name, is_category, _, means in curves:
        expected = inspection.partial_dependence(
            fitted.pipeline,
            problem.train.X,
            [name],
            sample_weight=problem.train.sample_weight,
            categorical_features=[name] if is_category else None,
            custom_values={name: means.index.to_numpy()},
            method="brute",
        )["average"]
        labels = list(map(str, problem.classes)) if target == "tier" else list(means)
        np.testing.assert_allclose(means[labels].T, expected, rtol=1e-9)
