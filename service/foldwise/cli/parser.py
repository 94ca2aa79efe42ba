"""The commands and their flags. `run` names a function in `commands/`."""

from argparse import SUPPRESS, ArgumentParser, RawDescriptionHelpFormatter
from typing import Any, NoReturn

from foldwise import __version__
from foldwise.cli import values
from foldwise.cli.job_flags import GRID_EPILOG, add_job_flags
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
  foldwise tune data.csv --target y
  foldwise tune data.csv --target y --estimator KNeighborsClassifier --grid n_neighbors=1,3,5
  foldwise aliases set churn MODEL_ID
  foldwise predict churn new.csv > predictions.csv

Commands use the server at FOLDWISE_URL, with the key in FOLDWISE_API_KEY.
With no URL they work by themselves on the database at FOLDWISE_DB (foldwise.db)."""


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
    tune.epilog = GRID_EPILOG
    tune.usage = "%(prog)s DATA --target COLUMN [--estimator CLASS] [options]"
    tune.add_argument("data", nargs="?", metavar="DATA", help=_DATA)
    tune.add_argument("--job", metavar="FILE", help="a job as JSON; flags override its fields")
    instead = tune.add_mutually_exclusive_group()
    instead.add_argument("--check", action="store_true", help="say what it would do, and stop")
    instead.add_argument("--no-wait", action="store_true", help="print the job's id and leave it")
    instead.add_argument("--alias", metavar="NAME", help="point this alias at the new model")
    _starts_job(tune)
    add_job_flags(tune.add_argument_group("the job", argument_default=SUPPRESS))
    _reading(tune)


def _predict(commands: Any) -> None:
    predict = _command(commands, "predict", "predict.predict", "predict each row of a table")
    score = _command(commands, "score", "predict.score", "score a model on rows with known targets")
    for command in (predict, score):
        _model_and_data(command)
    predict.add_argument("--probabilities", action="store_true", help="add each class's")
    predict.add_argument("--keep", action="append", metavar="COLUMN", help="repeat for each")
    predict.add_argument("--explain", action="store_true", help="add each column's contribution")
    predict.add_argument("--interval", type=float, metavar="SHARE", help="add bounds, such as 0.9")
    text = "print only the kept columns and the answer, under the target's name"
    predict.add_argument("--submission", action="store_true", help=text)
    _scoring(score)


def _datasets(commands: Any) -> None:
    verbs = _noun(commands, "datasets", "list, upload, show or delete datasets")
    _paged(_command(verbs, "list", "datasets.index", "list uploads and samples"))
    upload = _command(verbs, "upload", "datasets.upload", "store a file")
    upload.add_argument("data", metavar="FILE", help="a file, or - for standard input")
    upload.add_argument("--name", help="by default the file's name")
    _idempotent(upload)
    _reading(upload)
    reread = _command(verbs, "reread", "datasets.reread", "read its file with other options", "id")
    reread.add_argument("--name", help="by default the same")
    _reading(reread)
    _command(verbs, "show", "datasets.show", "show its columns and how it was read", "id")
    _command(verbs, "delete", "datasets.delete", "delete it; its jobs and models stay", "id")


def _jobs(commands: Any) -> None:
    verbs = _noun(commands, "jobs", "list, follow, look into, cancel or delete jobs")
    index = _filtered(_command(verbs, "list", "jobs.index", "list jobs, newest first"))
    index.add_argument("--dataset", metavar="ID", help="only this dataset's")
    index.add_argument("--status", help="queued, running, succeeded, failed or cancelled")
    _top(_command(verbs, "show", "jobs.show", "show its leaderboard and outcome", "id"))
    wait = _command(verbs, "wait", "jobs.wait", "follow it to its end, and show it", "id")
    wait.add_argument("--timeout", type=float, metavar="SECONDS", help="then exit with 124")
    _top(wait)
    _command(verbs, "results", "jobs.results", "print cv_results_ as CSV", "id")
    text = "print the winner's out-of-fold and hold-out predictions as CSV"
    predictions = _command(verbs, "predictions", "jobs.predictions", text, "id")
    predictions.add_argument("--probabilities", action="store_true", help="add each class's")
    _command(verbs, "importances", "jobs.importances", "show what mattered most", "id")
    _command(verbs, "plots", "jobs.plots", "list its plots", "id")
    _command(verbs, "plot", "jobs.plot", "save a plot as .svg or .png", "id", "name", "file")
    text = "see what each cut-off between two classes would do"
    thresholds = _command(verbs, "thresholds", "jobs.thresholds", text, "id")
    for flag in ("--false-positive", "--false-negative"):
        thresholds.add_argument(flag, type=float, metavar="COST", help="of one such mistake")
    thresholds.add_argument("--scoring", metavar="METRIC", help="by default the cost, or f1")
    refit = _command(verbs, "refit", "jobs.refit", "make another model from it", "id")
    refit.add_argument("--candidate", type=values.count, metavar="INDEX", help="in its results")
    refit.add_argument("--threshold", type=float, metavar="P", help="for the positive class")
    _starts_job(refit)
    _command(verbs, "script", "jobs.script", "print a scikit-learn script that repeats it", "id")
    _command(verbs, "cancel", "jobs.cancel", "stop it, keeping its results so far", "id")
    _command(verbs, "delete", "jobs.delete", "delete it; its model stays", "id")


def _models(commands: Any) -> None:
    verbs = _noun(commands, "models", "list, download, retrain, compare or delete models")
    _filtered(_command(verbs, "list", "models.index", "list models, newest first"))
    _command(verbs, "show", "models.show", "show its inputs, parameters and scores", "model")
    _command(verbs, "download", "models.download", "save it as a joblib file", "model", "file")
    _command(verbs, "script", "models.script", "print a scikit-learn script that fits it", "model")
    retrain = _command(verbs, "retrain", "monitoring.retrain", "repeat its job on new data")
    retrain.add_argument("--no-search", action="store_true", help="keep the winning parameters")
    _model_and_data(retrain)
    _starts_job(retrain)
    compare = _command(verbs, "compare", "monitoring.compare", "score two models on the same rows")
    compare.add_argument("--with", dest="other", required=True, metavar="MODEL", help="the other")
    _model_and_data(compare)
    _scoring(compare)
    drift = _command(
        verbs, "drift", "monitoring.drift", "compare its inputs with training", "model"
    )
    drift.add_argument("data", nargs="?", metavar="DATA", help="by default its recent requests")
    drift.add_argument("--hours", type=values.count, metavar="N", help="how far back those go")
    _reading(drift)
    text = "see, before an upgrade, whether each model gives its answers with the libraries here"
    _operator(verbs, "check", "check_models.check", text)
    text = "delete it, unless an alias names it"
    delete = _command(verbs, "delete", "models.delete", text, "model")
    delete.add_argument(
        "--force", action="store_true", help="though an alias would roll back to it"
    )


def _aliases(commands: Any) -> None:
    verbs = _noun(commands, "aliases", "give models stable names, and switch them")
    _paged(_command(verbs, "list", "aliases.index", "list aliases"))
    _command(verbs, "show", "aliases.show", "show the models that it has named", "name")
    point = _command(verbs, "set", "aliases.point", "make or switch an alias", "name", "model")
    point.add_argument("--force", action="store_true", help="though its callers could not use it")
    point.add_argument("--if-match", metavar="ID", help="only if it names this model now")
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
    noun.set_defaults(name=None, target=None, tag=[])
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


def _filtered(command: ArgumentParser) -> ArgumentParser:
    add = command.add_argument
    add("--name", help="only those of this name")
    add("--target", metavar="COLUMN", help="only those that predict it")
    text = "only those with this tag; repeat for each"
    add("--tag", type=values.tag, action="append", default=[], metavar="KEY[=VALUE]", help=text)
    return _paged(command)


def _model_and_data(command: ArgumentParser) -> None:
    command.usage = "%(prog)s MODEL DATA [options]"
    command.add_argument("model", metavar="MODEL", help=_MODEL)
    command.add_argument("data", metavar="DATA", help=_DATA)
    _reading(command)


def _scoring(command: ArgumentParser) -> None:
    text = "a name, or such as fbeta_score:beta=2; repeat for each"
    add = command.add_argument
    add("--scoring", type=values.metrics, action="extend", metavar="METRIC", help=text)


def _starts_job(command: ArgumentParser) -> None:
    _idempotent(command)
    _top(command)


def _idempotent(command: ArgumentParser) -> None:
    text = "repeating the command with the same key does its work once"
    command.add_argument("--idempotency-key", metavar="KEY", help=text)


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
