import pickle
import re
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

from foldwise.diagnostics.dependence import partial_dependence
from foldwise.diagnostics.factors import is_logarithmic
from foldwise.diagnostics.importance import column_importance
from foldwise.diagnostics.predictions import split_predictions
from foldwise.errors import NotFound
from foldwise.reports import plots
from tests.finished import finish, job_of, made_up
from tests.made_tables import numeric_table, problem_of, table_of

LABELS = ("$5 to $10 \\x", "好瓜", "_a<b>&\x01")
OF_ANY_SEARCH = {"split_scores", "history", "fit_time", "parameter_importance"}


class Gallery:
    def __init__(self, problem):
        self.trials, self.job = finish(problem)
        best, parts = self.job.best_params, [*range(len(problem.splits)), None]
        self.extras = {
            "predictions": pd.concat([split_predictions(problem, best, part) for part in parts]),
            "importances": column_importance(problem, best),
            "dependence": partial_dependence(problem, best, self.job.features),
        }
        self.names = [plot.name for plot in plots.available(self.job, self.trials)]

    def draw(self, name, format="svg"):
        """With only what the plot says it needs, sent as to a worker."""
        given = {key: value for key, value in self.extras.items() if key == plots.needs(name)}
        job, trials, given = pickle.loads(pickle.dumps((self.job, self.trials, given)))
        return plots.draw(name, format, job, trials, **given)

    def texts(self, name):
        return texts_of(self.draw(name))


def texts_of(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.fixture(scope="module")
def classifier():
    table = table_of(numeric_table(90, LABELS).frame.rename(columns={"a": "$价格$"}))
    grid = {"n_neighbors": {"range": [1, 13]}, "p": [1, 2]}
    return Gallery(problem_of(table, param_grid=grid, cv=3))


@pytest.fixture(scope="module")
def regressor():
    grid = {"alpha": {"logspace": [-2, 2, 5]}, "降维__n_components": [1, 2]}
    steps = [{"name": "降维", "estimator": "PCA"}]
    fields = {"param_grid": grid, "steps": steps, "scoring": "neg_mean_squared_error", "cv": 3}
    return Gallery(problem_of(numeric_table(90, None), "Ridge", **fields))


def test_every_plot_of_a_classifier_draws_with_labels_as_text(classifier):
    texts = {name: classifier.texts(name) for name in classifier.names}
    assert set(texts) == OF_ANY_SEARCH | {
        *("score-n_neighbors", "score-p", "lines-p-n_neighbors", "lines-n_neighbors-p"),
        *("heat_map-n_neighbors-p", "column_importance"),
        *("confusion_matrix", "roc", "precision_recall", "calibration", "partial_dependence"),
    }
    assert {"$5 to $10 \\x", "好瓜", "_a<b>& "} <= set(texts["confusion_matrix"])
    assert sum(text.startswith("_a<b>&  (AUC") for text in texts["roc"]) == 2
    assert "$价格$" in texts["column_importance"]
    assert sum(int(text) for text in texts["confusion_matrix"] if text.isdigit()) == 90


def test_a_regressors_error_is_shown_as_itself_on_a_log_axis(regressor):
    assert all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in regressor.names)
    texts = regressor.texts("score-alpha")
    assert {"0.01", "0.1", "100", "mean squared error (lower is better)"} <= set(texts)
    assert not any(text.startswith(("-", "−")) for text in texts)
    assert "predicted target" in regressor.texts("residuals")
    assert regressor.draw("predicted_vs_actual", "png").startswith(b"\x89PNG")


def test_drawing_leaves_no_trace(regressor):
    import matplotlib

    before = matplotlib.rcParams.copy()
    assert regressor.draw("history") == regressor.draw("history")
    assert matplotlib.rcParams["svg.fonttype"] == before["svg.fonttype"] == "path"


def test_a_running_job_offers_what_its_trials_allow():
    job = job_of(problem_of(cv=2))
    trials = [made_up([1, None], {"a": 0})]
    assert plots.available(job, []) == plots.available(job, trials) == []
    trials += [made_up([1, 0.5], {"a": None}), made_up([1, 0], {"b": [1, 2]})]
    for plot in plots.available(job, trials):
        assert plot.title in texts_of(plots.draw(plot.name, "svg", job, trials))
    with pytest.raises(NotFound, match="no plot 'roc'"):
        plots.draw("roc", "svg", job, trials)
    with pytest.raises(NotFound, match="Did you mean 'history'"):
        plots.needs("histroy")


def test_with_several_estimators_a_parameter_is_drawn_where_it_is_set():
    job = job_of(problem_of("iris", "SVC", cv=2))
    trials = [made_up([c / 99, 1], {"C": c}) for c in (0.1, 1, 10)]
    trials += [made_up([k / 9, 1], {"model": "KNN", "k": k, "fixed": 1}) for k in (1, 2)]
    names = {plot.name for plot in plots.available(job, trials)}
    assert names - OF_ANY_SEARCH == {"score-C", "score-k", "score-model"}
    assert {"SVC", "KNN"} <= set(texts_of(plots.draw("score-model", "svg", job, trials)))
    assert "(not set)" not in texts_of(plots.draw("score-C", "svg", job, trials))


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0.1, 1, 10], True), ([1, 2, 4, 8], True), ([1, 3, 5], False), ([0, 1, 100], False)],
)
def test_which_grids_are_logarithmic(values, expected):
    assert is_logarithmic(values) == expected


def test_slow_libraries_wait_until_they_are_needed():
    code = (
        "import sys, foldwise.reports.plots; assert not {'matplotlib', 'optuna'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
