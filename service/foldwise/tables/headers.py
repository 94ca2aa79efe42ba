"""Makes one name for each column out of two header rows."""

from itertools import zip_longest

# Survey tools write these under a question that has one answer.
PLACEHOLDERS = frozenset({"response", "open-ended response", "answer"})


def groups(upper: list[str], lower: list[str]) -> list[list[int]]:
    """The columns under each name of the upper row, which spans the gaps and repeats after it."""
    found: list[list[int]] = []
    for at, (above, below) in enumerate(zip_longest(upper, lower, fillvalue="")):
        name = upper[found[-1][0]] if found and found[-1][0] < len(upper) else ""
        if name and below and above in ("", name):
            found[-1].append(at)
        else:
            found.append([at])
    return found


def combined_names(upper: list[str], lower: list[str]) -> list[str]:
    """The upper name where that tells the column from the others, and else both names."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    names = []
    for group in groups(upper, lower):
        above = pairs[group[0]][0]
        for at in group:
            below = pairs[at][1]
            is_enough = above and (
                len(group) == 1 or below.lower() in {above.lower(), *PLACEHOLDERS}
            )
            names.append(above if is_enough else f"{above} {below}".strip())
    return names
