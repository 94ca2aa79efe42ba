"""The `foldwise` command."""


def main() -> None:
    from service.cli.serve import serve
    from service.settings import Settings

    serve(Settings())
