"""FastAPI and `pipeline.predict`, as tutorials write it. Serves the pipelines in this folder."""

from pathlib import Path

import joblib
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
pipelines = {path.stem: joblib.load(path) for path in Path().glob("*.joblib")}


class Rows(BaseModel):
    rows: list[dict]


@app.post("/{name}")
def predict(name: str, body: Rows):
    return {"predictions": pipelines[name].predict(pd.DataFrame(body.rows)).tolist()}
