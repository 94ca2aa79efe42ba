from contextlib import closing
from functools import cache
from types import SimpleNamespace

from foldwise.serving import direct
from foldwise.serving.loaded_model import LoadedModel
from foldwise.serving.outputs import WITH_PROBABILITIES
from foldwise.serving.threads import ThreadPools
from foldwise.tables.rows import to_rows
from tests.server import eventually
from tests.serving.fitting import Fitted, customers, table_of


def test_a_tree_model_answers_before_the_walker_is_loaded_and_alike_after(monkeypatch):
    fitted = Fitted(table_of(customers()), "tier", "DecisionTreeClassifier")
    monkeypatch.setattr(direct, "load_walker", cache(print))  # as if it had never been called
    monkeypatch.setattr("foldwise.serving.threads._LONGEST_WAIT_SECONDS", 600)
    problem, rows = fitted.problem, to_rows(customers(9, seed=1))
    model = SimpleNamespace(
        columns=fitted.columns, classes=problem.classes, spec=problem.spec, warnings=[]
    )
    with closing(ThreadPools()) as threads:
        with threads.loading_model():
            loaded = LoadedModel(model, fitted.pipeline, "", fitted.probes.rows, threads)
            first = loaded.predict_now(rows, WITH_PROBABILITIES)
            assert loaded.predictor.direct is None
        eventually(lambda: loaded.predictor.direct)
        assert loaded.predict_now(rows, WITH_PROBABILITIES) == first
