"""The texts that are read as missing values, unless the `missing` option says otherwise."""


def _cases(markers: str) -> frozenset[str]:
    return frozenset(
        form for word in markers.split() for form in (word, word.lower(), word.upper())
    )


# Missing in any column. "Na" and "Nan" are not among them: one is sodium, the other a name.
ANYWHERE = (
    _cases("N/A n.a. NaN Null ? <NA> (null) #N/A #NA #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL!")
    | _cases("#SPILL! #CALC! #ERROR! #NV #WERT!")
    | {"", "NA", "N/a", "NaT", "\\N", "#N/A N/A"}
)
# Missing among numbers, dates and booleans; among words, "None" and "-" are often answers.
AMONG_VALUES = ANYWHERE | _cases("Na Nan None Nil Missing - -- --- – — . .. n.d. N/D -nan")
