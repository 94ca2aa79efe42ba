"""Draws further settings of a learner with Optuna, given how its earlier draws scored."""

from collections.abc import Sequence
from typing import Any

from foldwise.schemas.common import Params

_RANDOM_DRAWS = 6  # before the sampler learns from the scores
_FOREST = {"max_features": (0.15, 1.0), "min_samples_leaf": (1, 10)}

RANGES: dict[str, dict[str, tuple[Any, Any]]] = {
    "histogram_boosting": {
        "learning_rate": (0.025, 0.1),
        "max_leaf_nodes": (5, 96),
        "min_samples_leaf": (2, 60),
        "l2_regularization": (0.01, 30.0),
    },
    "gradient_boosting": {
        "learning_rate": (0.02, 0.1),
        "max_depth": (3, 10),
        "min_samples_leaf": (2, 40),
        "max_features": (0.15, 0.8),
        "subsample": (0.5, 1.0),
    },
    "random_forest": _FOREST,
    "extra_trees": _FOREST,
    "neural_network": {
        "width": (24, 160),
        "layers": (1, 3),
        "alpha": (0.0001, 3.0),
        "learning_rate_init": (0.0007, 0.007),
    },
    "svm": {"C": (0.3, 100.0), "gamma": (0.05, 8.0)},  # `gamma` is divided among the columns
}
"""The learners that are tuned, and the bounds of each choice. All are drawn on a log scale."""


def draw(learner: str, past: Sequence[tuple[Params, float]], count: int, seed: int) -> list[Params]:
    """New choices for the learner. `past` has its earlier ones, each with its score."""
    import optuna  # slow to import, and most jobs never need it

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    kinds = {
        int: optuna.distributions.IntDistribution,
        float: optuna.distributions.FloatDistribution,
    }
    space = {
        key: kinds[type(low)](low, high, log=True) for key, (low, high) in RANGES[learner].items()
    }
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=_RANDOM_DRAWS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for choices, score in past:
        study.add_trial(optuna.trial.create_trial(params=choices, distributions=space, value=score))
    return [study.ask(space).params for _ in range(count)]
