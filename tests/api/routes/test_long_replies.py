"""Replies that are far larger than their requests: probabilities of many classes."""

import io
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from foldwise.api import predicting
from foldwise.errors import TooLarge
from foldwise.settings import Settings
from tests.server import ok, problem
from tests.serving.deployed import Deployed

CLASSES = 150
NEW = pd.DataFrame({"x": np.linspace(0, CLASSES, 1500).round(3)})
ROWS = NEW.to_numpy().tolist()


@cache
def many_classes(server):
    codes = np.arange(CLASSES * 6) % CLASSES
    noise = np.random.default_rng(0).normal(size=len(codes))
    table = pd.DataFrame({"x": codes + noise, "kind": [f"k{code}" for code in codes]})
    return Deployed(server, "kind", "GaussianNB", dataset=server.upload(table)["id"], holdout=None)


def by_json(model):
    reply = model.predict(ROWS, probabilities=True)
    return reply["predictions"], reply["probabilities"]


def by_csv(model):
    reply = model.post("predict?format=csv&probabilities=true", content=NEW.to_csv(index=False))
    frame = pd.read_csv(io.BytesIO(reply.content))
    return frame.pop("prediction").tolist(), frame


def infer(model, **fields):
    tensor = {"name": "x", "shape": [len(ROWS), 1], "datatype": "FP64", "data": ROWS}
    return model.http.post(f"/v2{model.url}/infer", json={"inputs": [tensor], **fields})


def by_tensors(model):
    labels, shares = ok(infer(model))["outputs"]
    return labels["data"], np.reshape(shares["data"], shares["shape"])


def by_binary_tensors(model):
    binary = {"name": "predict_proba", "parameters": {"binary_data": True}}
    reply = infer(model, outputs=[binary, {"name": "predict"}])
    end = int(reply.headers["Inference-Header-Content-Length"])
    shares, labels = json.loads(reply.content[:end])["outputs"]
    assert shares["parameters"]["binary_data_size"] == len(reply.content) - end
    return labels["data"], np.frombuffer(reply.content[end:]).reshape(shares["shape"])


@pytest.mark.parametrize("ask", [by_json, by_csv, by_tensors, by_binary_tensors])
def test_a_reply_made_in_pieces_is_whole(server, ask):
    model = many_classes(server)
    labels, shares = ask(model)
    assert labels == model.pipeline.predict(NEW).tolist()
    np.testing.assert_allclose(shares, model.pipeline.predict_proba(NEW), 0, 1e-9)


def test_a_bad_last_row_is_still_refused(server):
    body = {"rows": [*ROWS, ["many"]], "probabilities": True}
    assert "Row 1501" in problem(many_classes(server).post("predict", json=body), 422)


def test_a_reply_past_the_limit_is_refused_with_the_rows_that_fit():
    predicting._check_size(52, 1001, Settings(max_unpacked_mb=1))
    with pytest.raises(TooLarge, match="up to 52 rows"):
        predicting._check_size(53, 1001, Settings(max_unpacked_mb=1))
