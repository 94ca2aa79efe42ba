"""A model that release 0.1.0 stored reads its input as it did, though new uploads do not."""

import gzip
import json

import numpy as np

from tests.formats import misread
from tests.server import Server


def test_old_models_answer_as_they_did(tmp_path):
    (tmp_path / "foldwise.db").write_bytes(gzip.decompress(misread.DATABASE.read_bytes()))
    frozen = json.loads(misread.ANSWERS.read_text())
    with Server(tmp_path, workers=1) as server:
        for name, content in misread.files().items():
            model_id, expected = frozen[name]
            answers = misread.predict(server.http, model_id, content)
            np.testing.assert_allclose(answers, expected, rtol=1e-9, err_msg=name)
