"""The flags of `foldwise tune` that set a job's fields."""

from typing import Any

from foldwise.cli import values

GRID_EPILOG = """\
grids:
  --grid n_neighbors=1,3,5 --grid weights=uniform,distance
  --grid max_features=1,1.0,sqrt,None       1 and 1.0 are different values
  --grid 'hidden_layer_sizes=[8],[8,4]'
  --grid C=logspace:-3,3,7                  also range and linspace
  --grid C=loguniform:0.001,1000 --search random --n-iter 20
  --grid auto                               the suggested grid"""


def add_job_flags(group: Any) -> None:
    """Most are named after their field. `commands.tune.job_fields` reads the others."""
    add = group.add_argument
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--estimator", metavar="CLASS", help="one from `foldwise estimators`, or auto (default)")
    for flag, kind, metavar, text in (
        ("--grid", values.axis, "NAME=VALUES", "values to try"),
        ("--param", values.setting, "NAME=VALUE", "a fixed parameter"),
        ("--step", values.step, "NAME=CLASS", "a transformer before the estimator"),
        ("--branch", values.branch, "NAME=COLUMNS:CLASSES", "steps for some columns"),
        ("--tag", values.tag, "KEY=VALUE", "to find the job and its model by"),
    ):
        add(flag, type=kind, action="append", metavar=metavar, help=f"{text}; repeat for each")
    text = "a name, or such as fbeta_score:beta=2; repeat for each, the deciding one first"
    add("--scoring", type=values.metrics, action="extend", metavar="METRIC", help=text)
    add("--name", help="to find the job and its model by")
    add("--task", help="for auto: classification or regression")
    add("--families", nargs="+", metavar="FAMILY", help="for auto: such as linear boosting")
    add(
        "--no-ensemble", dest="ensemble", action="store_false", help="for auto: one model, no blend"
    )
    add("--features", nargs="+", action="extend", metavar="COLUMN", help="use only these")
    add("--exclude", nargs="+", action="extend", metavar="COLUMN", help="leave these out")
    add("--cv", type=values.splitter, help="folds (5), a kind such as leave_one_out, or JSON")
    add("--nested-cv", type=values.splitter, metavar="CV", help="outer folds, in the same form")
    add("--holdout", type=values.holdout, metavar="SIZE", help="a share (0.2), rows, or none")
    add("--test", metavar="DATA", help="a separate table as the hold-out")
    add("--fold-column", metavar="COLUMN", help="each of its values in turn is the test fold")
    add("--duplicates", metavar="RULE", help="identical rows: auto, together or apart")
    add("--groups", metavar="COLUMN", help="rows that share it stay together")
    add("--order-by", metavar="COLUMN", help="never fit on later rows")
    add("--sample-weight", metavar="COLUMN", help="a column of weights")
    add("--positive-label", type=values.value, metavar="LABEL", help="for f1 and its like")
    add("--search", metavar="KIND", help="grid, random, race, halving or bayes")
    add("--n-iter", type=int, metavar="N", help="candidates, for random, race and bayes")
    add("--select", metavar="RULE", help="best or one_standard_error")
    add("--preprocessing", type=values.value, metavar="KIND", help="auto, none, or JSON")
    add("--remainder", metavar="KIND", help="columns in no --branch: auto, drop or passthrough")
    add("--refit-on", metavar="ROWS", help="train, or all to fit on the hold-out too")
    add("--seed", type=int, metavar="N", help="by default 0")
    add("--time-limit", type=float, metavar="SECONDS", help="for the search; 60 for auto")
    add("--fit-time-limit", type=float, metavar="SECONDS", help="for one fit")
    add("--engine", metavar="NAME", help="shared, or sklearn for stock GridSearchCV")
