"""A model that release 0.1.0 stored reads its input as it did, though new uploads do not."""

import gzip
import json

import numpy as np

from foldwise.schemas.datasets import Column, ReadOptions
from foldwise.settings import Settings
from foldwise.tables.read import read_batches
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


def test_an_old_model_gets_the_garbled_words_that_it_knows(tmp_path):
    (path := tmp_path / "file").write_text("city,x\nМосква,1\n", encoding="utf-8")
    column = Column(name="city", type="category", missing=0, distinct=1, read_by="0.1.0")
    for known in ("Москва", "Москва".encode().decode("gb18030")):
        (frame,) = read_batches(path, ReadOptions(), Settings(), [column], known_words=[known])
        assert list(frame["city"]) == [known]
