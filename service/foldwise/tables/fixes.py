"""The reading options that would settle a warning, as data that a page can put on a button."""

from foldwise.schemas.common import Fix, Notice

Advice = str | list[str] | None
"""An option's value, several to choose from, or None where only the user can know it."""


def with_fixes(code: str, message: str, options: dict[str, Advice]) -> Notice:
    """A warning whose message advises these reading options."""
    fixes = tuple(
        Fix(option=option, value=value)
        for option, advice in options.items()
        for value in (advice if isinstance(advice, list) else (advice,))
    )
    return Notice(code=code, message=message, fixes=fixes)
