"""What a refused request is told."""

import json
import re
from typing import Annotated, Literal

import pytest
from pydantic import Discriminator, ValidationError

from foldwise import __version__
from foldwise.api import validation
from foldwise.schemas.common import Input
from tests.manual import ROOT
from tests.server import IRIS, ok, problem


def test_every_route_refuses_an_unknown_parameter(server):
    model = server.tune()["model_id"]
    paths = ok(server.http.get("/openapi.json"))["paths"]
    assert len(paths) > 35
    for path, operations in paths.items():
        for method in operations:
            ref = model if method == "post" else "x"
            url = re.sub(r"\{.*?\}", "x", path.replace("{ref}", ref))
            reply = server.http.request(method, f"{url}?colour=red", json={"rows": [[5, 3, 1, 0]]})
            assert reply.status_code in (400, 422), (method, path)
            assert "Unknown parameter 'colour'" in reply.text, (method, path)
    refusal = ok(server.http.get("/jobs?staus=failed"), 422)
    assert (refusal["field"], refusal["code"]) == ("staus", "unknown_parameter")
    assert "Did you mean 'status'?" in refusal["detail"]


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/jobs", "GET, HEAD, POST"),
        ("/aliases/x", "DELETE, GET, HEAD, PUT"),
        ("/models/x/predict", "POST"),
    ],
)
def test_a_405_names_every_method(server, path, allowed):
    reply = server.http.patch(path)
    assert (reply.status_code, reply.headers["allow"]) == (405, allowed)


def test_mlflows_health_and_version(server):
    url = f"/models/{server.tune()['model_id']}"
    ok(server.http.get(f"{url}/health"))
    assert server.http.get(f"{url}/version").text == __version__
    assert ok(server.http.get("/models/x/health"), 404)["error_code"] == "RESOURCE_DOES_NOT_EXIST"


def test_tritons_classification_is_refused(server):
    rows = {"name": "rows", "shape": [1, 4], "datatype": "FP64", "data": [5, 3, 1, 0.2]}
    body = {
        "inputs": [rows],
        "outputs": [{"name": "predict_proba", "parameters": {"classification": 2}}],
    }
    reply = server.http.post(f"/v2/models/{server.tune()['model_id']}/infer", json=body)
    assert "classification extension" in ok(reply, 400)["error"]


def test_each_problem_has_a_documented_code_and_a_type(server):
    replies = {
        "no_such_route": server.http.get("/nothing"),
        "not_found": server.http.get("/jobs/nothing"),
        "method_not_allowed": server.http.patch("/jobs"),
        "conflict": server.http.delete("/datasets/iris"),
        "invalid": server.http.post("/jobs", json=IRIS | {"target": "nothing"}),
        "invalid_request": server.http.get("/jobs?limit=many"),
    }
    for code, reply in replies.items():
        assert (reply.json()["code"], reply.json()["type"]) == (
            code,
            f"urn:foldwise:problem:{code}",
        )
        assert f"`{code}`" in (ROOT / "docs/operation.md").read_text()


@pytest.mark.parametrize("as_file", [False, True])
def test_a_bad_value_has_its_row_and_column(server, as_file):
    dataset = server.upload(
        "a,b,y\n" + "".join(f"{n % 7}.5,{n % 5}.5,{n % 2}\n" for n in range(40))
    )
    path = f"/models/{server.tune(dataset=dataset['id'], target='y')['model_id']}/predict"
    rows = (
        {"content": "a,b\n1,2\n3,wide\n"} if as_file else {"json": {"rows": [[1, 2], [3, "wide"]]}}
    )
    refusal = ok(server.http.post(path, **rows), 422)
    assert (refusal["code"], refusal["column"]) == ("invalid_value", "b")
    assert f"row {refusal['row']}" in refusal["detail"].lower()


@pytest.mark.parametrize("padding", [0, 20_000], ids=["on the event loop", "in a thread"])
def test_all_of_a_bodys_faults_are_listed_by_field(server, padding):
    faults = {"scoring": 5, "holdout": {"size": "25%", "stratfy": True}, "cv": 1, "sede": 1}
    body = {"dataset": "iris", "steps": [{"name": "a", "estimator": 1}]}
    reply = server.http.post("/jobs", content=json.dumps(body | faults) + " " * padding)
    found = {each["field"]: each["detail"] for each in ok(reply, 422)["errors"]}
    assert found.keys() == {
        *("sede", "holdout.stratfy", "holdout.size", "target", "steps.0.estimator"),
        *("cv", "scoring"),
    }
    assert found["holdout.size"] == "Input should be a number."
    assert found["scoring"].startswith("Input should be a string")
    assert problem(reply, 422).startswith("Unknown field 'sede'. Did you mean 'seed'?")


class Cost(Input):
    kind: Literal["cost"]
    weight: float


class Beta(Input):
    kind: Literal["beta"]
    beta: float


class Asked(Input):
    plain: Literal["auto"] | list[str | Cost] | Beta = "auto"
    tagged: Annotated[Cost | Beta, Discriminator("kind")] | None = None


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"plain": 1}, "plain: Input should be 'auto', a list or an object."),
        ({"plain": ["a", 1]}, "plain.1: Input should be a string or an object."),
        ({"plain": [{"kind": "cost"}]}, "plain.0.weight: Field required."),
        ({"plain": {"kind": "beta", "beta": "x"}}, "plain.beta: Input should be a number."),
        ({"tagged": {"kind": "cost", "weight": []}}, "tagged.weight: Input should be a number."),
        ({"tagged": {"kind": "beta", "beta": []}}, "tagged.beta: Input should be a number."),
        (
            {"other": 1, "plain": 1},
            "Unknown field 'other'. Choose from: plain, tagged. "
            "plain: Input should be 'auto', a list or an object.",
        ),
    ],
)
def test_a_union_of_any_shape_is_explained_without_its_members_names(data, said):
    with pytest.raises(ValidationError) as caught:
        Asked.model_validate(data)
    assert validation.invalid(caught.value, data).detail == said
