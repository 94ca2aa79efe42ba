"""How often drift is reported, by seeded simulation."""

import numpy as np
import pandas as pd
import pytest

from foldwise.serving.drift.counting import InputRecorder
from foldwise.serving.drift.profile import training_profile
from foldwise.serving.drift.report import drift_report
from foldwise.serving.features import known_categories
from foldwise.serving.inputs import part
from foldwise.serving.outputs import PREDICTIONS
from tests.serving.fitting import Fitted, table_of

NUMBERS = ["normal", "skewed", "uniform", "visits", "flag", "gappy"]


def draw(rng, rows):
    numbers = {
        "normal": rng.normal(0, 1, rows),
        "skewed": rng.lognormal(0, 1.5, rows),
        "uniform": rng.random(rows),
        "visits": rng.poisson(2, rows) * 1.0,
        "flag": (rng.random(rows) < 0.2) * 3.0,
        "gappy": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(0, 1, rows)),
    }
    regions, shops = rng.choice(["n", "s", "e"], rows), np.minimum(rng.zipf(1.5, rows), 200)
    return numbers | {"region": regions.tolist(), "shop": [f"s{shop}" for shop in shops]}


class Watched:
    """A model of drawn rows, with its profile."""

    def __init__(self, values, estimator="Ridge", **spec):
        noise = np.random.default_rng(0).normal(0, 1, len(values["normal"]))
        frame = pd.DataFrame(values).assign(spend=values["normal"] + values["uniform"] + noise)
        self.fitted = Fitted(table_of(frame), "spend", estimator, **spec)
        self.profile = training_profile(self.fitted.pipeline, self.fitted.problem)

    def report(self, *batches):
        recorder = InputRecorder(self.profile, known_categories(self.fitted.pipeline))
        for values in batches:
            answers = self.fitted.predictor.answer(values, PREDICTIONS)
            recorder.record(values, answers["predictions"])
        counts = recorder.take()
        return drift_report("model", self.profile, [counts, counts])  # at the level of `GET`

    def drifted(self, *batches):
        return [column.name for column in self.report(*batches).columns if column.drifted]


def test_fresh_rows_are_quiet_and_half_a_deviation_is_caught():
    rng, alarms, caught, far = np.random.default_rng(0), [], [], []
    for _ in range(20):
        model = Watched(draw(rng, 1000))
        alarms += [model.report(draw(rng, n)).drifted for n in (10, 100, 1000, 4000) * 3]
        for name in NUMBERS:
            values, (low, high) = draw(rng, 1000), model.profile.plausible[name]
            far.append(((values[name] < low) | (values[name] > high)).any())
            values[name] += rng.choice([-0.5, 0.5]) * np.nanstd(values[name])
            caught.append(name in model.drifted(values))
    assert np.mean(alarms) < 0.05
    assert np.mean(caught) >= 0.98
    assert np.mean(far) < 0.01


def test_a_sampled_stream_that_is_sorted_is_quiet_and_a_shifted_one_is_not():
    rng = np.random.default_rng(1)
    model = Watched(draw(rng, 2000))
    frame = pd.DataFrame(draw(rng, 150_000)).sort_values("normal")
    for shift, expected in ((0, []), (0.5, ["normal"])):
        values = frame.assign(normal=frame.normal + shift).to_dict("list")
        batches = [part(values, at, at + 3000) for at in range(0, len(frame), 3000)]
        assert model.drifted(*batches) == expected


def test_new_groups_are_no_drift():
    rng = np.random.default_rng(2)

    def patients():
        rows = pd.DataFrame(draw(rng, 100)).assign(patient=range(100))
        return {name: np.tile(cells, 20) for name, cells in rows.items()}

    model = Watched(patients(), groups="patient")
    assert sum(model.report(patients()).drifted for _ in range(20)) <= 1


@pytest.mark.parametrize("spec", [{}, {"holdout": None}, {"refit_on": "all"}])
def test_a_model_that_memorises_its_rows_shows_no_drift_in_its_predictions(spec):
    rng = np.random.default_rng(3)
    model = Watched(draw(rng, 1500), "ExtraTreesRegressor", params={"n_estimators": 10}, **spec)
    values = draw(rng, 2000)
    assert not model.report(values).drifted
    assert model.report(values | {"normal": values["normal"] + 1}).prediction.drifted


def test_a_column_of_nulls_is_described_as_missing():
    rng = np.random.default_rng(1)
    model, values = Watched(draw(rng, 500)), draw(rng, 200)
    values["visits"][:100] = np.nan
    (change,) = (c.change for c in model.report(values).columns if c.drifted)
    assert change == "50% of rows are missing, against 0% in training."
