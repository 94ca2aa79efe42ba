"""The only module that imports scikit-learn's private names, which any release may move.

Each is imported on first use. Write `private.Tree` inside the function that needs it, never
`from ... import Tree`: a missing name then raises `ImportError` there, and only that code steps
aside. The private attributes of scorers are read here too.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

NAMES_BY_MODULE = {
    "sklearn._loss.loss": ("HalfBinomialLoss", "HalfMultinomialLoss"),
    "sklearn.ensemble._bagging": ("_parallel_predict_proba",),
    "sklearn.ensemble._gb": (
        "_init_raw_predictions",
        "_update_terminal_regions",
        "set_huber_delta",
    ),
    "sklearn.ensemble._gradient_boosting": ("_random_sample_mask",),
    "sklearn.ensemble._hist_gradient_boosting.common": ("PREDICTOR_RECORD_DTYPE",),
    "sklearn.ensemble._hist_gradient_boosting.predictor": ("TreePredictor",),
    "sklearn.linear_model._base": ("_preprocess_data", "_rescale_data"),
    "sklearn.linear_model._logistic": ("_LOGISTIC_SOLVER_CONVERGENCE_MSG",),
    "sklearn.linear_model._ridge": ("_solve_cholesky_kernel",),
    "sklearn.linear_model._sag": ("get_auto_step_size",),
    "sklearn.metrics._scorer": ("_MultimetricScorer",),
    "sklearn.model_selection._validation": ("_fit_and_score", "_warn_or_raise_about_fit_failures"),
    "sklearn.neural_network._stochastic_optimizers": ("AdamOptimizer", "SGDOptimizer"),
    "sklearn.tree._classes": ("CRITERIA_CLF", "CRITERIA_REG", "DENSE_SPLITTERS"),
    "sklearn.tree._tree": (
        *("BestFirstTreeBuilder", "DepthFirstTreeBuilder", "Tree"),
        *("NODE_DTYPE", "TREE_LEAF", "TREE_UNDEFINED", "_build_pruned_tree_ccp"),
    ),
    "sklearn.utils": ("_safe_indexing",),
    "sklearn.utils._openmp_helpers": ("_openmp_effective_n_threads",),
    "sklearn.utils._param_validation": (
        *("Interval", "InvalidParameterError", "StrOptions"),
        *("make_constraint", "validate_parameter_constraints"),
    ),
    "sklearn.utils.optimize": ("_check_optimize_result",),
    "sklearn.utils.validation": ("_check_sample_weight", "_num_samples"),
}
_MODULE_OF = {name: module for module, names in NAMES_BY_MODULE.items() for name in names}


class ScorerParts(NamedTuple):
    """What `make_scorer` was given."""

    metric: Callable[..., Any]
    options: dict[str, Any]
    sign: int  # -1 where less is better
    response_method: Any  # a name, or several in order of preference

    @property
    def methods(self) -> tuple[str, ...]:
        """The estimator methods that the scorer can work from."""
        named = self.response_method
        return (named,) if isinstance(named, str) else tuple(named)


def has_parts(scorer: Any) -> bool:
    """Whether `make_scorer` made this."""
    return hasattr(scorer, "_score_func")


def scorer_parts(scorer: Any) -> ScorerParts:
    """The parts of a scorer that `make_scorer` made."""
    return ScorerParts(scorer._score_func, scorer._kwargs, scorer._sign, scorer._response_method)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"{name} is not listed in {__name__}.")
    try:
        value = getattr(import_module(_MODULE_OF[name]), name)
    except AttributeError as error:
        raise ImportError(f"This scikit-learn has no {_MODULE_OF[name]}.{name}.") from error
    globals()[name] = value  # later uses no longer come through here
    return value
