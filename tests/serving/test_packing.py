import io
import json

import joblib

from foldwise.serving.packing import PIPELINE_FILE
from foldwise.serving.probes import ANSWERS_FILE, ROWS_FILE, Probes
from foldwise.tables.rows import to_rows
from tests.made_tables import pack
from tests.serving.fitting import Fitted, table_of, tickets


def test_a_package_holds_a_working_example_and_probes_but_nobodys_row():
    fitted = Fitted(table_of(tickets()), "churn", "LogisticRegression")
    package = pack(fitted.pipeline, fitted.problem)
    example = json.loads(json.dumps(package.example))
    fitted.assert_agrees([example])
    probes = Probes.read(package.files[ROWS_FILE], package.files[ANSWERS_FILE])
    real = to_rows(fitted.problem.train.X)
    assert not any(row in real for row in [example, *to_rows(probes.rows)])
    pipeline = joblib.load(io.BytesIO(package.files[PIPELINE_FILE]))
    assert probes.agreement(Probes.of(pipeline, probes.rows), "classification").complete
    pipeline[-1].intercept_ += 1e-5
    assert not probes.agreement(Probes.of(pipeline, probes.rows), "classification").complete
