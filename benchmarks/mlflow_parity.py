"""Sends the same requests to `mlflow models serve` and to Foldwise, and compares the replies.

python -m benchmarks.mlflow_parity

Exits with 1 if a status, a prediction or an error code differs.
"""

import sys
import tempfile
from pathlib import Path

import httpx2
import pandas as pd

from benchmarks.predict_models import deploy
from benchmarks.predict_peers import PEERS
from tests.server import Server


def requests(rows: list[dict]) -> dict[str, dict]:
    frame = pd.DataFrame(rows)
    backwards = frame[frame.columns[::-1]]

    def file(content: str | bytes, media_type: str) -> dict:
        return {"content": content, "headers": {"content-type": media_type}}

    bodies = {
        "dataframe_split": {"dataframe_split": frame.to_dict("split")},
        "columns in another order": {"dataframe_split": backwards.to_dict("split", index=False)},
        "dataframe_records": {"dataframe_records": rows},
        "a column too many": {"dataframe_records": [row | {"more": 1} for row in rows]},
        "instances": {"instances": rows},
        "inputs by column": {"inputs": frame.to_dict("list")},
        "inputs as records": {"inputs": rows},
        "inputs of one row": {"inputs": rows[0]},
        "params": {"dataframe_records": rows, "params": {}},
        "no rows field": {"data": rows},
        "two rows fields": {"inputs": rows, "dataframe_records": rows},
        "a bare list": rows,
        "a column too few": {"dataframe_split": frame.iloc[:, 1:].to_dict("split")},
        "text for a number": {"dataframe_records": [rows[0] | {frame.columns[0]: "many"}]},
    }
    return {name: {"json": body} for name, body in bodies.items()} | {
        "CSV": file(frame.to_csv(index=False), "text/csv"),
        "CSV with an index": file(frame.to_csv(), "text/csv; charset=utf-8"),
        "Parquet": file(frame.to_parquet(), "application/vnd.apache.parquet"),
        "broken JSON": file("{", "application/json"),
    }


def gist(reply: httpx2.Response) -> tuple:
    """MLflow has two codes for bad input, where Foldwise has one."""
    body = reply.json()
    code = body.get("error_code", "").replace("INVALID_PARAMETER_VALUE", "BAD_REQUEST")
    return reply.status_code, body.get("predictions"), code, "message" in body


def main() -> int:
    differences, peer = 0, PEERS["mlflow"]
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "foldwise")) as server:
        models = deploy(server, Path(name), 400, ["knn", "logistic"])
        peer.prepare(Path(name))
        for model in models:
            with peer.serve(Path(name), [model]) as (theirs, _):
                urls = theirs, f"{server.url}/models/{model.name}"
                differences += sum(server.http.get(f"{u}/ping").status_code != 200 for u in urls)
                for title, request in requests(model.rows[:20]).items():
                    a, b = (gist(server.http.post(f"{u}/invocations", **request)) for u in urls)
                    differences += a != b
                    verdict = f"same, {a[0]}" if a == b else f"MLflow {a}, Foldwise {b}"
                    print(f"{model.name:10}{title:26}{verdict}")
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
