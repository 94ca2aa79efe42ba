"""A drawn table, trained on in one format and predicted on in any other, by any route."""

import csv
import io
import json
import random
from datetime import datetime, time, timedelta
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

from foldwise import Client
from foldwise.errors import Invalid
from tests.made_tables import pipeline_of, problem_of, table_of
from tests.reports.test_script import run
from tests.server import ok

ROWS = 48
SCRIPTS = {  # with the legacy encoding that holds each
    "cp1252": "Zürich Málaga Orléans Tromsø größer café",
    "cp1251": "Москва Казань Самара хорошо плохо быстро",
    "gb18030": "北京 上海 广州 很好 太差 便宜",
    "cp932": "東京 大阪 さっぽろ おいしい まずい やすい",
    "utf-16": "दिल्ली मुंबई القاهرة ดีมาก Αθήνα 서울",
}
# A regression on every column, so that any misread cell changes its row's answer.
JOB = {"target": "target", "estimator": "Ridge", "param_grid": {}, "holdout": None, "cv": 2}


class Drawn:
    """A typed table, and the ways to write it."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.encoding, words = list(SCRIPTS.items())[seed % len(SCRIPTS)]
        self.zone, words = rng.choice([None, "+09:00", "-05:00"]), words.split()
        start = datetime(2023, 1, 1)
        draws = {
            "amount": lambda: round(rng.uniform(-500, 9000), 2),
            "share": lambda: rng.randrange(1000) / 10,
            "code": lambda: rng.choice(["00501", "02134", "10001"]),
            words[0]: lambda: rng.choice([*words[:3], "None"]),
            "review": lambda: ", ".join(rng.choices(words, k=6)),
            "day": lambda: start + timedelta(rng.randrange(700)),
            "moment": lambda: start + timedelta(minutes=rng.randrange(10**6)),
            "clock": lambda: time(rng.randrange(24), rng.randrange(60)),
            "member": lambda: rng.random() < 0.5,
        }
        self.features = list(draws)
        self.rows = [
            {name: None if rng.random() < 0.1 else draw() for name, draw in draws.items()}
            | {"target": round(rng.gauss(0, 9), 3)}
            for _ in range(ROWS)
        ]
        self.rows[rng.randrange(1, ROWS - 1)].update(dict.fromkeys(draws))

    def expected(self):
        """The answers of the pipeline fitted on the values themselves, which no reader has seen."""
        frame = self._plain_frame()
        hours = frame.clock.map(lambda at: (at.hour * 60 + at.minute) / 60, na_action="ignore")
        table = table_of(frame.assign(clock=hours.astype(float)), text=["review"])
        problem = problem_of(table, features=self.features, **JOB)
        return pipeline_of(problem).predict(table.frame)

    def frame(self):
        frame = self._plain_frame()
        return frame.assign(moment=frame.moment.dt.tz_localize(self.zone))

    def records(self):
        spell = partial(self._spelt, day="%Y-%m-%d", minute="T%H:%M:%S", clock="%H:%M")
        return [{name: spell(name, value) for name, value in row.items()} for row in self.rows]

    def files(self, names):
        """Each format's bytes for those columns."""
        records = [{name: row[name] for name in names} for row in self.records()]
        european = {"day": "%d.%m.%Y", "minute": " %H:%M", "clock": "%H:%M:%S", "decimal": ","}
        american = {"day": "%m/%d/%Y", "minute": " %I:%M %p", "clock": "%I:%M %p", "gap": "NA"}
        british = {"day": "%a %d/%m/%y", "minute": " %H:%M", "clock": "%H:%M"}
        return {
            "csv": pd.DataFrame(records).to_csv(index=False).encode(),
            "semicolons": self._text(names, european, delimiter=";").encode(self.encoding),
            "tabs": self._text(names, american, delimiter="\t").encode("utf-8-sig"),
            "quoted": self._text(names, british, quoting=csv.QUOTE_ALL).encode(),
            "xlsx": self._workbook(names),
            "parquet": self.frame()[names].to_parquet(),
            "json": json.dumps(records).encode(),
            "jsonl": "\n".join(json.dumps(row, ensure_ascii=False) for row in records).encode(),
        }

    def _plain_frame(self):
        stamps = dict.fromkeys(["day", "moment"], "datetime64[us]")
        return pd.DataFrame(self.rows).astype({"member": "boolean", **stamps})

    def _spelt(self, name, value, day, minute, clock, decimal=None, gap=None):
        if isinstance(value, datetime):
            return value.strftime(day + (minute + (self.zone or "")) * (name == "moment"))
        if isinstance(value, time):
            return value.strftime(clock)
        if isinstance(value, float) and decimal:
            text = f"{value:,}" if name == "amount" else f"{value}{'%' * (name == 'share')}"
            return text.translate(str.maketrans(",.", ".,")) if decimal == "," else text
        return gap if value is None else value

    def _text(self, names, style, **dialect):
        out, spell = io.StringIO(), partial(self._spelt, **{"decimal": "."} | style)
        rows = [[spell(name, row[name]) for name in names] for row in self.rows]
        csv.writer(out, **dialect).writerows([names, *rows])
        return out.getvalue()

    def _workbook(self, names):
        formats = {"amount": "#,##0", "share": "0%", "code": "00000", "day": "d-mmm-yy"}
        stored = {"share": lambda share: round(share / 100, 3), "code": int}
        book, out = openpyxl.Workbook(), io.BytesIO()
        book.active.append(names)
        for at, row in enumerate(self.rows, start=2):
            for place, name in enumerate(names, start=1):
                value = stored[name](row[name]) if name in stored and row[name] else row[name]
                cell = book.active.cell(at, place, value)
                cell.number_format = formats.get(name, cell.number_format)
        book.save(out)
        return out.getvalue()


def answers_by_route(server, client, model, drawn):
    """For each route and format, a function that gives its predictions."""

    def post(route, **sent):
        reply = server.http.post(route, **sent)
        if reply.status_code in (400, 422):
            raise Invalid(reply.text)
        return ok(reply)

    def predict(route, **sent):
        return lambda: post(f"/models/{model['id']}/{route}", **sent)["predictions"]

    def infer():
        kinds = {"amount": "FP64", "share": "FP64", "member": "BOOL"}
        tensors = [
            {"name": name, "shape": [ROWS, 1], "datatype": kinds.get(name, "BYTES")}
            | {"data": [row[name] for row in drawn.records()]}
            for name in drawn.features
        ]
        reply = post(f"/v2/models/{model['id']}/infer", json={"inputs": tensors})
        return reply["outputs"][0]["data"]

    files, frame = drawn.files(drawn.features[::-1]), drawn.frame()
    split = json.loads(frame.to_json(orient="split", date_format="iso"))
    pipeline = client.pipeline(model["id"])
    return {
        **{name: predict("predict", files={"file": file}) for name, file in files.items()},
        "rows": predict("predict", json={"rows": drawn.records()}),
        "mlflow": predict("invocations", json={"dataframe_split": split}),
        "mlflow csv": predict(
            "invocations", content=files["csv"], headers={"content-type": "text/csv"}
        ),
        "v2": infer,
        "client": lambda: client.predict(model["id"], frame).predictions,
        "client rows": lambda: client.predict(model["id"], frame.to_dict("records")).predictions,
        "pipeline": lambda: pipeline.predict(frame.assign(**as_none(frame, drawn.features[3]))),
    }


def as_none(frame, name):
    """A column that holds the word None must not use NaN for missing."""
    return {name: frame[name].astype(object).where(frame[name].notna(), None)}


def refusal(drawn, trained_on, route):
    """What must be named, where the rows say something that training cannot settle."""
    with_percent_signs = ("semicolons", "tabs", "quoted", "xlsx")
    if route in with_percent_signs and trained_on not in with_percent_signs:
        return "percent sign"
    sheet_lost_the_zone = drawn.zone and trained_on == "xlsx" and route != "xlsx"
    return "zone|offset" if sheet_lost_the_zone else None


FORMATS = ["csv", "semicolons", "tabs", "quoted", "xlsx", "parquet", "json", "jsonl", "frame"]


@pytest.mark.parametrize(("seed", "trained_on"), list(enumerate(FORMATS)))
def test_every_route_gives_the_same_answers(server, seed, trained_on, tmp_path, monkeypatch):
    drawn = Drawn(seed)
    same = partial(np.testing.assert_allclose, desired=drawn.expected(), rtol=0, atol=1e-8)
    upload = drawn.files([*drawn.features, "target"]).get(trained_on)
    with Client(server.url) as client:
        dataset = server.upload(upload)["id"] if upload else client.upload(drawn.frame()).id
        job = server.tune(dataset=dataset, features=drawn.features, **JOB)
        model = ok(server.http.get(f"/models/{job['model_id']}"))
        for route, answer in answers_by_route(server, client, model, drawn).items():
            if cause := refusal(drawn, trained_on, route):
                with pytest.raises((Invalid, ValueError), match=cause):
                    answer()
            else:
                same(answer(), err_msg=route)
        pipeline = client.pipeline(model["id"])
    assert bool(model["read_csv"]) == (trained_on in FORMATS[:4])
    if model["read_csv"]:
        same(pipeline.predict(pd.read_csv(io.BytesIO(upload), **model["read_csv"])))

    paths = [tmp_path / "job.py", tmp_path / "data.parquet"]
    paths[0].write_bytes(server.http.get(f"/jobs/{job['id']}/script").content)
    paths[1].write_bytes(server.http.get(f"/datasets/{dataset}/download").content)
    script = run([str(path) for path in paths], monkeypatch)
    same(script["model"].predict(script["data"]))
