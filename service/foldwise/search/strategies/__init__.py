"""Search strategies. Each only proposes rounds of candidates; something else evaluates them.

All are deterministic, because a resumed job replays its search against the stored cells.
"""

from foldwise.search.strategies.nested import count, nested_scores
from foldwise.search.strategies.registry import search
from foldwise.search.strategies.selection import choose

__all__ = ["choose", "count", "nested_scores", "search"]
