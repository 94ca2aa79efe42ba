"""Simulated races, beside halving over folds and Optuna's pruners. `strategies` runs this.

Each grid is scored in full on real folds, once. A simulated search then replays those scores with
the folds in a random order, and counts each cell that it reads as one fit.
"""

import math
from functools import partial

import numpy as np
import optuna
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1
from threadpoolctl import threadpool_limits

from foldwise.search.strategies import race
from foldwise.search.strategies.selection import standard_error
from foldwise.search.trials import Round, decide_afresh, score_table
from tests.finished import made_up, trials_of
from tests.made_tables import problem_of, table_of

TARGETS = {5: 2.0, 10: 3.0}
TREE = {"max_depth": [3, 5, 8, None], "min_samples_leaf": [1, 5, 10, 25]}
NEIGHBOURS = {"n_neighbors": [1, 3, 7, 15, 31, 51], "weights": ["uniform", "distance"]}
KERNEL = {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.03, 0.3]}
FOREST = {"n_estimators": [15], "max_features": [1, 2, 4], "min_samples_leaf": [1, 3, 6, 12]}
PENALTY = {"C": [0.001, 0.01, 0.1, 1, 10, 100], "class_weight": [None, "balanced"]}
# Twelve candidates each, of which no two share a fit.
UNSHARED = [
    (
        "GradientBoostingClassifier",
        {"learning_rate": [0.03, 0.1, 0.3], "max_depth": [2, 3], "subsample": [0.7, 1.0]},
    ),
    ("RandomForestClassifier", FOREST | {"n_estimators": [100]}),
    (
        "HistGradientBoostingClassifier",
        {"learning_rate": [0.03, 0.1, 0.3], "max_leaf_nodes": [7, 31], "l2_regularization": [0, 5]},
    ),
    ("MLPClassifier", {"hidden_layer_sizes": [[16], [32], [16, 16]], "alpha": [1e-4, 0.01, 1, 3]}),
]


def made_table(rows, seed):
    X, y = make_classification(
        rows, 12, n_informative=6, flip_y=0.1, weights=[0.7], random_state=seed
    )
    return pd.DataFrame(X).add_prefix("x").assign(target=y)


def searches():
    """The table, estimator, grid and metric of each."""
    X, y = make_friedman1(1500, 8, noise=2, random_state=1)
    amounts = table_of(pd.DataFrame(X).add_prefix("x").assign(target=y))
    labels = table_of(made_table(1500, seed=1))
    return [
        (labels, "KNeighborsClassifier", NEIGHBOURS, "accuracy"),
        (labels, "DecisionTreeClassifier", TREE, "roc_auc"),
        (labels, "RandomForestClassifier", FOREST, "f1"),
        (amounts, "KNeighborsRegressor", NEIGHBOURS, "r2"),
        (amounts, "DecisionTreeRegressor", TREE, "neg_mean_absolute_error"),
        ("digits", "KNeighborsClassifier", NEIGHBOURS, "accuracy"),
        ("breast_cancer", "LogisticRegression", PENALTY, "neg_log_loss"),
        ("breast_cancer", "DecisionTreeClassifier", TREE, "accuracy"),
        ("diabetes", "SVR", KERNEL, "r2"),
        ("wine", "SVC", KERNEL, "accuracy"),
    ]


def by_race(scores, problem):
    """Like each rule below, this returns which cells it read."""
    read = np.zeros(scores.shape, dtype=bool)

    def evaluate(proposed):
        alive = np.setdiff1d(range(len(scores)), proposed.dropped).astype(int)
        read[np.ix_(alive, proposed.only_splits)] = True
        return [made_up(row) for row in np.where(read, scores, None)]

    raced = Round([{}] * len(scores), problem.splits), problem.spec, evaluate, decide_afresh
    race.recheck(*raced, race.run(*raced))
    return read


def by_halving(scores, _):
    """Keep the better half after each fold, and never fewer than two."""
    read, alive = np.zeros(scores.shape, dtype=bool), np.arange(len(scores))
    for fold in range(scores.shape[1]):
        read[alive, fold] = True
        order = np.argsort(-scores[alive, : fold + 1].mean(axis=1), kind="stable")
        alive = alive[order[: max(2, math.ceil(len(alive) / 2))]]
    return read


def by_pruner(make_pruner, scores, _):
    """Try the candidates one at a time, in a random order, reporting the mean after each fold."""
    read = np.zeros(scores.shape, dtype=bool)
    pruner = make_pruner()
    study = optuna.create_study(direction="maximize", pruner=pruner, study_name="simulation")
    paired = isinstance(pruner, optuna.pruners.WilcoxonPruner)  # it takes each fold's own score
    for candidate in np.random.default_rng(0).permutation(len(scores)):
        trial, own = study.ask(), scores[candidate]
        for fold in range(1, len(own) + 1):
            read[candidate, fold - 1] = True
            trial.report(own[fold - 1] if paired else own[:fold].mean(), fold)
            if fold < len(own) and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, own.mean())
    return read


RULES = {
    "Foldwise's race": by_race,
    "Halving over folds": by_halving,
    "Optuna MedianPruner": partial(by_pruner, optuna.pruners.MedianPruner),
    "Optuna SuccessiveHalvingPruner": partial(
        by_pruner, partial(optuna.pruners.SuccessiveHalvingPruner, min_resource=1)
    ),
    "Optuna WilcoxonPruner": partial(by_pruner, optuna.pruners.WilcoxonPruner),
}


def outcome(scores, read):
    """The share of the fits made, and the winner's regret in the best one's standard errors."""
    means = scores.mean(axis=1)
    regret = means.max() - means[read.all(axis=1)].max()
    error = standard_error(scores[means.argmax()])
    return read.mean(), regret / max(error, 1e-12)


def simulate(quick):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    threadpool_limits(1)
    rng, seeds, orders = np.random.default_rng(0), *((1, 2) if quick else (4, 6))
    for folds, target in TARGETS.items():
        replays = []
        for table, estimator, grid, metric in searches()[: 1 if quick else None]:
            for seed in range(seeds):
                fields = {"param_grid": grid, "scoring": metric, "cv": folds, "seed": seed}
                problem = problem_of(table, estimator, **fields)
                scores = score_table(trials_of(problem))
                replays += [(rng.permutation(scores, axis=1), problem) for _ in range(orders)]
        print(f"\n{len(replays)} searches of {folds} folds. The targets are {target:g}x and 98%.")
        print(f"{'':32}{'fewer fits':>11}{'same score':>12}{'within 1 SE':>13}{'regret, SE':>12}")
        for name, rule in RULES.items():
            share, regret = np.transpose([outcome(s, rule(s, problem)) for s, problem in replays])
            print(
                f"{name:32}{1 / share.mean():10.2f}x{np.mean(regret == 0):12.1%}"
                f"{np.mean(regret <= 1):13.1%}{regret.mean():12.3f}"
            )
