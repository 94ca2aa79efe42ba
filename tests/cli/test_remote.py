import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress
from functools import partial

import joblib
import pytest
from sklearn.datasets import load_iris

from tests.cli.running import ENDLESS, KNN, call, finish, start
from tests.server import COMMAND, environment, eventually

IRIS = load_iris(as_frame=True).frame
LOUD = "[red]x\x1b]0;title\x07\u202e"
QUIET = r"[red]x\x1b]0;title\x07\u202e"


@pytest.fixture(scope="module")
def foldwise(server):
    return partial(call, url=server.url)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "labelled.csv"
    names = dict(enumerate(["=1+1", LOUD, "plain"]))
    IRIS.assign(target=IRIS.target.map(names)).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def job(foldwise, labelled):
    return foldwise("tune", labelled, *KNN, "--grid", "n_neighbors=1,3", "--json").json


def on_terminal(server, *args):
    ours, theirs = pty.openpty()
    env = environment(url=server.url) | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen([COMMAND, *map(str, args)], env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_tune_prints_the_servers_figures(server, foldwise):
    grid = ("--grid", "max_features=1,1.0", "--scoring", "neg_mean_absolute_error")
    tree = ("--target", "target", "--estimator", "DecisionTreeRegressor")
    text = foldwise("tune", "diabetes", *tree, *grid).text

    job = server.job(re.search(r"Job +(\w+)", text)[1])
    assert "mean absolute error (lower is better)" in text
    for each in server.results(job["id"]):
        error = -each["scores"]["neg_mean_absolute_error"]["mean"]
        assert re.search(
            rf"{each['rank']} +{error:.4g} +\S+ +{each['params']['max_features']}\s", text
        )
    holdout, baseline = -job["holdout_score"], -job["holdout_baseline_score"]
    assert f"{holdout:.4g} against a baseline of {baseline:.4g}" in text
    assert (
        f"{-job['holdout_interval']['high']:.4g} to {-job['holdout_interval']['low']:.4g}" in text
    )
    assert all(finding["message"] in text for finding in job["findings"])
    assert text.split()[-1] == job["model_id"]


def test_a_failed_candidate_shows_its_reason(server, foldwise):
    job = foldwise("tune", "iris", *KNN, "--grid", "n_neighbors=3,500", "--json").json
    assert server.results(job["id"])[1]["error"] in foldwise("jobs", "show", job["id"]).text


def test_predict_writes_csv_that_a_spreadsheet_will_not_run(server, job, labelled):
    process = start("predict", job["model_id"], "-", "--probabilities", url=server.url)
    lines = finish(process, labelled.read_text()).text.split("\n")
    assert lines[0].startswith("prediction,probability_=1+1,")
    assert lines[1].startswith("'=1+1,1.0,")
    assert len(lines) == 152


def test_score_counts_what_predict_got_right(foldwise, job, labelled):
    predicted = foldwise("predict", job["model_id"], labelled, "--json").json["predictions"]
    actual = ["=1+1"] * 50 + [LOUD] * 50 + ["plain"] * 50
    accuracy = sum(map(str.__eq__, predicted, actual)) / 150
    assert foldwise("score", job["model_id"], labelled, "--json").json["score"] == accuracy
    assert re.search(
        rf"accuracy +{accuracy:.4g} ", foldwise("score", job["model_id"], labelled).text
    )


@pytest.mark.parametrize("command", ["predict", "score", "models show"])
def test_labels_stay_text_on_a_terminal(server, job, labelled, command):
    data = [labelled] if " " not in command else []
    shown = on_terminal(server, *command.split(), job["model_id"], *data)
    assert QUIET in shown
    assert "\x1b[1m" in shown
    assert not re.search("\x1b]|\x07|\u202e", shown)


def test_a_terminal_gets_a_progress_bar(server):
    assert "━" in on_terminal(server, "tune", "iris", *KNN)


def test_ctrl_c_cancels(server, foldwise):
    dataset = server.upload(IRIS)["id"]
    process = start("tune", dataset, *ENDLESS, url=server.url)
    listed = partial(foldwise, "jobs", "list", "--dataset", dataset, "--json")
    [job] = eventually(lambda: listed("--status", "running").json["items"])
    process.send_signal(signal.SIGINT)
    ran = finish(process)
    assert (ran.code, ran.out, "Traceback" in ran.err) == (130, "", False)
    assert "was cancelled" in foldwise("jobs", "wait", job["id"]).error(1)


def test_a_job_from_a_file_can_be_left_and_managed(foldwise, tmp_path):
    spec = {"dataset": "wine", "target": "target", "estimator": "SVC", "param_grid": {"C": [1, 2]}}
    (path := tmp_path / "job.json").write_text(json.dumps(spec))
    job_id = foldwise("tune", "--job", path, "--no-wait").text.strip()

    model_id = foldwise("jobs", "wait", job_id, "--json").json["model_id"]
    assert job_id in foldwise("jobs").text
    assert "had already succeeded" in foldwise("jobs", "cancel", job_id).err
    assert "mean_test_score" in foldwise("jobs", "results", job_id).text
    compile(foldwise("jobs", "script", job_id).text, "script", "exec")
    assert foldwise("jobs", "delete", job_id).code == 0
    assert job_id in foldwise("jobs", "show", job_id).error(3)

    assert model_id in foldwise("models").text
    assert foldwise("models", "download", model_id, saved := tmp_path / "m.joblib").code == 0
    assert type(joblib.load(saved)["model"]).__name__ == "SVC"
    assert "exists" in foldwise("models", "download", model_id, saved).error(1)
    assert foldwise("models", "delete", model_id).code == 0
    assert model_id in foldwise("models", "show", model_id).error(3)


def test_aliases(server, foldwise, job):
    first, second = job["model_id"], server.tune()["model_id"]
    assert foldwise("aliases", "set", "cli", first).text == f"cli names {first}\n"
    assert "never named another" in foldwise("aliases", "rollback", "cli").error(1)
    assert foldwise("aliases", "set", "cli", second, "--force", "--json").json["model_id"] == second
    assert foldwise("aliases", "rollback", "cli").text.startswith(f"cli names {first}")
    assert re.findall(r"model_\w+", foldwise("aliases", "show", "cli").text) == [
        first,
        second,
        first,
    ]
    assert re.search(f"cli +{first}", foldwise("aliases").text)
    assert foldwise("aliases", "delete", "cli").code == 0
    assert "cli" in foldwise("aliases", "show", "cli").error(3)


def test_datasets(foldwise, tmp_path):
    (path := tmp_path / "few.csv").write_text("zip;x\n10;-200\n20;2,5\n")
    flags = ("--types", "zip:category", "--missing", "-200", "--name", LOUD, "--json")
    dataset = foldwise("datasets", "upload", path, *flags).json["id"]
    assert re.search(
        r"zip +category +0 +2\nx +number +1 ", foldwise("datasets", "show", dataset).text
    )
    assert QUIET in foldwise("datasets").text
    assert foldwise("datasets", "--json", "list", "--limit", "1").json["items"][0]["name"] == LOUD
    assert foldwise("datasets", "delete", dataset).code == 0
    assert dataset in foldwise("datasets", "show", dataset).error(3)


def test_estimators(foldwise):
    assert re.search("Ridge +regressor", foldwise("estimators").text)
    assert re.search(r"alpha +1\.0", foldwise("estimators", "Ridge").text)


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (("nowhere.csv", *KNN), 2, "Cannot read nowhere.csv"),
        (("iris", *KNN, "--grid", "n_neighbours=1"), 2, "n_neighbors"),
        (("iris", *KNN, "--separator", ";"), 2, "datasets reread"),
        (("iris", *KNN, "--target", "a\nb\x1b"), 2, "target"),
    ],
)
def test_a_refused_job_is_one_line(foldwise, args, code, message):
    assert message in foldwise("tune", *args).error(code)
