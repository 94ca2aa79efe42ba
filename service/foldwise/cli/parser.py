"""The commands and their flags. `run` names a function in `commands/`."""

from argparse import SUPPRESS, ArgumentParser, RawDescriptionHelpFormatter
from typing import Any, NoReturn

from foldwise import __version__
from foldwise.cli import values
from foldwise.errors import Invalid

READ_OPTIONS = {
    "separator": "one character, or tab or space",
    "decimal": "the decimal mark: . or ,",
    "encoding": "such as cp1252",
    "header": "true, false, or the number of the row with the names",
    "sheet": "a workbook's sheet or a zip's file, by name or number",
    "date_format": "such as %%d/%%m/%%Y",
    "latest_year": "the last year that two digits stand for",
    "skip_rows": "rows to leave out, such as 2,153, or none",
    "missing": "another value that means missing; repeat for each",
    "types": "COLUMN:TYPE, such as zip:category; repeat for each",
}

_DATA = "a file, - for standard input, or a dataset's id"
_MODEL = "a model's id, or an alias"
_EPILOG = """\
examples:
  foldwise tune data.csv --target y --estimator KNeighborsClassifier --grid n_neighbors=1,3,5
  foldwise aliases set churn MODEL_ID
  foldwise predict churn new.csv > predictions.csv

Commands use the server at FOLDWISE_URL, with the key in FOLDWISE_API_KEY.
With no URL they work by themselves on the database at FOLDWISE_DB (foldwise.db)."""
_GRID_EPILOG = """\
grids:
  --grid n_neighbors=1,3,5 --grid weights=uniform,distance
  --grid max_features=1,1.0,sqrt,None       1 and 1.0 are different values
  --grid 'hidden_layer_sizes=[8],[8,4]'
  --grid C=logspace:-3,3,7                  also range and linspace
  --grid C=loguniform:0.001,1000 --search random --n-iter 20
  --grid auto                               the suggested grid"""


class _Parser(ArgumentParser):
    """An argument parser that takes no abbreviated flags, and raises `Invalid` on a mistake."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise Invalid(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="foldwise", description="Tune and serve scikit-learn models.", epilog=_EPILOG
    )
    parser.add_argument("--version", action="version", version=f"foldwise {__version__}")
    parser.set_defaults(json=False, db=None, url=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for add in (_serve, _tune, _predict, _datasets, _jobs, _models, _aliases, _estimators):
        add(commands)
    _keys(commands)
    _copies(commands)
    return parser


def _serve(commands: Any) -> None:
    serve = commands.add_parser("serve", help="run the server", description="Run the server.")
    serve.set_defaults(run="server.run")
    for flag, metavar, text in (
        ("host", "HOST", "the address to listen on, by default 127.0.0.1"),
        ("port", "PORT", "by default 8000"),
        ("db", "DB", "a SQLite path or a database URL, by default foldwise.db"),
        ("workers", "N", "fitting processes, by default the usable cores"),
        ("dask", "ADDRESS", "fit on the workers of this Dask scheduler"),
    ):
        serve.add_argument(f"--{flag}", metavar=metavar, help=f"{text} (FOLDWISE_{flag.upper()})")


def _tune(commands: Any) -> None:
    tune = _command(commands, "tune", "tune.tune", "search for a model's best parameters")
    tune.epilog = _GRID_EPILOG
    tune.usage = "%(prog)s DATA --target COLUMN --estimator CLASS [--grid NAME=VALUES]... [options]"
    tune.add_argument("data", nargs="?", metavar="DATA", help=_DATA)
    tune.add_argument("--job", metavar="FILE", help="a job as JSON; flags override its fields")
    tune.add_argument("--no-wait", action="store_true", help="print the job's id and leave it")
    _top(tune)
    _job_fields(tune.add_argument_group("the job", argument_default=SUPPRESS))
    _reading(tune)


def _job_fields(group: Any) -> None:
    add = group.add_argument
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--estimator", metavar="CLASS", help="one from `foldwise estimators`")
    for flag, kind, metavar, text in (
        ("--grid", values.axis, "NAME=VALUES", "values to try"),
        ("--param", values.setting, "NAME=VALUE", "a fixed parameter"),
        ("--step", values.step, "NAME=CLASS", "a transformer before the estimator"),
        ("--scoring", str, "METRIC", "the first picks the winner"),
    ):
        add(flag, type=kind, action="append", metavar=metavar, help=f"{text}; repeat for each")
    add("--features", nargs="+", action="extend", metavar="COLUMN", help="use only these")
    add("--exclude", nargs="+", action="extend", metavar="COLUMN", help="leave these out")
    add("--cv", type=values.splitter, help="folds (5), a kind such as leave_one_out, or JSON")
    add("--nested-cv", type=values.splitter, metavar="CV", help="outer folds, in the same form")
    add("--holdout", type=values.holdout, metavar="SIZE", help="a share (0.2), rows, or none")
    add("--groups", metavar="COLUMN", help="rows that share it stay together")
    add("--order-by", metavar="COLUMN", help="never fit on later rows")
    add("--sample-weight", metavar="COLUMN", help="a column of weights")
    add("--positive-label", type=values.value, metavar="LABEL", help="for f1 and its like")
    add("--search", metavar="KIND", help="grid, random, race, halving or bayes")
    add("--n-iter", type=int, metavar="N", help="candidates, for random and bayes")
    add("--select", metavar="RULE", help="best or one_standard_error")
    add("--preprocessing", metavar="KIND", help="auto or none")
    add("--refit-on", metavar="ROWS", help="train, or all to fit on the hold-out too")
    add("--seed", type=int, metavar="N", help="by default 0")
    add("--time-limit", type=float, metavar="SECONDS", help="for the search")
    add("--fit-time-limit", type=float, metavar="SECONDS", help="for one fit")
    add("--engine", metavar="NAME", help="shared, or sklearn for stock GridSearchCV")


def _predict(commands: Any) -> None:
    predict = _command(commands, "predict", "predict.predict", "predict each row of a table")
    score = _command(commands, "score", "predict.score", "score a model on rows with known targets")
    for command in (predict, score):
        command.usage = "%(prog)s MODEL DATA [options]"
        command.add_argument("model", metavar="MODEL", help=_MODEL)
        command.add_argument("data", metavar="DATA", help=_DATA)
        _reading(command)
    predict.add_argument("--probabilities", action="store_true", help="add each class's")
    score.add_argument("--scoring", action="append", metavar="METRIC", help="repeat for each")


def _datasets(commands: Any) -> None:
    verbs = _noun(commands, "datasets", "list, upload, show or delete datasets")
    _paged(_command(verbs, "list", "datasets.index", "list uploads and samples"))
    upload = _command(verbs, "upload", "datasets.upload", "store a file")
    upload.add_argument("data", metavar="FILE", help="a file, or - for standard input")
    upload.add_argument("--name", help="by default the file's name")
    _reading(upload)
    _command(verbs, "show", "datasets.show", "show its columns and how it was read", "id")
    _command(verbs, "delete", "datasets.delete", "delete it; its jobs and models stay", "id")


def _jobs(commands: Any) -> None:
    verbs = _noun(commands, "jobs", "list, show, wait for, cancel or delete jobs")
    index = _paged(_command(verbs, "list", "jobs.index", "list jobs, newest first"))
    index.add_argument("--dataset", metavar="ID", help="only this dataset's")
    index.add_argument("--status", help="queued, running, succeeded, failed or cancelled")
    _top(_command(verbs, "show", "jobs.show", "show its leaderboard and outcome", "id"))
    _top(_command(verbs, "wait", "jobs.wait", "follow it to its end, and show it", "id"))
    _command(verbs, "results", "jobs.results", "print cv_results_ as CSV", "id")
    _command(verbs, "script", "jobs.script", "print a scikit-learn script that repeats it", "id")
    _command(verbs, "cancel", "jobs.cancel", "stop it, keeping its results so far", "id")
    _command(verbs, "delete", "jobs.delete", "delete it; its model stays", "id")


def _models(commands: Any) -> None:
    verbs = _noun(commands, "models", "list, show, download, check or delete models")
    _paged(_command(verbs, "list", "models.index", "list models, newest first"))
    _command(verbs, "show", "models.show", "show its inputs, parameters and scores", "model")
    _command(verbs, "download", "models.download", "save it as a joblib file", "model", "file")
    text = "see, before an upgrade, whether each model gives its answers with the libraries here"
    _operator(verbs, "check", "check_models.check", text)
    _command(verbs, "delete", "models.delete", "delete it, unless an alias names it", "model")


def _aliases(commands: Any) -> None:
    verbs = _noun(commands, "aliases", "give models stable names, and switch them")
    _paged(_command(verbs, "list", "aliases.index", "list aliases"))
    _command(verbs, "show", "aliases.show", "show the models that it has named", "name")
    _command(verbs, "set", "aliases.point", "make or switch an alias", "name", "model")
    back = _command(verbs, "rollback", "aliases.rollback", "switch to the model before", "name")
    back.add_argument("--from-model", metavar="ID", help="the model to leave, to go further back")
    _command(verbs, "delete", "aliases.delete", "delete it; its model stays", "name")


def _estimators(commands: Any) -> None:
    text = "list the estimators, or show one's parameters"
    command = _command(commands, "estimators", "estimators.describe", text)
    command.add_argument("name", nargs="?", metavar="CLASS")


def _keys(commands: Any) -> None:
    verbs = _noun(commands, "keys", "create, list or revoke API keys", remote=False)
    create = _operator(verbs, "create", "keys.create", "make a key, shown once", "name")
    create.add_argument("--role", choices=("admin", "predict"), default="admin")
    _operator(verbs, "list", "keys.index", "list keys, without their secrets")
    _operator(verbs, "revoke", "keys.revoke", "end a key, on running servers too", "id")


def _copies(commands: Any) -> None:
    _operator(commands, "backup", "copies.backup", "copy a live database to a new file", "file")
    _operator(commands, "copy-db", "copies.copy_db", "copy everything to a new database", "target")


def _noun(commands: Any, name: str, text: str, remote: bool = True) -> Any:
    """A command with verbs. With no verb it lists."""
    noun = commands.add_parser(name, help=text, description=_sentence(text))
    _common(noun, remote)
    noun.set_defaults(run=f"{name}.index", limit=100, offset=0, dataset=None, status=None)
    return noun.add_subparsers(title="commands", metavar="COMMAND")


def _command(
    commands: Any, name: str, run: str, text: str, *arguments: str, remote: bool = True
) -> ArgumentParser:
    command: ArgumentParser = commands.add_parser(name, help=text, description=_sentence(text))
    command.set_defaults(run=run)
    for argument in arguments:
        command.add_argument(argument, metavar=argument.upper())
    _common(command, remote)
    return command


def _operator(commands: Any, name: str, run: str, text: str, *arguments: str) -> ArgumentParser:
    """A command that opens the database itself, and never calls a server."""
    return _command(commands, name, run, text, *arguments, remote=False)


def _common(command: ArgumentParser, remote: bool) -> None:
    # With no defaults here, a verb does not undo the flags that came before it.
    add = command.add_argument
    add("--json", action="store_true", default=SUPPRESS, help="print JSON, for scripts")
    add("--db", default=SUPPRESS, help="work on this database directly (FOLDWISE_DB)")
    if remote:
        add("--url", default=SUPPRESS, help="use this server (FOLDWISE_URL)")


def _paged(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("--limit", type=values.count, default=100, metavar="N", help="up to 1000")
    command.add_argument(
        "--offset", type=values.count, default=0, metavar="N", help="skip this many"
    )
    return command


def _top(command: ArgumentParser) -> None:
    text = "rows of the leaderboard, by default 10"
    command.add_argument("--top", type=values.count, default=10, metavar="N", help=text)


def _reading(command: ArgumentParser) -> None:
    group = command.add_argument_group("reading the file, where the guess is wrong")
    for name, text in READ_OPTIONS.items():
        action = "append" if name in ("missing", "types") else "store"
        group.add_argument(f"--{name.replace('_', '-')}", action=action, metavar="X", help=text)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
