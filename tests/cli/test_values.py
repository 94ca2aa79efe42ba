import json
import random

import pytest

from foldwise.cli import values
from foldwise.cli.commands.tune import job_fields
from foldwise.cli.parser import READ_OPTIONS, build_parser
from foldwise.errors import Invalid
from foldwise.schemas.datasets import ReadOptions


def fields(*flags):
    return job_fields(build_parser().parse_args(["tune", *map(str, flags)]))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1,1.0,1.,.5,1e-3,-2", "[1, 1.0, 1.0, 0.5, 0.001, -2]"),
        ("sqrt, None,null,True,false", '["sqrt", null, null, true, false]'),
        ("[8],[8,4],(8,),(8,4)", "[[8], [8, 4], [8], [8, 4]]"),
        ('"1","a,b",007,k-means++,NaN,1j', '["1", "a,b", "007", "k-means++", "NaN", "1j"]'),
        ('passthrough,{"estimator":"PCA"}', '["passthrough", {"estimator": "PCA"}]'),
        ("balanced,{0:1,1:5}", '["balanced", {"0": 1, "1": 5}]'),
        ("logspace:-3,3,7", '{"logspace": [-3, 3, 7]}'),
        ("__import__('os')", """["__import__('os')"]"""),
    ],
)
def test_a_grid_axis(typed, meant):
    assert json.dumps(values.axis(f"x={typed}")[1]) == meant


def test_any_json_values_survive_being_joined_by_commas():
    rng = random.Random(0)

    def make(depth):
        text = "".join(rng.choices("a1,'\"[]{}\\= :", k=rng.randrange(5)))
        nested = [[make(depth - 1), make(depth - 1)], {text: make(depth - 1)}] if depth else []
        return rng.choice([None, True, rng.randrange(9), float(rng.randrange(9)), text, *nested])

    for _ in range(300):
        listed = [make(2) for _ in range(3)]
        assert repr(values.axis("x=" + ",".join(map(json.dumps, listed)))[1]) == repr(listed)


def test_flags_override_a_jobs_file(tmp_path):
    written = {"dataset": "iris", "target": "y", "estimator": "SVC", "params": {"C": 2, "tol": 1}}
    (path := tmp_path / "job.json").write_text(json.dumps(written | {"cv": 4, "seed": 3}))
    flags = "wine --param C=1.0 --holdout none --cv time_series --n-iter 5 --scoring a,b".split()  # noqa: SIM905
    assert fields("--job", path, *flags) == written | {
        "dataset": "wine",
        "params": {"C": 1.0, "tol": 1},
        "holdout": None,
        "cv": {"kind": "time_series"},
        "search": {"kind": "random", "n_iter": 5},
        "scoring": ["a", "b"],
        "seed": 3,
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--grid C", "such as n_neighbors=1,3,5"),
        ("--grid C=1,,2", "empty value"),
        ("--grid C=[1,2", "unmatched bracket"),
        ("--grid C=1 --grid C=2", "names C twice"),
        ("--grid auto --grid C=2", "Give it alone"),
        ("--job nowhere.json", "Cannot read nowhere.json"),
        ("iris", "Give --target"),
        ("--branch a=b", "with a colon"),
        ("--test t.csv --holdout 0.1", "Give one"),
    ],
)
def test_mistakes_name_their_fix(flags, message):
    with pytest.raises(Invalid, match=message):
        fields(*flags.split())


def test_every_way_to_read_a_file_has_a_flag():
    assert set(READ_OPTIONS) == set(ReadOptions.model_fields)
