"""The models that every server is given, tuned on Foldwise and downloaded from it."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

from foldwise.serving.read_step import without_read_step
from tests.server import Server, ok

BATCH_ROWS = 1000
ESTIMATORS = {
    "knn": ("KNeighborsClassifier", {}),
    "logistic": ("LogisticRegression", {}),
    "forest": ("RandomForestClassifier", {"n_estimators": 200}),
    "boosting": ("HistGradientBoostingClassifier", {}),
    "calibrated": (
        "CalibratedClassifierCV",
        # Five of them, so as many trees as the forest has. ONNX converts about twelve a second.
        {"estimator": {"estimator": "RandomForestClassifier", "params": {"n_estimators": 40}}},
    ),
    "vote": ("VotingClassifier", {"voting": "soft", "flatten_transform": False}),
}


@dataclass(frozen=True)
class Model:
    """`name` is its alias, and the stem of its files. `labels` are the pipeline's for `rows`."""

    name: str
    dataset: str
    rows: list[dict]
    labels: list[int]


def mixed(rows: int, seed: int) -> pd.DataFrame:
    """Eight numbers, four categories and a noisy target of two classes."""
    rng = np.random.default_rng(seed)
    numbers, codes = rng.normal(size=(8, rows)).round(4), rng.integers(0, 6, (4, rows))
    signal = numbers[:3].sum(0) + numbers[3] * numbers[4] + codes[0] % 2 + rng.normal(size=rows)
    words = np.array(["north", "south", "east", "west", "inland", "coast"])
    return pd.DataFrame(
        {f"number_{at}": column for at, column in enumerate(numbers)}
        | {f"category_{at}": words[column] for at, column in enumerate(codes)}
        | {"target": (signal > 0.5).astype(int)}
    )


def irises(rows: int | None = None) -> pd.DataFrame:
    """Iris under names that ONNX accepts, or so many flowers like those."""
    frame = load_iris(as_frame=True).frame.rename(columns=lambda n: "_".join(n.split()[:2]))
    if rows:
        frame = frame.sample(rows, replace=True, random_state=0)
        frame.iloc[:, :4] += np.random.default_rng(0).normal(0, 0.1, (rows, 4)).round(3)
    return frame


def deploy(server: Server, folder: Path, train_rows: int, names: list[str]) -> list[Model]:
    """Leaves each model's pipeline and rows in `folder`."""
    small, large = (server.upload(frame)["id"] for frame in (irises(), mixed(train_rows, 0)))
    models = []
    for name in names:
        print(f"Fitting {name}", flush=True)
        estimator, params = ESTIMATORS[name]
        dataset, new = (
            (small, irises(BATCH_ROWS)) if name == "knn" else (large, mixed(BATCH_ROWS, 1))
        )
        # The first rules encode categories one-hot for every model, which ONNX can convert.
        spec = {"params": params, "param_grid": {}, "cv": 2, "preprocessing_version": 1}
        job = server.tune(dataset=dataset, estimator=estimator, **spec)
        ok(server.http.put(f"/aliases/{name}", json={"model_id": job["model_id"]}))
        path, new = folder / f"{name}.joblib", new.drop(columns="target")
        stored = joblib.load(io.BytesIO(server.http.get(f"/models/{name}/download").content))
        joblib.dump(without_read_step(stored), path)  # which would only slow the other servers
        path.with_suffix(".json").write_text(json.dumps(rows := new.to_dict("records")))
        models.append(Model(name, dataset, rows, joblib.load(path).predict(new).tolist()))
    return models
