"""Search strategies. Each only proposes rounds of candidates; something else evaluates them.

A resumed job runs its strategy again from the start, against the stored cells. So each choice must
either follow from the seed and the scores, or be stored through `Decide`.
"""

from foldwise.search.strategies.nested import count, nested_scores
from foldwise.search.strategies.registry import search
from foldwise.search.strategies.selection import choose

__all__ = ["choose", "count", "nested_scores", "search"]
