"""Settings that scikit-learn would only refuse in the middle of a fit."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from sklearn.neighbors import VALID_METRICS
from sklearn.utils.validation import has_fit_parameter

from foldwise.catalogue.parameters import INVERSES
from foldwise.schemas.common import Params


class FoldShape(NamedTuple):
    """The smallest input that an estimator will be fitted on."""

    rows: int
    width: int  # no fewer than the columns that reach it
    most_cells: int  # the largest array that a worker can be asked to hold
    classes: int = 0
    rarest: int = 0  # the rows of the rarest class
    least_target: float = 0.0
    least: float = math.inf  # the smallest value, where that is known
    negative: bool = False
    missing: bool = False


Rule = Callable[[str, Params, FoldShape], str | None]
"""From a class's name, its parameters `p` and its input: why it cannot be fitted, or None."""

RULES: dict[str, Rule] = {}
_NEVER_NEGATIVE = ("abs", "absolute", "square")


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def shape_after(name: str, p: Params, fold: FoldShape) -> FoldShape:
    """What a transformer hands on, given its class's name, its parameters and its input."""
    centres = name in ("PCA", "PowerTransformer") or p.get("with_mean") or p.get("with_centering")
    lifts = name in ("MinMaxScaler", "QuantileTransformer", "KBinsDiscretizer", "SplineTransformer")
    lifts |= name in ("Binarizer", "MissingIndicator") or _named(p.get("func")) in _NEVER_NEGATIVE
    keeps_gaps = name == "OrdinalEncoder" and math.isnan(p["encoded_missing_value"])
    fills_gaps = name.endswith(("Imputer", "Encoder", "Indicator")) and not keeps_gaps
    return fold._replace(
        width=_width_after(name, p, fold),
        least=-math.inf if centres else fold.least if "Imputer" in name else math.inf,
        negative=bool(centres) or (fold.negative and not lifts and "Encoder" not in name),
        missing=fold.missing and not fills_gaps,
    )


def components_wanted(name: str, p: Params) -> int:
    """How many columns a step needs in order to give its `n_components`; 0 if any will do."""
    wanted = p["n_components"] if name in ("PCA", "TruncatedSVD") else 0
    return wanted if isinstance(wanted, int) else 0


def _width_after(name: str, p: Params, fold: FoldShape) -> int:
    match name, p:
        case "PolynomialFeatures", {"degree": int(degree) | (_, int(degree))}:
            return _products(fold.width, degree, p["interaction_only"])
        case "SplineTransformer", _:
            return fold.width * (p["n_knots"] + p["degree"] - 1)
        case "KBinsDiscretizer", {"n_bins": int(bins), "encode": "onehot" | "onehot-dense"}:
            return fold.width * bins
        case "Nystroem" | "KernelPCA", _:
            return min(p["n_components"] or fold.rows, fold.rows)
        case "RBFSampler" | "NMF", {"n_components": int(made)}:
            return made
        case _, {"n_components": int(kept)} | {"k": int(kept)}:
            return min(kept, fold.width)
        case "SelectPercentile", _:
            return math.ceil(fold.width * p["percentile"] / 100)
        case "RFE", {"n_features_to_select": int(kept)}:
            return min(kept, fold.width)
        case "RFE", {"n_features_to_select": share}:
            return int(fold.width * (share or 0.5))
        case _, {"add_indicator": True}:
            return 2 * fold.width
        case "OneHotEncoder" | "TargetEncoder", _:
            return fold.width * max(fold.classes, 50)
    return fold.width


def _products(width: int, degree: int, distinct_only: bool) -> int:
    # Past 64 on both sides the count is beyond any limit, and slow to work out exactly.
    if distinct_only:
        return sum(math.comb(width, size) for size in range(min(degree, width, 64) + 1))
    return math.comb(width + degree, min(width, degree, 64))


def _named(function: Any) -> Any:
    """A grid holds a function's name, and a built estimator the function."""
    return getattr(function, "__name__", function)


def _too_large(what: str, cells: int, fold: FoldShape, fix: str) -> str | None:
    if cells <= fold.most_cells:
        return None
    limit = fold.most_cells * 8 / 2**30
    return f"{what} would take more than the {limit:.3g} GB that one array may. {fix}"


@_rule("PolynomialFeatures", "SplineTransformer", "KBinsDiscretizer")
def _expansion(name: str, p: Params, fold: FoldShape) -> str | None:
    size = {"SplineTransformer": "n_knots", "KBinsDiscretizer": "n_bins"}.get(name, "degree")
    what = f"{name} with {size}={p[size]} on {fold.rows:,} rows of {fold.width:,} columns"
    cells = fold.rows * _width_after(name, p, fold)
    return _too_large(what, cells, fold, f"Lower {size}, or select fewer columns first.")


@_rule("KernelRidge")
def _kernel_matrix(name: str, p: Params, fold: FoldShape) -> str | None:
    what = f"KernelRidge's matrix over {fold.rows:,} rows"
    too_large = _too_large(what, fold.rows**2, fold, "Use a Nystroem step and Ridge.")
    return too_large or _one_penalty(name, p, fold)


@_rule("MLPClassifier", "MLPRegressor")
def _network(name: str, p: Params, fold: FoldShape) -> str | None:
    layers = p["hidden_layer_sizes"]
    sizes = [fold.width, *([layers] if isinstance(layers, int) else layers)]
    weights = sum(map(math.prod, pairwise(sizes)))
    return _too_large("The network's weights", weights, fold, "Use smaller hidden_layer_sizes.")


@_rule("KNeighborsClassifier", "KNeighborsRegressor")
def _neighbours(name: str, p: Params, fold: FoldShape) -> str | None:
    k, metric, algorithm = p["n_neighbors"], p["metric"], p["algorithm"]
    if k is None or (p["p"] is None and metric == "minkowski"):
        return "n_neighbors and p cannot be null. Give a number."
    if k > fold.rows:
        return (
            f"n_neighbors={k} needs {k} training rows, but the smallest fold has {fold.rows}. "
            f"Use {fold.rows} or less."
        )
    if algorithm != "auto" and metric not in VALID_METRICS[algorithm]:
        return f"algorithm={algorithm!r} cannot use metric={metric!r}. Use algorithm='auto'."
    if "tree" in algorithm and metric == "minkowski" and p["p"] < 1:
        return f"algorithm={algorithm!r} needs p of 1 or more. Use algorithm='auto'."
    if metric in ("seuclidean", "mahalanobis") and not p["metric_params"]:
        return f"metric={metric!r} needs metric_params. Give them, or use 'euclidean'."
    return None


@_rule("LogisticRegression")
def _logistic(name: str, p: Params, fold: FoldShape) -> str | None:
    solver, ratio = p["solver"], p["l1_ratio"] or 0
    if solver == "liblinear" and fold.classes > 2:
        return f"solver='liblinear' takes two classes, not {fold.classes}. Use 'lbfgs' or 'saga'."
    if ratio and solver != "saga" and (solver, ratio) != ("liblinear", 1):
        return f"solver={solver!r} cannot fit l1_ratio={ratio}. Use solver='saga', or l1_ratio=0."
    if p["dual"] and (solver != "liblinear" or ratio):
        return "dual=true needs solver='liblinear' and l1_ratio=0. Leave dual out."
    return None


@_rule("LinearSVC")
def _linear_svc(name: str, p: Params, fold: FoldShape) -> str | None:
    if p["multi_class"] != "ovr":
        return None
    if p["penalty"] == "l1" and (p["loss"] == "hinge" or p["dual"] is True):
        return "penalty='l1' needs loss='squared_hinge' and dual='auto'. Use those, or 'l2'."
    if p["loss"] == "hinge" and p["dual"] is False:
        return "loss='hinge' cannot have dual=false. Use dual='auto'."
    return None


@_rule("LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis")
def _discriminant(name: str, p: Params, fold: FoldShape) -> str | None:
    if p["solver"] == "svd" and p["shrinkage"] is not None:
        return "solver='svd' takes no shrinkage. Use solver='eigen'."
    if name.startswith("Quadratic") and fold.rarest == 1:
        return "A class has one row in some fold, and a covariance needs two. Drop or merge it."
    return _priors(name, p, fold)


@_rule(
    "RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor"
)
def _forest(name: str, p: Params, fold: FoldShape) -> str | None:
    if not p["bootstrap"] and (p["oob_score"] or p["max_samples"] is not None):
        return "oob_score and max_samples need bootstrap=true. Set it, or leave them out."
    return _target_range(name, p, fold)


@_rule(
    *("PoissonRegressor", "GammaRegressor", "TweedieRegressor", "DecisionTreeRegressor"),
    "HistGradientBoostingRegressor",
)
def _target_range(name: str, p: Params, fold: FoldShape) -> str | None:
    loss = p.get("loss") or p.get("criterion") or name.removesuffix("Regressor").lower()
    if name.startswith("Hist") and loss == "quantile" and p["quantile"] is None:
        return "loss='quantile' needs to know which. Set quantile, such as 0.9."
    power = p.get("power", {"poisson": 1, "gamma": 2}.get(loss, 0))
    if 0 < power < 1:
        return f"No distribution has power={power}. Use 0, or 1 or more."
    if (power >= 1 and fold.least_target < 0) or (power >= 2 and fold.least_target <= 0):
        return (
            f"A {'gamma' if power >= 2 else 'Poisson'} loss cannot fit a target that goes down to "
            f"{fold.least_target:g}. Use a squared error."
        )
    return None


@_rule("LGBMRegressor", "XGBRegressor")
def _regression_objective(name: str, p: Params, fold: FoldShape) -> str | None:
    p = (p.get("kwargs") or {}) | p  # where XGBoost keeps what its constructor does not name
    loss = (p["objective"] or "").rpartition(":")[2]
    if loss == "quantileerror" and p.get("quantile_alpha") is None:
        return "reg:quantileerror needs to know which quantile. Set quantile_alpha, such as 0.9."
    if loss == "quantile" and p.get("alpha", 0.9) >= 1:
        return "alpha is the quantile to predict. Use a number between 0 and 1."
    # LightGBM's gamma objective takes a target of 0, and XGBoost's does not.
    gamma = 2 if name == "XGBRegressor" else 1
    power = {"poisson": 1, "tweedie": 1, "gamma": gamma}.get(loss, 0)
    return _target_range(name, {"power": power}, fold)


@_rule("LGBMClassifier", "XGBClassifier")
def _class_objective(name: str, p: Params, fold: FoldShape) -> str | None:
    objective = p["objective"] or ""
    # XGBoost turns its binary objective into the other by itself.
    if objective.startswith("multi") if fold.classes == 2 else objective == "binary":
        return f"objective={objective!r} does not suit {fold.classes} classes. Leave it out."
    return None


@_rule("Ridge", "RidgeClassifier")
def _one_penalty(name: str, p: Params, fold: FoldShape) -> str | None:
    if isinstance(p["alpha"], list) and len(p["alpha"]) != 1:
        return (
            f"A list as alpha gives {name} a penalty for each of several targets, and a job has "
            'one. To try each value, write "param_grid": {"alpha": [0.1, 1, 10]}.'
        )
    return None


@_rule("TransformedTargetRegressor")
def _transformed_target(name: str, p: Params, fold: FoldShape) -> str | None:
    func, inverse = (_named(p[key]) for key in ("func", "inverse_func"))
    if func and p["transformer"] is not None:
        return "Set func or transformer, not both."
    if type(p["transformer"]).__name__ == "FunctionTransformer":
        return "Give the function as func, which brings its inverse, and leave transformer out."
    if INVERSES.get(func) != inverse:
        pairs = ", ".join(f"{one} and {other}" for one, other in INVERSES.items())
        return f"inverse_func={inverse!r} does not undo func={func!r}. The pairs are {pairs}."
    least = fold.least_target
    if _is_undefined(func, least):
        return f"func={func!r} cannot take a target of {least:g}. Use a PowerTransformer."
    return None


def _is_undefined(func: Any, least: float) -> bool:
    return {"log": least <= 0, "log1p": least <= -1, "sqrt": least < 0}.get(func, False)


@_rule("FunctionTransformer")
def _function(name: str, p: Params, fold: FoldShape) -> str | None:
    if not _is_undefined(func := _named(p["func"]), fold.least):
        return None
    if fold.least == -math.inf:
        return f"func={func!r} cannot take scaled values. Put it in a branch, before any scaler."
    other = "log1p" if fold.least > -1 else "a PowerTransformer"
    return f"func={func!r} cannot take values that go down to {fold.least:g}. Use {other}."


@_rule("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")
def _vectorizer(name: str, p: Params, fold: FoldShape) -> str | None:
    return f"{name} takes one column of text. Put it in a branch of preprocessing, not in steps."


@_rule("OrdinalEncoder")
def _ordinal(name: str, p: Params, fold: FoldShape) -> str | None:
    if (p["handle_unknown"] == "use_encoded_value") == (p["unknown_value"] is None):
        return "handle_unknown='use_encoded_value' and unknown_value go together. Set both."
    return None


@_rule("PCA", "TruncatedSVD")
def _components(name: str, p: Params, fold: FoldShape) -> str | None:
    wanted = components_wanted(name, p)
    most = min(fold.width, fold.rows) if name == "PCA" else fold.width
    if wanted > most:
        return (
            f"n_components={wanted} is too many for {fold.width} columns and the {fold.rows} rows "
            f"of the smallest fold. Use {most} or less."
        )
    return None


@_rule("TunedThresholdClassifierCV", "FixedThresholdClassifier")
def _threshold(name: str, p: Params, fold: FoldShape) -> str | None:
    if fold.classes > 2:
        return f"A threshold parts two classes, not {fold.classes}. Use the classifier alone."
    return None


@_rule("CalibratedClassifierCV")
def _calibration(name: str, p: Params, fold: FoldShape) -> str | None:
    folds = p["cv"] or 5
    if fold.rarest < folds:
        return (
            f"Calibration with cv={folds} needs {folds} rows of every class, but a fold has only "
            f"{fold.rarest} of one. Lower the calibration's cv, or merge rare classes."
        )
    return None


@_rule("VotingClassifier", "VotingRegressor")
def _voting(name: str, p: Params, fold: FoldShape) -> str | None:
    if p["weights"] is not None and len(p["weights"]) != len(p["estimators"]):
        return f"weights needs one number for each of the {len(p['estimators'])} estimators."
    for _, member in p["estimators"] if p.get("voting") == "soft" else ():
        if member != "drop" and not hasattr(member, "predict_proba"):
            return (
                f"voting='soft' needs probabilities, which {type(member).__name__} lacks. "
                "Put it inside CalibratedClassifierCV, or use voting='hard'."
            )
    return None


@_rule("AdaBoostClassifier")
def _boosted(name: str, p: Params, fold: FoldShape) -> str | None:
    base = p["estimator"]
    if base is not None and not has_fit_parameter(base, "sample_weight"):
        return f"AdaBoost weights rows, which {type(base).__name__} cannot. Boost a tree instead."
    return None


@_rule("RFE", "SelectFromModel")
def _ranks_columns(name: str, p: Params, fold: FoldShape) -> str | None:
    kind = type(p["estimator"])
    linear = kind.__name__.startswith("Linear") or ".linear_model." in kind.__module__
    if linear or hasattr(kind, "coef_") or hasattr(kind, "feature_importances_"):
        return None
    return (
        f"{name} ranks columns by coefficients or importances, and {kind.__name__} has neither. "
        "Give it a linear model or a forest."
    )


@_rule("GaussianNB", "BernoulliNB")
def _priors(name: str, p: Params, fold: FoldShape) -> str | None:
    key = "class_prior" if "class_prior" in p else "priors"
    if (shares := p.get(key)) is None:
        return None
    if len(shares) != fold.classes or not all(type(s) in (int, float) and s >= 0 for s in shares):
        return f"{key} needs a share for each of the {fold.classes} classes, in their sorted order."
    if name == "GaussianNB" and not math.isclose(sum(shares), 1, rel_tol=1e-5):
        return f"priors must add up to 1, not {sum(shares):g}."
    return None


@_rule("DummyClassifier", "DummyRegressor")
def _dummy(name: str, p: Params, fold: FoldShape) -> str | None:
    if p["strategy"] in ("constant", "quantile") and p[p["strategy"]] is None:
        return f"strategy={p['strategy']!r} needs {p['strategy']} to be set too."
    return None


@_rule("MultinomialNB", "ComplementNB", "NMF", "SelectKBest", "SelectPercentile", "SelectFpr")
def _non_negative(name: str, p: Params, fold: FoldShape) -> str | None:
    scorer = _named(p.get("score_func"))
    if fold.negative and scorer in (None, "chi2"):
        return (
            f"{scorer or name} cannot take negative values. Put a MinMaxScaler step just before it."
        )
    return _priors(name, p, fold)
