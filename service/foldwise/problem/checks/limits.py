"""Checks a search's settings, and its number of fits against the server's limits."""

from foldwise.errors import Invalid
from foldwise.problem.grids import Grid, count
from foldwise.schemas.spec import Search
from foldwise.settings import Settings

_DRAWS = {"random": 10, "bayes": 30}
_FACTOR = 3
_LEAST_FACTOR = 1.1
_MOST_TO_DRAW_FROM = 2**62  # scikit-learn numbers the candidates of a grid with machine integers


def resolve_search(search: Search) -> Search:
    """The search with its defaults, and without what its kind would ignore."""
    if search.n_iter is not None and search.kind not in (*_DRAWS, "race"):
        raise Invalid(
            "n_iter is for random and bayes searches, and races. Set one as kind.", "search.n_iter"
        )
    if search.kind != "halving":
        if search.factor is not None:
            raise Invalid("factor is for halving. Set that as kind.", "search.factor")
        return Search(kind=search.kind, n_iter=search.n_iter or _DRAWS.get(search.kind))
    factor = _FACTOR if search.factor is None else search.factor
    if not _LEAST_FACTOR <= factor <= 1000:
        raise Invalid(f"factor takes {_LEAST_FACTOR} to 1000; 3 is usual.", "search.factor")
    return Search(kind="halving", factor=factor)


def check_size(grids: list[Grid], search: Search, splits: int, settings: Settings) -> None:
    """Refuse a search that is past a limit. `splits` counts those of nested CV too."""
    candidates = _candidates(count(grids), search)
    field = "search.n_iter" if search.n_iter else "param_grid"
    fix = "Lower n_iter" if search.n_iter else 'List fewer values, or use a "random" search'
    if candidates > settings.max_candidates:
        raise Invalid(
            f"That is {_about(candidates)} candidates, and this server's limit is "
            f"{settings.max_candidates:,} (FOLDWISE_MAX_CANDIDATES). {fix}.",
            field,
        )
    check_cells(candidates, splits, settings, field)


def check_cells(candidates: int, splits: int, settings: Settings, field: str) -> None:
    """Refuse more cells than the server takes in one job."""
    if candidates * splits > settings.max_cells:
        raise Invalid(
            f"{candidates:,} candidates on {splits:,} splits make {candidates * splits:,} cells, "
            f"and this server's limit is {settings.max_cells:,} (FOLDWISE_MAX_CELLS). "
            "Use fewer candidates or splits.",
            field,
        )


def check_halving(splits: int, classes: int, rows: int) -> None:
    """Halving starts from two rows of each class for each split."""
    if rows < (least := 2 * splits * max(classes, 1)):
        raise Invalid(
            f"Halving on {splits:,} splits starts from {least:,} training rows, but there are "
            f"{rows:,}. Use fewer folds, or a grid search.",
            "search.kind",
        )


def _candidates(size: int | None, search: Search) -> int:
    if search.n_iter is None:
        if size is None and search.kind == "race":
            raise Invalid(
                "A race over a distribution needs n_iter: how many candidates to draw.",
                "search.n_iter",
            )
        if size is None:
            raise Invalid(
                f"A {search.kind} search cannot draw from a distribution. List the values, or set "
                '"search": {"kind": "random"}.',
                "param_grid",
            )
        return size
    if size and size > _MOST_TO_DRAW_FROM:
        raise Invalid("The grid is too large to draw from. Use distributions.", "param_grid")
    return min(search.n_iter, size or search.n_iter)


def _about(number: int) -> str:
    return f"{number:,}" if number < 10**15 else "more than 10^15"
