"""Each fix that a warning offers is the one that its message advises, and settles it."""

import pytest

from foldwise.schemas.datasets import ReadOptions
from foldwise.settings import Settings
from foldwise.tables.read import read_table

NUMBERS = [str(n * 7 % 40 + 1) for n in range(40)]


def column(cells, name="size", separator=","):
    rows = [f"{cell}{separator}{'ab'[at % 2]}" for at, cell in enumerate(cells)]
    return "\n".join([f"{name}{separator}zone", *rows])


FILES = {
    "possible_missing_marker": column(["-999", *NUMBERS]),
    "stray_value": column([*NUMBERS, "oops", *NUMBERS]),
    "mixed_column": column([*NUMBERS[:4], "many", "1", "lots", "2", "few", "3"]),
    "huge_integers": column(f"{n}{'1' * 22}" for n in NUMBERS),
    "units_in_cells": column(f"{n} kg" for n in NUMBERS[:12]),
    "case_joined": column(["Oslo", "oslo", "Oslo", "Bergen"]),
    "na_kept": column(["NA", "FR", "DE", "US", "GB", "ZA"]),
    "number_like_dates": column(f"{n % 12 + 1}.{2015 + n // 12}" for n in range(36)),
    "ambiguous_date_format": column(f"{n % 9 + 1:02}/02/2024" for n in range(20)),
    "ambiguous_decimal": column(["1.234", "2.500", "3.125"], separator=";"),
    "note_rows": column(NUMBERS) + "\n\nSource: our own survey",
}


@pytest.mark.parametrize("code", FILES)
def test_a_fix_settles_its_warning(tmp_path, code):
    (path := tmp_path / "table.csv").write_text(FILES[code])

    def warnings(**options):
        found = read_table(path, ReadOptions(**options), Settings()).warnings
        return [each for each in found if each.code == code]

    (warning,) = warnings()
    settling = [fix for fix in warning.fixes if fix.value is not None]
    assert settling
    for fix in settling:
        assert fix.option in warning.message and fix.value in warning.message
        value = [fix.value] if fix.option in ("types", "missing") else fix.value
        assert not warnings(**{fix.option: value})
