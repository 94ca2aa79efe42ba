"""A job keeps its preprocessing, whether it stored a column plan or is older than those."""

import gzip
import io
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np

from foldwise.columns.serving import ServingColumns
from foldwise.columns.training import TrainingColumns
from foldwise.jobs.datasets import Datasets
from foldwise.reports.source import PythonSource
from foldwise.serving.packing import PIPELINE_FILE
from foldwise.settings import Settings
from foldwise.store import jobs, models
from foldwise.store.migrate import open_database
from tests.made_tables import pipeline_of
from tests.server import ok


def test_a_job_of_format_0001_keeps_its_preprocessing_under_later_rules(tmp_path):
    frozen = Path(__file__).parents[1] / "formats/0001.db.gz"
    (tmp_path / "old.db").write_bytes(gzip.decompress(frozen.read_bytes()))
    with closing(open_database(str(tmp_path / "old.db"))) as db:
        model, datasets = models.get(db, "returns"), Datasets(db, Settings())
        stored = joblib.load(io.BytesIO(models.read_file(db, model.id, PIPELINE_FILE)))[0]
        for document in (model, jobs.get(db, model.job_id)):
            problem = datasets.problem(document.spec, document.column_plan)
            step, X = pipeline_of(problem, model.params)[0], problem.train.X
            assert PythonSource().line(step) == PythonSource().line(stored)
            np.testing.assert_allclose(step.transform(X), stored.transform(X), atol=1e-12)
        fresh = datasets.problem(model.spec.changed(preprocessing_version=None), None)
    assert fresh.column_plan != problem.column_plan
    trained_fast = {"number", "boolean", "category", "datetime"}
    assert TrainingColumns(stored, X).fast_branches == trained_fast
    assert ServingColumns(stored, model.columns).fast_branches == trained_fast


def test_the_check_the_job_its_model_and_a_refit_show_one_plan(server):
    job = server.tune()
    [branch] = job["column_plan"]["branches"]
    assert branch["columns"] == job["features"]
    assert [step["estimator"] for step in branch["steps"]] == ["SimpleImputer", "StandardScaler"]
    check = ok(server.http.post("/jobs/check", json=job["spec"]))
    model = ok(server.http.get(f"/models/{job['model_id']}"))
    refit = ok(server.http.post(f"/jobs/{job['id']}/models", json={"candidate": 0}), 202)
    for reply in (check, model, server.finish(refit["id"])):
        assert reply["column_plan"] == job["column_plan"]
        assert reply["spec"]["preprocessing_version"] == job["spec"]["preprocessing_version"] == 2
