"""A file typed another way gives the clean file's answers, on every route that takes one."""

import pytest

from tests.server import ok

ROWS = [(n % 7, ["basic", "plus", "pro"][n % 3], "yes" if n % 3 else "no") for n in range(60)]
CLEAN = "visits,plan,stayed\n" + "".join(f"{a},{b},{c}\n" for a, b, c in ROWS)


@pytest.fixture(scope="module")
def model(server):
    return server.tune(dataset=server.upload(CLEAN)["id"], target="stayed")["model_id"]


@pytest.mark.parametrize("verb", ["predict", "score"])
@pytest.mark.parametrize("text", [CLEAN.upper(), CLEAN.replace("\n", "\n,-,-\n", 1)])
def test_another_case_or_a_row_of_dashes(server, model, verb, text):
    clean, other = (
        ok(server.http.post(f"/models/{model}/{verb}", content=t)) for t in (CLEAN, text)
    )
    other["warnings"] = [each for each in other["warnings"] if each["code"] != "units_row"]
    assert other == clean


def test_a_json_row_in_another_case(server, model):
    rows = [[1, "BASIC"], [1, "Pro"], [1, "gold"]]
    reply = ok(server.http.post(f"/models/{model}/predict", json={"rows": rows}))
    assert reply["predictions"][:2] == ["no", "yes"]
    [warning] = reply["warnings"]
    assert "holds 'gold', which" in warning["message"]


def test_labels_in_mixed_case_are_one_class_unless_told_otherwise(server):
    mixed = CLEAN.replace("yes", "YES", 5)
    assert server.upload(mixed)["columns"] == server.upload(CLEAN)["columns"]
    assert server.upload(mixed, types="stayed:category")["columns"][2]["distinct"] == 3
