"""Files that release 0.1.0 read differently, and the way that its models of them were frozen.

With a 0.1.0 server running on a new database: python -m tests.formats.misread URL DATABASE
"""

import io
import json
import sys
from datetime import time
from pathlib import Path

import httpx2
import openpyxl

from tests.formats import frozen

DATABASE = Path(__file__).with_name("misread_0001.db.gz")
ANSWERS = Path(__file__).with_name("misread_0001.json")
ROWS = range(36)


def table(cells, second_row=""):
    return f"x,n,y\n{second_row}" + "".join(
        f"{cells[n % len(cells)]},{n % 5},{'ab'[n % 2]}\n" for n in ROWS
    )


def sheet():
    book = openpyxl.Workbook()
    cells = book.active
    cells.append(["share", "zip", "at", "team", "y"])
    for n in ROWS:
        cells.append([n % 4 / 10, 501 + n % 6, time(8 + n % 2, 30), "pq"[n % 2], "ab"[n % 2]])
        cells.cell(n + 2, 1).number_format, cells.cell(n + 2, 2).number_format = "0%", "00000"
    cells.merge_cells("D2:D5")
    book.save(out := io.BytesIO())
    return out.getvalue()


def files():
    return {
        "sheet": sheet(),
        "two header rows": table(["p", "q"], ",Response,Response\n").encode(),
        "zones": table(["2024-01-31T08:00+09:00", "2024-01-31T20:00+09:00"]).encode(),
        "short years": table(["15/06/55", "15/06/99"]).encode(),
        "times": table(["14:35", "9:05"]).encode(),
        "codes": table(["1.1", "1.10", "1.2", "1.9"]).encode(),
        "months": table(["1.2015", "2.2015", "3.2015", "1.2016"]).encode(),
        "utf-8": table(["Москва", "Казань"]).encode(),
        "cp1250": table(["Łódź", "Częstochowa"]).encode("cp1250"),
    }


def predict(http, model_id, content):
    reply = http.post(f"/models/{model_id}/predict?probabilities=true", content=content)
    return reply.raise_for_status().json()["probabilities"]


def freeze(url, database):
    answers = {}
    with httpx2.Client(base_url=url, timeout=300, trust_env=False) as http:
        for name, content in files().items():
            dataset = http.post("/datasets", content=content).raise_for_status().json()
            features = [column["name"] for column in dataset["columns"][:-1]]
            spec = {"dataset": dataset["id"], "target": "y", "features": features, "holdout": None}
            spec |= {"estimator": "LogisticRegression", "param_grid": {}, "cv": 2}
            job = http.post("/jobs?wait=200", json=spec).raise_for_status().json()
            job = http.get(f"/jobs/{job['id']}?wait=200").json()
            answers[name] = [job["model_id"], predict(http, job["model_id"], content)]
    frozen.freeze(database, DATABASE)
    ANSWERS.write_text(json.dumps(answers))


if __name__ == "__main__":
    freeze(*sys.argv[1:])
