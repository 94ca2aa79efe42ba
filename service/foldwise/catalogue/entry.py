"""What the catalogue knows about one estimator."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from foldwise.schemas.common import Params, Task
from foldwise.schemas.estimators import Kind


@dataclass(frozen=True, eq=False)
class Entry:
    """A class, imported when first used. `grid` and the defaults are JSON, as a user writes it."""

    path: str
    kind: Kind
    summary: str
    grid: Params
    defaults: Params = field(default_factory=dict)  # where the class's own would not do
    regression_defaults: Params = field(default_factory=dict)
    fixed: Params = field(default_factory=dict)  # constructor arguments that no job can set
    constraints: dict[str, list[Any]] | None = None  # for a class that declares none
    sparse: bool = False  # takes a sparse matrix
    non_negative: bool = False  # refuses negative input
    native: bool = False  # takes missing values, and categories as codes
    takes_text: bool = False  # takes one column of text, and so only runs in a branch
    costly: bool = False  # slow enough that its suggested grid shrinks early
    in_target_units: str | None = None  # the parameter of `grid` that scales with the target
    enabled_by: str | None = None  # the module of `sklearn.experimental` that makes it importable
    wraps: str | None = None  # the parameter whose estimator's grid is worth searching too

    @property
    def name(self) -> str:
        """The class name, by which jobs know it."""
        return self.path.rpartition(".")[2]

    @property
    def package(self) -> str:
        """The top-level package that holds the class."""
        return self.path.partition(".")[0]

    @property
    def installed(self) -> bool:
        """False for an optional library that is absent, or that cannot load here."""
        try:
            import_module(self.package)
        except (ImportError, OSError, ValueError):  # as when the system has no OpenMP
            return False
        return True

    @property
    def cls(self) -> type:
        """The class itself."""
        if self.enabled_by:
            import_module(f"sklearn.experimental.{self.enabled_by}")
        return getattr(import_module(self.path.rpartition(".")[0]), self.name)

    def defaults_for(self, task: Task) -> Params:
        """The parameters that are set unless the job sets them."""
        return self.defaults | (self.regression_defaults if task == "regression" else {})


def classifier(path: str, summary: str, grid: Params, **facts: Any) -> Entry:
    """The entry of a classifier."""
    return Entry(path, "classifier", summary, grid, **facts)


def regressor(path: str, summary: str, grid: Params, **facts: Any) -> Entry:
    """The entry of a regressor."""
    return Entry(path, "regressor", summary, grid, **facts)


def transformer(path: str, summary: str, grid: Params, **facts: Any) -> Entry:
    """The entry of a transformer."""
    return Entry(path, "transformer", summary, grid, **facts)


def both(stem: str, summary: str, grid: Params, **facts: Any) -> list[Entry]:
    """The entries of `<stem>Classifier` and `<stem>Regressor`."""
    return [
        classifier(f"{stem}Classifier", summary, grid, **facts),
        regressor(f"{stem}Regressor", summary, grid, **facts),
    ]
