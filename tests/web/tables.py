"""Small files, and jobs, for the pages to work on."""

import numpy as np
import pandas as pd

ENDLESS = {
    "dataset": "digits",
    "estimator": "MLPClassifier",
    "params": {"tol": 0, "n_iter_no_change": 10**6, "hidden_layer_sizes": [4], "shuffle": False},
    "param_grid": {"max_iter": [1, 10**6]},
    "cv": 2,
    "engine": "sklearn",  # or the two would share one fit
}
"""One candidate ends at once, and the other runs until it is cancelled."""


def fruit(rows=60):
    """Heavy fruit is ripe. Three colours are missing."""
    random = np.random.default_rng(0)
    weight = random.uniform(50, 150, rows).round(1)
    colour = random.choice(["green", "red", "yellow"], rows).astype(object)
    colour[:3] = None
    return pd.DataFrame(
        {"weight": weight, "colour": colour, "ripe": np.where(weight > 100, "yes", "no")}
    )
