"""The client's methods for what a job found."""

from functools import partial
from typing import TYPE_CHECKING, Literal

from foldwise.client.base import BaseClient, url_path
from foldwise.client.frames import out_of_fold_frame, results_frame
from foldwise.schemas.common import Page
from foldwise.schemas.results import Importances, Plot, Prediction, Results
from foldwise.schemas.thresholds import Thresholds

if TYPE_CHECKING:
    import pandas as pd

_PAGE = 1000


class ResultMethods(BaseClient):
    """The part of `Client` that reads a job's candidates, predictions and plots."""

    def candidates(
        self, job_id: str, sort: Literal["index", "rank"] = "index", limit: int | None = None
    ) -> Results:
        """Get a job's candidates and their scores so far.

        Parameters
        ----------
        job_id : str
            The job's `id`.
        sort : {"index", "rank"}, default="index"
            In the order proposed, or the best first.
        limit : int, optional
            How many to return. The default is all.

        Returns
        -------
        Results
            One `Candidate` in `items` for each setting of the parameters.
        """
        page = partial(self._get, Results, url_path("jobs", job_id, "results"), sort=sort)
        found = page(limit=_PAGE if limit is None else min(limit, _PAGE))
        wanted = found.total if limit is None else min(limit, found.total)
        for offset in range(_PAGE, wanted, _PAGE):
            found.items += page(offset=offset, limit=min(_PAGE, wanted - offset)).items
        return found

    def results(self, job_id: str) -> "pd.DataFrame":
        """Get a job's `cv_results_` as a DataFrame, with `status`, `tied_with_best` and `error`."""
        return results_frame(self.results_csv(job_id), self.candidates(job_id).items)

    def results_csv(self, job_id: str) -> bytes:
        """Get a job's `cv_results_` as the bytes of a CSV file."""
        return self._request("GET", url_path("jobs", job_id, "results"), {"format": "csv"}).content

    def script(self, job_id: str) -> str:
        """Get the source of a plain scikit-learn script that repeats the job."""
        return self._request("GET", url_path("jobs", job_id, "script")).text

    def importances(self, job_id: str) -> Importances:
        """Get how much each of a succeeded job's `parameters` and `columns` mattered."""
        return self._get(Importances, url_path("jobs", job_id, "importances"))

    def out_of_fold(self, job_id: str, probabilities: bool = False) -> "pd.DataFrame":
        """Get what the winner predicted for the rows that it was not fitted on.

        Parameters
        ----------
        job_id : str
            The `id` of a job that has succeeded.
        probabilities : bool, default=False
            Whether to add a column for each class.

        Returns
        -------
        DataFrame
            The `row` (a position in the data), its `part` and `split`, `actual` and `predicted`.
        """
        path = url_path("jobs", job_id, "predictions")
        (first,) = self._get(Page[Prediction], path, limit=1).items
        return out_of_fold_frame(self.out_of_fold_csv(job_id, probabilities), first.actual)

    def out_of_fold_csv(self, job_id: str, probabilities: bool = False) -> bytes:
        """Get what `out_of_fold` does, as the bytes of a CSV file."""
        params = {"format": "csv", "probabilities": probabilities or None}
        return self._request("GET", url_path("jobs", job_id, "predictions"), params).content

    def thresholds(
        self,
        job_id: str,
        false_positive: float | None = None,
        false_negative: float | None = None,
        scoring: str | None = None,
    ) -> Thresholds:
        """See what each cut-off between two classes would do, by out-of-fold probabilities.

        Parameters
        ----------
        job_id : str
            The `id` of a job that has succeeded.
        false_positive, false_negative : float, optional
            What one mistake of each kind costs.
        scoring : str, optional
            The metric that picks the best. The default is the cost, or with no costs F1.

        Returns
        -------
        Thresholds
            The `items`, and the `best`, whose `threshold` goes to `refit`.
        """
        costs = {"false_positive": false_positive, "false_negative": false_negative}
        path = url_path("jobs", job_id, "thresholds")
        return self._get(Thresholds, path, scoring=scoring, **costs)

    def plots(self, job_id: str) -> Page[Plot]:
        """List the plots that suit a job, each with its `name` and `title`."""
        return self._get(Page[Plot], url_path("jobs", job_id, "plots"))

    def plot(self, job_id: str, name: str, format: Literal["svg", "png"] = "svg") -> "Picture":
        """Draw the plot `name`, as the bytes of a file in `format`. A notebook shows it."""
        path = url_path("jobs", job_id) + url_path("plots", f"{name}.{format}")
        return Picture(self._request("GET", path).content)


class Picture(bytes):
    """An SVG or PNG file."""

    def _repr_png_(self) -> bytes | None:
        return bytes(self) if self.startswith(b"\x89PNG") else None

    def _repr_svg_(self) -> str | None:
        return None if self._repr_png_() else self.decode()

    def __repr__(self) -> str:
        return f"<Picture of {len(self):,} bytes>"
