import re
import subprocess
import sys
from argparse import _SubParsersAction
from importlib import import_module
from pathlib import Path

import pytest

from foldwise import __version__
from foldwise.cli.parser import build_parser
from tests.cli.running import KNN, call, finish, run, start
from tests.server import environment

HEAVY = {"sklearn", "scipy", "pandas", "numpy", "pyarrow", "joblib", "fastapi", "sqlalchemy"}
PROBE = """
import atexit, sys
from foldwise.cli import main
atexit.register(lambda: print(*{name.partition(".")[0] for name in sys.modules}))
sys.exit(main())
"""


def imported_by(*args, **settings):
    command = [sys.executable, "-c", PROBE, *args]
    out = subprocess.check_output(command, env=environment(**settings), text=True)
    return set(out.splitlines()[-1].split())


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for child in action.choices.values():
                yield from parsers(child)


def test_help_imports_no_library():
    found = imported_by("tune", "--help")
    assert "argparse" in found
    assert not found & {*HEAVY, "pydantic", "httpx2", "rich"}


def test_the_fork_server_can_start_before_the_server_imports_the_numeric_libraries():
    code = "import sys, foldwise.cli.commands.server; print(*sys.modules)"
    found = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert found & HEAVY == {"sqlalchemy"}


def test_remote_commands_import_nothing_heavy(server):
    model = server.tune()["model_id"]
    for args in (
        ("tune", "iris", *KNN),
        ("predict", model, "iris"),
        ("score", model, "iris"),
        ("jobs",),
        ("models",),
    ):
        found = imported_by(*args, url=server.url)
        assert "httpx2" in found
        assert not found & HEAVY, args


def test_every_command_has_code_help_and_documentation():
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    for parser in list(parsers(build_parser()))[1:]:
        module, _, function = parser.get_default("run").partition(".")
        assert callable(getattr(import_module(f"foldwise.cli.commands.{module}"), function))
        assert parser.prog.removeprefix("foldwise ") in manual
        for flag in set(re.findall(r"--[a-z-]+", parser.format_help())):
            assert flag in manual


def test_version():
    assert run("--version").text == f"foldwise {__version__}\n"


@pytest.mark.parametrize(
    ("args", "settings", "message"),
    [
        ((), {}, "See `foldwise --help`"),
        (("jobs", "list", "--limit", "-1"), {}, "See `foldwise jobs list --help`"),
        (("jobs", "--url", "x", "--db", "y"), {}, "not both"),
        (("jobs",), {"url": "localhost:8000"}, "must look like"),
        (("serve", "--port", "70000"), {}, "--port cannot be '70000'"),
        (("serve",), {"workers": "many"}, "FOLDWISE_WORKERS cannot be 'many'"),
    ],
)
def test_misuse_is_one_line(args, settings, message):
    assert message in call(*args, **settings).error(2)


def test_a_closed_pipe_ends_quietly(server):
    process = start("datasets", url=server.url)
    process.stdout.close()
    process.stdout = None
    ran = finish(process)
    assert (ran.code, ran.err) == (141, "")
