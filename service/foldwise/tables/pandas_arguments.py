"""The arguments with which pandas reads a delimited file as it was read here."""

import csv
from collections.abc import Sequence
from itertools import count, islice

from foldwise.schemas.common import Params
from foldwise.schemas.datasets import ReadAs


def read_csv_arguments(read_as: ReadAs, names: Sequence[str]) -> Params | None:
    """Arguments of `pd.read_csv` that give each cell's text under its column's name.

    None if the table did not come from a delimited file.
    """
    if read_as.format != "csv" or read_as.separator is None:
        return None
    arguments: Params = {"dtype": "str", "keep_default_na": False, "encoding": read_as.encoding}
    if read_as.separator == " ":
        arguments["sep"] = r"\s+"
    else:
        # Without `index_col`, a separator at the end of each row shifts every column by one.
        arguments |= {"sep": read_as.separator, "skipinitialspace": True, "index_col": False}
    if read_as.quote is not None:
        arguments |= {"quotechar": read_as.quote} if read_as.quote else {"quoting": csv.QUOTE_NONE}
    optional = {"escapechar": read_as.escape, "compression": read_as.compression}
    above = (read_as.header_row or 1) - 1
    if read_as.renamed or not read_as.header:
        above += (read_as.header_rows or 1) if read_as.header else 0
        places = (at for at in count() if at + 1 not in (read_as.empty_columns or ()))
        arguments |= {"header": None, "names": [*names], "usecols": [*islice(places, len(names))]}
    skipped = sorted({*range(above), *(row - 1 for row in read_as.skipped_rows or ())})
    return arguments | {key: v for key, v in (optional | {"skiprows": skipped}).items() if v}
