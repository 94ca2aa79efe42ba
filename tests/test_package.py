"""What `import foldwise` offers, and the rules that keep its source easy to find one's way in."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import foldwise

SOURCES = {
    path: ast.parse(path.read_text()) for path in Path(foldwise.__file__).parent.rglob("*.py")
}


def test_the_public_names():
    assert foldwise.__all__ == ["Client", "FoldwiseError", "SharedGridSearchCV"]
    assert all(getattr(foldwise, name).__name__ == name for name in foldwise.__all__)
    assert issubclass(foldwise.errors.Invalid, foldwise.FoldwiseError)


def test_the_client_and_the_schemas_load_no_numerical_library():
    code = (
        "import sys, foldwise; foldwise.schemas.jobs.Job; foldwise.Client;"
        "assert not {'numpy', 'pandas', 'sklearn'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def classes():
    for path, module in SOURCES.items():
        yield from ((path, node) for node in ast.walk(module) if isinstance(node, ast.ClassDef))


def test_no_two_classes_share_a_name():
    counts = Counter(node.name for _, node in classes())
    assert [name for name, count in counts.items() if count > 1] == []


def test_every_module_and_class_says_what_it_is():
    silent = [str(path) for path, module in SOURCES.items() if not ast.get_docstring(module)]
    silent += [f"{path}: {node.name}" for path, node in classes() if not ast.get_docstring(node)]
    assert silent == []
