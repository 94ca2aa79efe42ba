"""The stored pipeline gives the server's answers on pandas' reading of the file, or raises."""

import io
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest

from foldwise.schemas.datasets import ReadOptions
from foldwise.serving.packing import PIPELINE_FILE
from foldwise.settings import Settings
from foldwise.tables.read import read_table
from tests.made_tables import messy_table, pack, pipeline_of, problem_of

DAYS = pd.date_range("2023-01-01", periods=12, freq="725h")


def stored(tmp_path, cells, **options):
    """For a file whose column `x` cycles through the cells: the pipeline, and its features."""
    frame = pd.DataFrame({"x": list(cells) * 6}).assign(target=lambda f: f.index % 2)
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    table = read_table(path, ReadOptions(**options), Settings())
    problem = problem_of(table, "RidgeClassifier", features=["x"], holdout=None, cv=2)
    pipeline = pipeline_of(problem)
    downloaded = joblib.load(io.BytesIO(pack(pipeline, problem).files[PIPELINE_FILE]))
    return downloaded[:-1], pipeline[0].transform(table.frame), table


CATEGORY = {"types": ["x:category"]}
READ = {
    "whole-number categories": (["1", "2", "30"], CATEGORY),
    "the same with gaps": (["1", "2", ""], CATEGORY),
    "padded codes": (["00501", "10001", "02134"], {}),
    "true and false as words": (["true", "false"], CATEGORY),
    "spaces, case and markers": ([" Red", "red ", "Red", "blue", "?", ""], {}),
    "a number for missing": (["1.5", "-200", "3", "-200.0"], {"missing": ["-200"]}),
    "blank numbers": (["1.5", " ", "2", "3", "-", "?"], {}),
    "money": (["$1,234.50", "$5", "($20.25)", "$1,000,000"], {}),
    "percentages": (["40%", "5.5%", ""], {}),
    "units": ([f"{n}.5 kg" for n in range(25)] + [""], {}),
    "decimal commas": (["1,5", "1.234,25", "-0,125"], {}),
    "summer and winter time": (["2024-01-05T23:30+01:00", "2024-07-06T08:00+02:00"], {}),
    "several zones": ([f"2024-01-05 23:30{zone}" for zone in ("-05:00", "+09:00", "Z")], {}),
    "months that look like numbers": (["1.2020", "10.2019", "12.2021"], {"date_format": "%m.%Y"}),
    "day numbers": (["45306", "45399.604166667", "45412.25", ""], {"types": ["x:datetime"]}),
    "whole day numbers": (["45306", "29399", "45412"], {"types": ["x:datetime"]}),
    "last century": (["15/06/55", "20/01/12"], {"latest_year": 2030}),
    "booleans": (["TRUE", "false", ""], {}),
    "text": ([f"some {n} words here" for n in range(40)] + ["", "N/A"], {"types": ["x:text"]}),
    **{
        spelling: ([*DAYS.strftime(spelling), ""], {})
        for spelling in (
            *("%a %d/%m/%Y", "%d.%m.%Y %H.%M", "%m/%d/%Y %I:%M %p", "%d-%m-%y", "%d %b %Y"),
            *("%B %d, %Y", "%d-%b-%y", "%Y/%m/%d", "%Y年%m月%d日", "%Y-%m", "%m/%Y"),
            *("%Y-%m-%dT%H:%M:%S+09:00", "%Y-%m-%d %H:%M:%SZ", "%H:%M", "%I:%M %p", "%H.%M.%S"),
        )
    },
    **{
        spelling: ([*DAYS.strftime(spelling), ""], {"date_format": spelling})
        for spelling in ("%y/%d/%m", "%Y%m%d")
    },
}


@pytest.mark.parametrize("name", READ)
def test_pandas_reading_of_the_file_gives_the_servers_features(name, tmp_path):
    cells, options = READ[name]
    steps, expected, table = stored(tmp_path, cells, **options)
    plain = pd.read_csv(tmp_path / "table.csv")
    as_text = pd.read_csv(tmp_path / "table.csv", dtype="str", keep_default_na=False)
    for frame in (plain, as_text, table.frame):
        np.testing.assert_array_equal(steps.transform(frame), expected)
    np.testing.assert_array_equal(steps.transform(plain.tail(1)), expected[-1:])


@pytest.mark.parametrize(
    ("cells", "options", "said"),
    [
        (["1.1", "1.10", "2"], CATEGORY, "differ as text"),
        (["None", "Some", ""], {}, "its value 'None'"),
        (["NA", "EMEA", "APAC"], {}, "its value 'NA'"),
    ],
)
def test_what_pandas_has_destroyed_is_refused(cells, options, said, tmp_path):
    steps, expected, _ = stored(tmp_path, cells, **options)
    with pytest.raises(ValueError, match=said):
        steps.transform(pd.read_csv(tmp_path / "table.csv"))
    as_text = pd.read_csv(tmp_path / "table.csv", dtype="str", keep_default_na=False)
    np.testing.assert_array_equal(steps.transform(as_text), expected)


@pytest.mark.filterwarnings("ignore:Length of header")
@pytest.mark.parametrize(
    "text",
    [
        "Report of May\n\nx;kind;target\n{x};{kind};{y}",
        "sep=;\nx;kind;target\n{x};{kind};{y}",
        "x,kind,target\n{x},{kind},{y},",
        " x , kind,target\n{x}, {kind}, {y}",
        "x,,kind,target,,\n{x},,{kind},{y},,",
        "x\tx\ttarget\n{x}\t{kind}\t{y}",
        "x   kind target\n{x} {kind}   {y}",
        "x,kind,target\nrow{n},{x},{kind},{y}",
        "{x},{kind},{y}",
    ],
)
def test_the_read_csv_arguments_read_the_uploaded_file(text, tmp_path):
    *head, row = text.split("\n")
    kinds = ["Köln", "None", "Zürich", "München"]
    rows = [row.format(n=n, x=n % 7 + 0.5, kind=kinds[n % 4], y=n % 2) for n in range(24)]
    (path := tmp_path / "table.csv").write_text("\n".join(head + rows), "cp1252")
    table = read_table(path, ReadOptions(), Settings())
    problem = problem_of(table, "LogisticRegression", target=table.columns[-1].name, cv=2)
    pipeline = pipeline_of(problem)
    downloaded = joblib.load(io.BytesIO(pack(pipeline, problem).files[PIPELINE_FILE]))
    answers = downloaded.predict_proba(pd.read_csv(path, **problem.read_csv))
    np.testing.assert_array_equal(answers, pipeline.predict_proba(table.frame))


def test_percentages_as_read_excel_gives_them_are_refused(tmp_path):
    steps, expected, _ = stored(tmp_path, ["40%", "5.5%", "0%", ""])
    fractions = pd.DataFrame({"x": [0.4, 0.055, 0, np.nan]})
    with pytest.raises(ValueError, match="Multiply it by 100"):
        steps.transform(fractions)
    np.testing.assert_allclose(steps.transform(fractions * 100), expected[:4])
    steps.transform(pd.DataFrame({"x": ["0.4%"]}))


def test_a_second_row_of_names_is_not_taken_for_a_respondent(tmp_path):
    rows = [f"{n},{['Yes', 'No'][n % 2]},{['Rare', 'Well'][n % 3 > 0]}" for n in range(100, 130)]
    head = ["RespondentID,Do you smoke?,How do you like steak?", ",Response,Response"]
    (path := tmp_path / "survey.csv").write_text("\n".join(head + rows))
    table = read_table(path, ReadOptions(), Settings())
    problem = problem_of(table, "RidgeClassifier", target=table.columns[-1].name, cv=2)
    downloaded = joblib.load(io.BytesIO(pack(pipeline_of(problem), problem).files[PIPELINE_FILE]))
    with pytest.raises(ValueError, match="second row of names"):
        downloaded.predict(pd.read_csv(path))
    assert len(downloaded.predict(pd.read_csv(path, **problem.read_csv))) == len(rows)


def test_hours_and_weekdays_are_those_of_the_columns_own_zone(tmp_path):
    steps, *_ = stored(tmp_path, DAYS.strftime("%Y-%m-%dT%H:%M+09:00"))
    same = ["2024-03-02 02:00", "2024-03-02T02:00+09:00", "2024-03-01T17:00Z"]
    parts = steps[-1]["datetime"][0].transform(steps[0].transform(pd.DataFrame({"x": same})))
    assert parts.tolist() == [[2024, 3, 2, 5, 2]] * 3
    steps, *_ = stored(tmp_path, DAYS.strftime("%Y-%m-%d %H:%M"))
    with pytest.raises(ValueError, match="cannot place"):
        steps.transform(pd.DataFrame({"x": same}))


def test_the_pipeline_loads_without_this_package_and_takes_gaps_of_any_kind(tmp_path):
    table = messy_table()
    frame = table.frame.assign(plan=table.frame.plan.replace("NA", "free"))
    problem = problem_of(type(table)(frame, table.columns, table.read_as, []), "LogisticRegression")
    pipeline = pipeline_of(problem)
    (tmp_path / "model.joblib").write_bytes(pack(pipeline, problem).files[PIPELINE_FILE])
    frame.iloc[:, ::-1].to_csv(tmp_path / "rows.csv")
    script = (
        "import sys; sys.modules['foldwise'] = None; import joblib, numpy, pandas;"
        "rows = pandas.read_csv('rows.csv');"
        "numpy.save('out.npy', joblib.load('model.joblib').predict_proba(rows))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), pipeline.predict_proba(frame))
    downloaded = joblib.load(tmp_path / "model.joblib")
    gaps = pd.DataFrame([dict.fromkeys(frame, gap) for gap in (None, np.nan, "", pd.NA)])
    assert len(np.unique(downloaded.predict_proba(gaps), axis=0)) == 1
