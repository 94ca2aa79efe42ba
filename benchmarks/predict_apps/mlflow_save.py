"""Saves each pipeline in this folder as an MLflow model, with the signature of its rows."""

import json
from pathlib import Path

import joblib
import mlflow.sklearn
import pandas as pd
from mlflow.models import infer_signature

for path in Path().glob("*.joblib"):
    rows = pd.DataFrame(json.loads(path.with_suffix(".json").read_text()))
    mlflow.sklearn.save_model(
        joblib.load(path),
        f"mlflow-{path.stem}",
        signature=infer_signature(rows),
        serialization_format="cloudpickle",
        pip_requirements=[],
    )
