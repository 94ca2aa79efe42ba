"""`foldwise serve`."""

from argparse import Namespace

from service.cli.database import read_settings
from service.cli.serve import serve


def run(args: Namespace) -> None:
    serve(read_settings(args))
