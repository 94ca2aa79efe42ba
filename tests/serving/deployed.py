"""Models on a running server, beside the pipelines that it lets us download."""

import io
from functools import cache

import joblib

from foldwise.tables.rows import to_rows
from tests.server import ok
from tests.serving.fitting import TARGETS, customers

NEW = customers(40, seed=1)
FEATURES = NEW.drop(columns=TARGETS)
ROWS = to_rows(FEATURES)


class Deployed:
    """A model of `customers`, unless another dataset is given."""

    def __init__(self, server, target="churn", estimator="LogisticRegression", **spec):
        if "dataset" not in spec:
            exclude = [name for name in TARGETS if name != target]
            spec = {"dataset": _customers(server), "exclude": exclude} | spec
        self.http = server.http
        self.job = server.tune(target=target, estimator=estimator, param_grid={}, cv=2, **spec)
        self.id = self.job["model_id"]
        self.url = f"/models/{self.id}"
        self.pipeline = joblib.load(io.BytesIO(self.http.get(f"{self.url}/download").content))

    def post(self, route, **request):
        return self.http.post(f"{self.url}/{route}", **request)

    def predict(self, rows, **fields):
        return ok(self.post("predict", json={"rows": rows, **fields}))


deployed = cache(Deployed)
"""For tests that leave the model as it is."""


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]


@cache
def _customers(server):
    return server.upload(customers())["id"]
