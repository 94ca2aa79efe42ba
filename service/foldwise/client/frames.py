"""Replies as DataFrames. pandas is imported only when one is asked for."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from foldwise.client.bodies import is_frame
from foldwise.schemas.common import Label
from foldwise.schemas.predict import Predictions
from foldwise.schemas.results import Candidate

if TYPE_CHECKING:
    import pandas as pd


def results_frame(csv: bytes, candidates: Sequence[Candidate]) -> "pd.DataFrame":
    """The server's `cv_results_`, with the parameters as values rather than text."""
    import pandas as pd

    frame = _read(csv)
    candidates = candidates[: len(frame)]  # a running job may have proposed more since
    exact: dict[str, list[Any]] = {
        name: [each.params.get(name.removeprefix("param_")) for each in candidates]
        for name in frame.columns
        if name.startswith("param_")
    }
    for name, values in (exact | {"params": [each.params for each in candidates]}).items():
        frame[name] = pd.Series(values, dtype=object)  # or 1 would become 1.0
    for name in frame.filter(regex="^rank_test_"):
        frame[name] = frame[name].astype("Int64")
    for name, dtype in (("status", "string"), ("tied_with_best", "boolean"), ("error", "string")):
        frame[name] = pd.array([getattr(each, name) for each in candidates], dtype)
    so_far = [next(iter(each.scores.values())).provisional_mean for each in candidates]
    if any(mean is not None for mean in so_far):
        frame["provisional_mean"] = pd.Series(so_far, dtype=float)
    return frame


def out_of_fold_frame(csv: bytes, label: Label) -> "pd.DataFrame":
    """A job's predictions. One `label` shows whether labels such as "007" are text."""
    labels = ("actual", "predicted") if isinstance(label, str) else ()
    frame = _read(csv, dtype={"split": "Int64"} | dict.fromkeys(labels, str))
    for name in labels:  # the file has an apostrophe before what could be a formula
        frame[name] = frame[name].str.replace(r"^'(?=[=+\-@＝＋－＠])", "", regex=True)
    return frame


def predictions_frame(reply: Predictions, data: Any) -> "pd.DataFrame":
    """Under the column names of the CSV, and with the index of `data` if that is a DataFrame."""
    import pandas as pd

    parts = [pd.DataFrame(reply.kept), pd.DataFrame({"prediction": reply.predictions})]
    if reply.probabilities is not None:
        names = [f"probability_{label}" for label in reply.classes or ()]
        parts.append(pd.DataFrame(reply.probabilities, columns=names, dtype=float))
    if reply.intervals is not None:
        parts.append(pd.DataFrame(reply.intervals, columns=["interval_low", "interval_high"]))
    if reply.explanations:
        fields = pd.DataFrame(each.model_dump(by_alias=True) for each in reply.explanations)
        terms = pd.DataFrame(fields.pop("contributions").tolist())
        parts += [fields.add_prefix("explanation_"), terms.add_prefix("contribution_")]
    frame = pd.concat(parts, axis=1)
    return frame.set_axis(data.index) if is_frame(data) else frame


def _read(csv: bytes, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    only_blanks = {"keep_default_na": False, "na_values": [""]}
    return pd.read_csv(io.BytesIO(csv), low_memory=False, **only_blanks, **options)
