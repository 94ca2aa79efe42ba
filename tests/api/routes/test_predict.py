import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from foldwise.store import keys
from foldwise.store.database import Database
from tests.server import Server, eventually, ok, problem
from tests.serving.deployed import FEATURES, NEW, ROWS, Deployed, codes, deployed

JSON = {"content-type": "application/json"}


@pytest.fixture
def churn(server):
    return deployed(server)


def test_every_way_to_send_rows_gives_the_pipelines_answers(server, churn):
    wanted = {"probabilities": True}
    shuffled = NEW[NEW.columns[::-1]]
    requests = [
        {"json": {"rows": ROWS, **wanted}},
        {"json": {"rows": [dict(reversed(row.items())) | {"more": 1} for row in ROWS], **wanted}},
        {"json": {"rows": [list(row.values()) for row in ROWS]}, "params": wanted},
        {"json": ROWS, "params": wanted},
        {"content": json.dumps({"rows": ROWS, **wanted})},
        {"json": {"dataset": server.upload(shuffled)["id"], **wanted}},
        {"content": shuffled.to_csv(index=False), "params": wanted},
        {"files": {"file": NEW.to_parquet()}, "params": wanted},
    ]
    for request in requests:
        reply = ok(churn.post("predict", **request))
        shares = reply.pop("probabilities")
        np.testing.assert_allclose(shares, churn.pipeline.predict_proba(FEATURES), 0, 1e-9)
        assert reply == {
            "model_id": churn.id,
            "predictions": churn.pipeline.predict(FEATURES).tolist(),
            "classes": ["no", "yes"],
            "warnings": [],
        }


def test_classes_and_probabilities_come_only_when_asked_for(server, churn):
    assert set(churn.predict(ROWS[:1])) == {"model_id", "predictions", "warnings"}
    assert churn.predict([], probabilities=True)["probabilities"] == []
    asked = {"rows": ROWS, "probabilities": True}
    reply = deployed(server, "spend", "Ridge").post("predict", json=asked)
    assert "gives no probabilities" in problem(reply, 422)


@pytest.mark.parametrize("labels", [[False, True], [3, 7], ["007", "010"]])
def test_labels_keep_their_type_in_predict_and_score(server, labels):
    frame = pd.DataFrame(
        {"x": np.sin(range(40)), "y": [labels[x > 0] for x in np.sin(range(40)).tolist()]}
    )
    model = Deployed(server, "y", "DecisionTreeClassifier", dataset=server.upload(frame)["id"])
    assert json.dumps(model.predict([[-1], [1]])["predictions"]) == json.dumps(labels)
    score = ok(
        model.post("score", json={"rows": [[-1, labels[0]], [1, labels[1]]], "scoring": "f1"})
    )
    assert (score["score"], json.dumps(score["confusion_matrix"]["labels"])) == (
        1,
        json.dumps(labels),
    )


def test_a_new_category_works_and_is_named(churn):
    row = ROWS[0] | {"region": "MARS"}
    as_file = ok(churn.post("predict", content=pd.DataFrame([row]).to_csv(index=False)))
    reply = churn.predict([row])
    assert reply == as_file
    assert codes(reply) == ["unseen_category"]
    assert "'region' holds 'MARS'" in reply["warnings"][0]["message"]


def test_null_nan_and_empty_text_all_mean_missing(churn):
    rows = [dict.fromkeys(ROWS[0], gap) for gap in (None, "", float("nan"))]
    body = json.dumps({"rows": rows, "probabilities": True})
    reply = ok(churn.post("predict", content=body, headers=JSON))
    first, *others = reply["probabilities"]
    assert others == [first, first]
    assert None not in first
    assert {warning["code"] for warning in reply["warnings"]} == {"unexpected_missing"}


def test_a_file_is_read_with_the_models_types(churn):
    row = {"age": 30, "visits": 1, "region": "NA", "zip": "00501", "member": True}
    text = "age,visits,region,zip,member\n30,1,NA,00501,true\n"
    reply = ok(churn.post("predict?probabilities=true", content=text))
    expected = churn.pipeline.predict_proba(pd.DataFrame([row]))
    np.testing.assert_allclose(reply["probabilities"], expected, 0, 1e-9)


def test_without_preprocessing_a_gap_is_refused_by_row_and_column(server):
    model = Deployed(server, "target", dataset="iris", preprocessing="none")
    reply = model.post("predict", json={"rows": [[1, 2, 3, 4], [1, None, 3, 4]]})
    assert "Row 2, column 'sepal width (cm)' is missing" in problem(reply, 422)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"rows": [{"age": 1, "visits": 2, "region": "EU", "member": True}]}, "'zip'"),
        ({"rows": [ROWS[0], ROWS[0] | {"age": "old"}]}, "'age'"),
        ({"rows": [[1, 2]]}, "takes 5"),
        ({"rows": [7]}, "Row 1"),
        ({"rows": "x"}, "rows"),
        ({"row": ROWS}, "Did you mean 'rows'"),
        ({"rows": ROWS, "dataset": "iris"}, "either"),
        ({"dataset": "iris"}, "lacks"),
        ({}, "either"),
        (None, "an object"),
    ],
)
def test_the_shortcut_and_the_declared_route_refuse_alike(churn, body, said):
    request = {"content": json.dumps(body), "headers": JSON}
    detail = problem(churn.post("predict", **request), 422)
    assert said in detail
    assert problem(churn.post("predict?format=json", **request), 422) == detail


def test_bad_bodies_and_unknown_models_are_problems(server, churn):
    assert "not valid JSON" in problem(churn.post("predict", content="{", headers=JSON), 422)
    problem(churn.post("predict"), 422)
    problem(server.http.post("/models/nobody/predict", json={"rows": ROWS}), 404)


def test_csv_answers_name_their_model_and_hold_no_formula(server):
    frame = pd.DataFrame({"x": np.sin(range(40)), "c": ["é", "b"] * 20, "y": ["=1+1", "safe"] * 20})
    model = Deployed(server, "y", dataset=server.upload(frame)["id"])
    asked = {"rows": [[0, "é"], [0, "b"], [0, "ü\nü"]], "probabilities": True}
    reply = model.post("predict", json=asked, headers={"accept": "text/csv"})
    assert reply.text == model.post("predict?format=csv", json=asked).text
    answers = pd.read_csv(io.StringIO(reply.text))
    assert list(answers) == ["prediction", "probability_=1+1", "probability_safe"]
    assert answers.prediction[:2].tolist() == ["'=1+1", "safe"]
    assert reply.headers["foldwise-model"] == model.id
    assert json.loads(reply.headers["foldwise-warnings"])[0]["code"] == "unseen_category"


def test_a_long_file_is_answered_in_order_and_a_late_fault_is_still_a_422(churn):
    text = pd.concat([FEATURES] * 1500).to_csv(index=False)
    expected = churn.pipeline.predict(FEATURES).tolist() * 1500
    reply = ok(churn.post("predict?probabilities=true", content=text))
    assert (reply["predictions"], len(reply["probabilities"])) == (expected, len(expected))
    assert churn.post("predict?format=csv", content=text).text.split()[1:] == expected
    assert "'age'" in problem(churn.post("predict", content=text + "old,1,EU,10001,True\n"), 422)


def test_a_long_json_body_is_answered_in_order(churn):
    reply = churn.predict(ROWS * 500, probabilities=True)
    assert reply["predictions"] == churn.pipeline.predict(FEATURES).tolist() * 500
    assert len(reply["probabilities"]) == 500 * len(ROWS)


def test_concurrent_callers_each_get_their_own_answer(server):
    forest = deployed(server, "spend", "RandomForestRegressor")
    rows = [ROWS[0] | {"age": 1e300} if at % 5 == 0 else row for at, row in enumerate(ROWS)] * 3
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda row: forest.post("predict", json={"rows": [row]}), rows))
    expected = forest.pipeline.predict(FEATURES).tolist() * 3
    for at, reply in enumerate(replies):
        assert ok(reply)["predictions"] == [expected[at]] if at % 5 else problem(reply, 422)


def test_the_shortcut_is_counted_under_the_declared_route(server, churn):
    def counts():
        lines = server.http.get("/metrics").text.splitlines()
        starts = (
            "foldwise_predictions_total",
            'foldwise_request_seconds_count{method="POST",route="/models/{ref}/predict",status="200"',
        )
        return np.array([float(ln.split()[-1]) for s in starts for ln in lines if ln.startswith(s)])

    churn.predict(ROWS)
    before = counts()
    churn.predict(ROWS[:3])
    ok(churn.post("predict?format=json", json={"rows": ROWS[:2]}))
    assert (counts() - before).tolist() == [5, 2]


def test_every_example_in_the_openapi_document_works_on_an_iris_model(server):
    model_id, tried = server.tune()["model_id"], 0
    for path, operations in ok(server.http.get("/openapi.json"))["paths"].items():
        if "{ref}" in path and "post" in operations:
            content = operations["post"]["requestBody"]["content"]["application/json"]
            for example in content["examples"].values():
                query = {"with": model_id} if path.endswith("/compare") else {}
                url, status = (
                    path.format(ref=model_id, version=1),
                    202 if "retrain" in path else 200,
                )
                ok(server.http.post(url, params=query, json=example["value"]), status)
                tried += 1
    assert tried >= 5


def test_a_predict_only_key_cannot_read_a_stored_dataset(tmp_path):
    with Server(tmp_path, workers=1, api_key="admin-secret") as server:
        model = Deployed(server)
        with closing(Database(str(server.settings["db"]))) as db:
            _, secret = keys.create(db, "app", "predict")
        key = {"Authorization": f"Bearer {secret}"}
        eventually(lambda: model.post("predict", json={"rows": ROWS}, headers=key).is_success)
        asked = {"dataset": model.job["spec"]["dataset"]}
        for route in ("predict", "predict?format=csv", "score"):
            problem(model.post(route, json=asked, headers=key), 403)
