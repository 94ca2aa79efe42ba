"""The part of an exported script that loads a job's rows and splits them."""

from collections.abc import Iterator
from typing import Any

from sklearn import model_selection
from sklearn.pipeline import Pipeline

from foldwise.problem.definition import Problem
from foldwise.problem.inner_folds import follows_units
from foldwise.problem.portable.copies import CopiesTogether
from foldwise.problem.portable.groups import joined_groups
from foldwise.problem.portable.inner import inner_splitter, steps_with_folds
from foldwise.problem.portable.periods import WholePeriods
from foldwise.problem.splits import SPLITTERS
from foldwise.reports.source import Code, PythonSource
from foldwise.schemas.common import Params
from foldwise.tables.samples import SAMPLES

_INNER_FOLDS = '''
class InnerFoldsPipeline({pipeline}):
    """Gives the steps that make folds of their own the job's groups, copies or times."""

    def fit(self, X, y, **params):
        own = {{}}
        for key, step in {steps}(self).items():
            own[key] = step.cv
            step.cv = {splitter}(step, y, units.loc[X.index], in_time_order={ordered})
        return super().fit(X, y, **params).set_params(**own)
'''
_WITH_FOLDS = ("TargetEncoder", "CalibratedClassifierCV", "Stacking", "TunedThresholdClassifierCV")


class RowsWriter:
    """Writes the statements that make `train`, `holdout`, `X` and `y`, and spells the splitters."""

    def __init__(self, problem: Problem, dataset_id: str, source: PythonSource) -> None:
        self._problem, self._spec, self._source = problem, problem.spec, source
        self._dataset = dataset_id
        self._test = self._spec.holdout.dataset if self._spec.holdout else None
        self._copies = self._spec.duplicates == "together" and problem.train.groups is not None
        spec = self._spec
        named = repr([spec.estimator, spec.params, spec.param_grid, problem.column_plan])
        self._inner_folds = follows_units(problem, problem.train) and bool(
            steps_with_folds(problem.search_data.estimator)
            or any(name in named for name in _WITH_FOLDS)
            or self._spec.estimator == "auto"
        )
        self.splits_by_units = problem.train.groups is not None or type(problem.cv) is WholePeriods
        """Whether the splitters need `units`: each row's group, set of copies or time."""

    def head(self) -> str:
        """The script's docstring."""
        first = "Repeats a Foldwise job with plain scikit-learn."
        if self._test is not None:
            return (
                f'"""{first}\n\nIts arguments are two Parquet files: GET /datasets/{{id}}/download '
                'of the training table,\nand that of the test table with ?like={id}.\n"""'
            )
        if self._dataset in SAMPLES:
            return f'"""{first}"""'
        argument = "Its argument is the Parquet file from GET /datasets/{id}/download."
        return f'"""{first}\n\n{argument}\n"""'

    def rows(self) -> Iterator[str]:
        """The script's first paragraph."""
        problem, spec, assign = self._problem, self._spec, self._source.assign
        yield from self._load()
        yield assign("features", [column.name for column in problem.columns])
        roles = {"target": spec.target, "weight": spec.sample_weight}
        yield from (assign(role, name) for role, name in roles.items() if name is not None)
        if gaps := problem.dropped or self._test:
            yield "data = data.dropna(subset=[target])"
        dtype = problem.train.y.dtype
        if dtype.kind in "biuf" and (gaps or problem.target.type != "number"):
            yield f'data[target] = data[target].astype("{dtype.name}")'
        if spec.order_by is not None:
            by_time = self._source.call(Code("data.sort_values"), spec.order_by, kind="stable")
            yield assign("data", by_time)
        if self.splits_by_units or self._inner_folds:
            yield from self._units()
        yield from self._part()
        yield "X, y = train[features], train[target]"

    def pipeline_class(self) -> tuple[Any, list[str]]:
        """What to make the pipeline with, and the lines that define that."""
        if not self._inner_folds:
            return Pipeline, []
        line = self._source.line
        definition = _INNER_FOLDS.format(
            pipeline=line(Pipeline),
            steps=line(steps_with_folds),
            splitter=line(inner_splitter),
            ordered=self._problem.train.periods is not None,
        )
        return Code("InnerFoldsPipeline"), [definition + "\n"]

    def splitter(self, cv: Any, made: Any) -> Any:
        """The source of a resolved `cv`, of which the job has `made` a splitter."""
        source = self._source
        if cv.kind == "predefined":
            values = f"train[{source.line(cv.column)}]"
            values += ".astype(str)" if any(type(each) is str for each in cv.test or ()) else ""
            tested = source.line(cv.test) if cv.test else f"sorted(set({values}) - {{-1}})"
            folds = f"{source.module('pandas')}.Index({tested}).get_indexer({values})"
            return source.call(model_selection.PredefinedSplit, Code(folds))
        stock = source.construct(SPLITTERS[cv.kind], cv.model_extra)
        wrapped = isinstance(made, CopiesTogether | WholePeriods)
        return source.call(type(made), stock) if wrapped else stock

    def _load(self) -> Iterator[str]:
        if self._test is None:
            yield f"data = {self._table(self._dataset, 1)}"
            return
        yield f"first = {self._table(self._dataset, 1)}"
        yield f"second = {self._table(self._test, 2)}"
        yield f'data = {self._source.module("pandas")}.concat({{"train": first, "test": second}})'

    def _table(self, dataset: str, argument: int) -> str:
        if dataset in SAMPLES:
            load = self._source.name("sklearn.datasets", f"load_{dataset}")
            return f"{load}(as_frame=True).frame"
        argv, default = (
            f"{self._source.module('sys')}.argv",
            self._source.line(f"{dataset}.parquet"),
        )
        path = f"{argv}[{argument}] if len({argv}) > {argument} else {default}"
        return f"{self._source.module('pandas')}.read_parquet({path})"

    def _units(self) -> Iterator[str]:
        spec, line = self._spec, self._source.line
        copies = "data.groupby([*features, target], dropna=False, sort=False).ngroup()"
        if self._copies and spec.groups is None:
            yield f"units = {copies}  # equal for identical rows"
        elif self._copies:
            yield f"copies = {copies}"
            joined = f"{line(joined_groups)}(data[{line(spec.groups)}], copies)"
            yield f"units = {self._source.module('pandas')}.Series({joined}, index=data.index)"
        elif column := spec.groups or spec.order_by:
            yield f"units = data[{line(column)}]"
        else:
            yield f"units = {self._source.module('pandas')}.Series(range(len(data)), data.index)"

    def _part(self) -> Iterator[str]:
        spec, held = self._spec, self._problem.holdout
        if spec.holdout is None or held is None:
            yield "train = data"
            return
        if self._test is not None:
            yield 'in_test = data.index.get_level_values(0) == "test"'
            yield "train, holdout = data[~in_test], data[in_test]"
            return
        size = spec.holdout.size
        options: Params = {"test_size": size, "random_state": spec.seed}
        if held.groups is not None:
            if isinstance(size, int):
                options["test_size"] = Code(f"{size} / len(data)")
            yield self._source.assign("parting", self._whole_units(options))
            yield "kept, held = next(parting.split(data, data[target], units))"
            yield "train, holdout = data.iloc[kept], data.iloc[held]"
            return
        if held.periods is not None:
            if spec.order_by is not None and spec.tied_times == "together":
                yield "# The nearest size that cuts between two times."
            options = {"test_size": len(held.y), "shuffle": False}
        elif spec.holdout.stratify:
            options["stratify"] = Code("data[target]")
        split = self._source.call(model_selection.train_test_split, Code("data"), **options)
        yield self._source.assign("train, holdout", split)

    def _whole_units(self, options: Params) -> Any:
        call, holdout = self._source.call, self._spec.holdout
        if self._spec.groups is not None:
            return call(model_selection.GroupShuffleSplit, 1, **options)
        kind = "stratified_shuffle_split" if holdout and holdout.stratify else "shuffle_split"
        return call(CopiesTogether, call(SPLITTERS[kind], 1, **options))
