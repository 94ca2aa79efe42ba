"""What a whole `GridSearchCV`, or one of its kin, asks for."""

from numbers import Integral
from typing import Any

from sklearn.model_selection import GridSearchCV, ParameterSampler, RandomizedSearchCV

from foldwise.client.objects.grids import as_grids
from foldwise.client.objects.refusal import cannot_send, name_of, unsendable_generator
from foldwise.schemas.common import Params

_HALVING = ("HalvingGridSearchCV", "HalvingRandomSearchCV")
# The one schedule that a job's halving follows.
_SCHEDULE = {
    "resource": "n_samples",
    "min_resources": "exhaust",
    "max_resources": "auto",
    "aggressive_elimination": False,
}
# All rows are searched, and copies, equal times and inner folds get no special care.
_AS_SCIKIT_LEARN = {
    "holdout": None,
    "duplicates": "apart",
    "tied_times": "apart",
    "inner_folds": "plain",
}


def is_search(estimator: Any) -> bool:
    """Whether this is a search that a job can repeat."""
    known = isinstance(estimator, GridSearchCV | RandomizedSearchCV)
    return known or name_of(estimator) in _HALVING


def search_grids(search: Any) -> list[Params]:
    """Its grids. A random search has one for each of its own draws, from any distribution."""
    if hasattr(search, "param_grid"):
        return as_grids(search.param_grid)
    count = search.n_iter if hasattr(search, "n_iter") else search.n_candidates
    if count == "exhaust":
        reason = "its candidates are drawn before the rows are counted"
        raise cannot_send("estimator__n_candidates", reason, "Give a whole number.")
    draws = ParameterSampler(search.param_distributions, count, random_state=search.random_state)
    return [{key: [value] for key, value in draw.items()} for draw in draws]


def search_fields(search: Any) -> Params:
    """The fields that make a job search as it does, apart from its grid, `cv` and `scoring`."""
    if callable(search.refit):
        fix = 'Leave it out. select="one_standard_error" picks the simplest of the best.'
        raise cannot_send("estimator__refit", f"{name_of(search.refit)} is code", fix)
    if search.error_score != "raise" and search.error_score == search.error_score:  # not NaN
        reason = "a failed fit has no score in a job"
        raise cannot_send("estimator__error_score", reason, "Leave it out.")
    fields = _AS_SCIKIT_LEARN | {"return_train_score": search.return_train_score}
    if name_of(search) not in _HALVING:
        return fields
    for name, value in _SCHEDULE.items():
        if getattr(search, name) != value:
            reason = "a job's halving has one schedule"
            raise cannot_send(f"estimator__{name}", reason, f"Set it to {value!r}.")
    if not isinstance(seed := search.random_state or 0, Integral):
        raise unsendable_generator("estimator__random_state")
    return fields | {"search": {"kind": "halving", "factor": search.factor}, "seed": seed}
