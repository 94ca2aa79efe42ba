import io
import json

import pandas as pd
import pytest

from tests.server import ok, problem
from tests.serving.deployed import FEATURES, ROWS, deployed

IDS = ["00501", "NA", "1.50", "a,b", "1e5", *(f"c{n}" for n in range(len(ROWS) - 5))]
TABLE = FEATURES.assign(id=IDS)
WITH_IDS = [row | {"id": each} for row, each in zip(ROWS, IDS, strict=True)]


@pytest.fixture
def model(server):
    return deployed(server)


def as_frame(reply):
    assert reply.status_code == 200, reply.text
    return pd.read_csv(io.BytesIO(reply.content), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("times", [1, 5, 300])
def test_json_values_come_back_as_sent_however_many(model, times):
    odd = [2**53 + 1, 1.5, True, None, " x "]
    rows = [row | {"odd": odd[at % 5]} for at, row in enumerate(WITH_IDS)] * times
    body = {"keep": ["odd", "id", "zip", "id"], "rows": rows}
    reply = ok(model.post("predict", json=body))
    expected = {name: [row[name] for row in rows] for name in ("odd", "id", "zip")}
    assert json.dumps(reply["kept"]) == json.dumps(expected)
    assert reply["predictions"] == model.pipeline.predict(FEATURES).tolist() * times


@pytest.mark.parametrize(
    "request_",
    [
        {"json": {"rows": WITH_IDS}},
        {"content": TABLE.to_csv(index=False)},
        {"content": TABLE.to_parquet()},
        {"content": TABLE.to_json(orient="records", lines=True)},
        {"files": {"file": TABLE.to_csv(index=False, sep=";").encode()}},
    ],
    ids=["rows", "csv", "parquet", "jsonl", "form"],
)
def test_kept_columns_come_first_in_csv_and_apart_in_json(model, request_):
    query = {"keep": ["id", "region"], "probabilities": True}
    reply = ok(model.post("predict", params=query, **request_))
    assert reply["kept"] == {"id": IDS, "region": FEATURES.region.tolist()}
    frame = as_frame(model.post("predict", params=query | {"format": "csv"}, **request_))
    assert list(frame) == ["id", "region", "prediction", "probability_no", "probability_yes"]
    assert (frame.id.tolist(), frame.prediction.tolist()) == (IDS, reply["predictions"])


def test_a_file_keeps_the_spelling_of_a_number_that_the_model_uses(model):
    text = "age,visits,region,zip,member\n40.50,007,EU,00501,yes\n,1,EU,,no\n"
    reply = ok(model.post("predict", params={"keep": ["age", "visits", "member"]}, content=text))
    assert reply["kept"] == {
        "age": ["40.50", None],
        "visits": ["007", "1"],
        "member": ["yes", "no"],
    }


def test_a_dataset_and_list_rows_keep_their_own_columns(server, model):
    dataset = server.upload(FEATURES.assign(number=range(len(ROWS))))["id"]
    reply = ok(model.post("predict", json={"dataset": dataset, "keep": ["number"]}))
    assert reply["kept"] == {"number": list(range(len(ROWS)))}
    names = [column["name"] for column in ok(server.http.get(model.url))["columns"]]
    lists = [[row[name] for name in names] for row in ROWS]
    assert model.predict(lists, keep=["zip"])["kept"] == {"zip": [row["zip"] for row in ROWS]}
    refused = model.post("predict", json={"rows": lists, "keep": ["id"]})
    assert "as objects" in problem(refused, 422)


def test_no_rows_and_no_keep(model):
    assert "kept" not in model.predict(ROWS)
    assert model.predict([], keep=["id"])["kept"] == {"id": []}
    empty = model.post("predict?format=csv", json={"rows": [], "keep": ["id"]})
    assert empty.text == "id,prediction\r\n"


def test_what_cannot_be_kept_is_named(model):
    def refusal(rows, name, route="predict"):
        return problem(model.post(route, json={"rows": rows, "keep": [name]}), 422)

    assert "Row 2 has no 'id'" in refusal([WITH_IDS[0], ROWS[1]], "id")
    assert "Did you mean 'id'" in refusal(WITH_IDS, "idd")
    assert "as a string" in refusal([ROWS[0] | {"id": 10**25 + 1}], "id")
    clash = [ROWS[0] | {"prediction": 1}]
    assert "own column" in refusal(clash, "prediction", "predict?format=csv")
    absent = model.post("predict?keep=id", content=FEATURES.to_csv(index=False))
    assert "lacks the column 'id'" in problem(absent, 422)


def test_a_kept_formula_stays_text_in_csv(model):
    rows = [ROWS[0] | {"id": "=1+1"}]
    reply = model.post("predict?format=csv", json={"rows": rows, "keep": ["id"]})
    assert as_frame(reply).id.tolist() == ["'=1+1"]
