"""The real tables of the AutoML benchmark, and their split into training and test rows."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sklearn.model_selection import train_test_split

from foldwise.schemas.datasets import ReadOptions
from foldwise.settings import Settings
from foldwise.tables.read import read_table
from foldwise.tables.samples import SAMPLES, sample

TEST_SHARE = 0.3


class Source(NamedTuple):
    """A file or one of scikit-learn's tables. Columns are named, or given by position."""

    file: str
    target: str | int
    task: str  # binary, multiclass or regression
    without: tuple[str | int, ...] = ()  # ids, and columns that give the target away
    recode: Callable[[pd.Series], pd.Series] = lambda target: target


CHOSEN_ON = {
    "titanic": Source("titanic_train.csv", "Survived", "binary", ("PassengerId", "Name")),
    "telco": Source("Telco-Customer-Churn.csv", "Churn", "binary", ("customerID",)),
    "phoneme": Source("phoneme.csv", -1, "binary"),
    "red_wine": Source("winequality-red.zip", "quality", "multiclass", (), lambda y: y.clip(4, 7)),
    "cars": Source("auto-mpg.data", 0, "regression"),
    "diabetes": Source("diabetes", "target", "regression"),
    "housing": Source("california_housing.csv", "median_house_value", "regression"),
}
"""The tables on which the portfolio was chosen."""

REPORTED_ON = {
    "breast_cancer": Source("breast_cancer_kaggle.csv", "diagnosis", "binary", ("id",)),
    "survey": Source("steak-risk-survey.csv", 10, "binary", (0,)),
    "adult": Source("adult-train.csv", -1, "binary"),
    "penguins": Source("penguins.csv", "island", "multiclass"),
    "digits": Source("digits", "target", "multiclass"),
    "white_wine": Source(
        "winequality-white.csv", "quality", "multiclass", (), lambda y: y.clip(4, 8)
    ),
    "energy": Source("ENB2012_data.xlsx", "Y2", "regression", ("Y1",)),
    "parkinsons": Source("parkinsons_updrs.data", "total_UPDRS", "regression", (0, "motor_UPDRS")),
    "air_quality": Source(
        "AirQualityUCI.csv", "NO2(GT)", "regression", ("Date", "Time"), lambda y: y.mask(y < 0)
    ),
    "bikes": Source("bike_hour.csv", "cnt", "regression", (0, "dteday", "casual", "registered")),
}
"""The tables that had no part in that."""

TABLES = CHOSEN_ON | REPORTED_ON


def split(source: Source, folder: Path, seed: int) -> list[pd.DataFrame]:
    """The training and test rows, with plain column names and types. `target` counts from 0."""
    if source.file in SAMPLES:
        frame = sample(source.file).frame
    else:
        frame = read_table(folder / source.file, ReadOptions(), Settings()).frame
    target, *without = (
        frame.columns[each] if isinstance(each, int) else each
        for each in (source.target, *source.without)
    )
    y, X = source.recode(frame[target]), frame.drop(columns=[target, *without])
    X = X.dropna(axis=1, how="all").astype(dict.fromkeys(X.select_dtypes("boolean"), float))
    X, y = X[y.notna()].set_axis([f"x{at}" for at in range(X.shape[1])], axis=1), y.dropna()
    classifies = source.task != "regression"
    table = X.assign(target=pd.factorize(y, sort=True)[0] if classifies else y.astype(float))
    strata = table["target"] if classifies else None
    return train_test_split(table, test_size=TEST_SHARE, random_state=seed, stratify=strata)
