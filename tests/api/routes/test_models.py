import jsonschema_rs

from tests.server import ok, problem
from tests.serving.deployed import ROWS, Deployed, deployed
from tests.serving.fitting import tickets


def test_a_model_is_listed_and_described(server):
    model = deployed(server)
    about = ok(server.http.get(model.url))
    assert about in ok(server.http.get("/models?limit=1000"))["items"]
    assert (about["job_id"], about["classes"]) == (model.job["id"], ["no", "yes"])
    assert [column["name"] for column in about["columns"]] == list(about["example"]) == [*ROWS[0]]
    assert model.pipeline.steps[-1][0] == "model"


def test_its_schema_takes_its_example_and_no_wrong_row(server):
    dataset = server.upload(tickets())["id"]
    model = Deployed(server, dataset=dataset, exclude=["tier", "spend"])
    schema = ok(server.http.get(f"{model.url}/schema"))
    valid = jsonschema_rs.validator_for(schema).is_valid
    [row] = schema["examples"][0]["rows"]
    for good, codes in ((row, set()), (dict.fromkeys(row), {"unexpected_missing"})):
        assert valid({"rows": [good]})
        assert {warning["code"] for warning in model.predict([good])["warnings"]} == codes
    assert not valid({"rows": [row | {"age": "old"}]})
    assert not valid({"rows": [{"age": 1}]})


def test_a_deleted_model_stops_answering_at_once(server):
    model = Deployed(server)
    model.predict(ROWS)
    ok(server.http.delete(model.url), 204)
    problem(model.post("predict", json={"rows": ROWS}), 404)
    problem(server.http.get(f"{model.url}/download"), 404)


def test_a_model_names_the_estimator_that_the_grid_swapped_in(server):
    for swap in ("GaussianNB", {"estimator": "GaussianNB"}):
        job = server.tune(param_grid={"model": [swap]})
        assert ok(server.http.get(f"/models/{job['model_id']}"))["estimator"] == "GaussianNB"
