"""BentoML with adaptive batching. Serves the pipelines in this folder."""

from pathlib import Path

import bentoml
import joblib
import pandas as pd

batched = bentoml.api(batchable=True, max_batch_size=1000, max_latency_ms=60_000)


@bentoml.service(workers=1, logging={"access": {"enabled": False}})
class Models:
    def __init__(self) -> None:
        self.pipelines = {path.stem: joblib.load(path) for path in Path().glob("*.joblib")}

    def answer(self, name: str, rows: list[dict]) -> list[int]:
        return self.pipelines[name].predict(pd.DataFrame(rows)).tolist()

    @batched
    def knn(self, rows: list[dict]) -> list[int]:
        return self.answer("knn", rows)

    @batched
    def logistic(self, rows: list[dict]) -> list[int]:
        return self.answer("logistic", rows)

    @batched
    def forest(self, rows: list[dict]) -> list[int]:
        return self.answer("forest", rows)

    @batched
    def boosting(self, rows: list[dict]) -> list[int]:
        return self.answer("boosting", rows)
