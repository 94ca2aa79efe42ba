"""Made-up tables with the file and column names that docs/guide.md uses."""

import numpy as np
import pandas as pd


def customers(rng, rows):
    tenure, monthly = rng.integers(1, 72, rows), rng.random(rows) < 0.5
    leaves = rng.logistic(size=rows) + 1.5 * monthly - tenure / 18 > 0
    return pd.DataFrame(
        {
            "customerID": [f"{n:04d}-AB" for n in rng.permutation(9999)[:rows]],
            "tenure": tenure,
            "Contract": np.where(monthly, "Month-to-month", "One year"),
            "MonthlyCharges": rng.uniform(20, 110, rows).round(2),
            "Churn": np.where(leaves, "Yes", "No"),
        }
    )


def hours(rng, first, days, warmth):
    times = pd.date_range(first, periods=24 * days, freq="h")
    temp = rng.normal(warmth, 0.1, len(times)).round(2)
    casual, registered = rng.poisson(40 * temp.clip(0)), rng.poisson(5 + 3 * times.hour)
    columns = {"dteday": times.date, "hr": times.hour, "temp": temp, "casual": casual}
    return pd.DataFrame(columns | {"registered": registered, "cnt": casual + registered})


def passengers(rng, rows):
    female = rng.random(rows) < 0.4
    return pd.DataFrame(
        {
            "Age": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(1, 70, rows)),
            "Fare": rng.lognormal(3, 1, rows).round(2),
            "Sex": np.where(female, "female", "male"),
            "Pclass": rng.integers(1, 4, rows),
            "Survived": (rng.random(rows) < 0.15 + 0.7 * female).astype(int),
        }
    )


def write(folder):
    rng = np.random.default_rng(0)
    tables = {
        "customers": customers(rng, 500),
        "current": customers(rng, 20).drop(columns="Churn"),
        "customers_later": customers(rng, 500),
        "labelled_since": customers(rng, 200),
        "hours": hours(rng, "2024-03-01", 30, warmth=0.4),
        "next_week": hours(rng, "2024-03-31", 7, warmth=0.6)[["dteday", "hr", "temp"]],
        "passengers": passengers(rng, 200),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
