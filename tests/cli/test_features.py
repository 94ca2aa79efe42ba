"""The commands beyond a plain grid, called in this process against the shared server."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import ENDLESS, call

RNG = np.random.default_rng(2)
TABLE = pd.DataFrame({"Id": range(1, 151), "Fare": RNG.normal(size=150), "Part": [0, 1, 2] * 50})
TABLE["Survived"] = (TABLE.Fare + RNG.normal(size=150) / 2 > 0).astype(int)
LOGISTIC = ("--target", "Survived", "--estimator", "LogisticRegression")


@pytest.fixture(scope="module")
def foldwise(server):
    return partial(call, url=server.url)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contest")
    TABLE[:100].to_csv(folder / "train.csv", index=False)
    TABLE[100:].to_csv(folder / "later.csv", index=False)
    TABLE[100:].drop(columns="Survived").to_csv(folder / "test.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def job(foldwise, folder):
    flags = ("--grid", "C=0.0001,1", "--name", "voyage", "--tag", "deck=b", "--alias", "voyage")
    scoring = ("--scoring", "neg_log_loss")
    return foldwise("tune", folder / "train.csv", *LOGISTIC, *flags, *scoring, "--json").json


def table(ran):
    return pd.read_csv(io.StringIO(ran.text))


def test_two_commands_make_a_submission(foldwise, folder, job):
    predict = partial(foldwise, "predict", "voyage", folder / "test.csv", "--keep", "Id")
    full = table(predict("--probabilities"))
    for flags, column in (((), "prediction"), (("--probabilities",), "probability_1")):
        expected = {"Id": list(range(101, 151)), "Survived": full[column].tolist()}
        assert table(ran := predict("--submission", *flags)).to_dict("list") == expected
    assert "Survived is the probability of 1." in ran.err


def test_a_submission_of_several_classes_keeps_text_as_text(foldwise, tmp_path):
    odd = TABLE.assign(Part=TABLE.Part.map({0: "=a", 1: "b,c", 2: "d"}), Id='say "\nhi')
    odd.to_csv(path := tmp_path / "parts.csv", index=False)
    flags = ("--target", "Part", "--estimator", "GaussianNB", "--features", "Fare", "--json")
    model = foldwise("tune", path, *flags).json["model_id"]
    predict = partial(foldwise, "predict", model, path, "--keep", "Id", "--probabilities")
    expected = (
        table(predict()).drop(columns="prediction").set_axis(["Id", "'=a", "b,c", "d"], axis=1)
    )
    pd.testing.assert_frame_equal(table(predict("--submission")), expected)


def test_a_doubt_about_the_file_is_shown_once(foldwise, tmp_path):
    TABLE.assign(Fare=[-999, *TABLE.Fare[1:]]).to_csv(path := tmp_path / "odd.csv", index=False)
    assert foldwise("tune", path, *LOGISTIC).err.count("set missing to -999") == 1


def test_with_no_estimator_the_server_chooses(foldwise, folder):
    flags = ("--target", "Survived", "--families", "linear", "--time-limit", "3")
    text = foldwise("tune", folder / "train.csv", *flags).text
    assert "auto for Survived" in text
    assert "winner" in text
    assert '"estimator"' not in text


def test_a_check_shows_what_the_flags_ask_for(foldwise, folder):
    check = partial(
        foldwise,
        *("tune", folder / "train.csv", *LOGISTIC, "--check", "--test", folder / "later.csv"),
        *("--fold-column", "Part", "--duplicates", "apart", "--scoring", "fbeta_score:beta=2"),
        *("--branch", "money=Fare:SimpleImputer,RobustScaler", "--remainder", "drop"),
    )
    assert "100 to search on, 50 held out" in check().text
    found = check("--json").json
    assert (found["features"], found["splits"]) == (["Fare"], 3)
    assert found["spec"]["scoring"][0]["params"] == {"beta": 2}
    assert found["column_plan"]["branches"][0]["steps"][1]["estimator"] == "RobustScaler"


def test_looking_into_a_job(foldwise, job, tmp_path):
    assert len(table(foldwise("jobs", "predictions", job["id"]))) == 100
    assert foldwise("jobs", "predictions", job["id"], "--json").json["items"][-1]["split"] is None
    assert "Fare" in foldwise("jobs", "importances", job["id"]).text
    name = foldwise("jobs", "plots", job["id"]).text.splitlines()[1].split()[0]
    assert foldwise("jobs", "plot", job["id"], name, path := tmp_path / "a.png").code == 0
    assert path.read_bytes().startswith(b"\x89PNG")
    assert job["id"] in foldwise("jobs", "list", "--tag", "deck=b", "--name", "voyage").text
    assert not foldwise("models", "list", "--tag", "deck=c", "--json").json["items"]


def test_retraining_comparing_and_switching(foldwise, folder, job):
    old, later = job["model_id"], folder / "later.csv"
    weak = foldwise("jobs", "refit", job["id"], "--candidate", 0, "--json").json["model_id"]
    text = foldwise("models", "compare", weak, later, "--with", old).text
    assert text.split()[-2:] == ["Better", old]
    new = foldwise("models", "retrain", old, later, "--no-search", "--json").json
    assert (new["best_params"], new["name"]) == (job["best_params"], "voyage")
    assert "LogisticRegression" in foldwise("models", "script", old).text

    point = partial(foldwise, "aliases", "set", "crossing")
    assert point(old).code == 0
    point(weak, "--if-match", weak).error(1)
    assert point(weak, "--if-match", old).code == 0
    flags = ("--target", "target", "--estimator", "GaussianNB", "--json")
    other = foldwise("tune", "iris", *flags).json["model_id"]
    assert "force" in point(other).error(1)
    assert point(other, "--force").code == 0


def test_a_dataset_is_read_again_with_its_earlier_options(foldwise, folder):
    upload = ("datasets", "upload", folder / "test.csv", "--missing", "2", "--json")
    first = foldwise(*upload, "--idempotency-key", "once").json
    assert foldwise(*upload, "--idempotency-key", "once").json["id"] == first["id"]
    again = foldwise("datasets", "reread", first["id"], "--types", "Part:category", "--json").json
    assert (again["columns"][2]["type"], again["columns"][2]["missing"]) == ("category", 17)


def test_waiting_can_time_out(foldwise):
    job_id = foldwise("tune", "iris", *ENDLESS, "--no-wait").text.strip()
    ran = foldwise("jobs", "wait", job_id, "--timeout", 0)
    foldwise("jobs", "cancel", job_id)
    assert "is still" in ran.error(124)


def test_a_model_at_the_cheapest_threshold(foldwise, folder, job):
    costs = ("jobs", "thresholds", job["id"], "--false-positive", 1, "--false-negative", 9)
    threshold = foldwise(*costs, "--json").json["best"]["threshold"]
    header, *_, best, _ = foldwise(*costs).text.splitlines()
    assert header.split()[-1] == "cost" and best.endswith("best by cost") and "-" not in best
    model = foldwise("jobs", "refit", job["id"], "--threshold", threshold, "--json").json[
        "model_id"
    ]
    found = table(foldwise("predict", model, folder / "test.csv", "--probabilities"))
    assert threshold < 0.5
    assert found.prediction.tolist() == (found.probability_1 >= threshold).tolist()
    assert "probability_1" in table(foldwise("jobs", "predictions", job["id"], "--probabilities"))


def test_drift_names_the_column_that_moved(foldwise, job, tmp_path):
    TABLE.assign(Fare=TABLE.Fare + 5).to_csv(path := tmp_path / "dear.csv", index=False)
    assert foldwise("models", "drift", job["model_id"], path).text.startswith("Drift in 150 rows")
    assert foldwise("predict", job["model_id"], path).code == 0
    assert foldwise("models", "drift", job["model_id"], "--hours", 2, "--json").json["rows"] >= 150
