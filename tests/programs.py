"""Programs that some tests need, and a bare machine may lack."""

import os
import shutil

from tests.databases import absent


def program(name):
    """Its path. Without it the test is skipped, or in CI fails."""
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return found or absent(f"This needs {name}.")
