"""Search strategies. Each only proposes rounds of candidates; something else evaluates them.

All are deterministic, because a resumed job replays its search against the stored cells.
"""

from service.tuning.strategies.nested import count, nested_scores
from service.tuning.strategies.registry import search
from service.tuning.strategies.selection import choose

__all__ = ["choose", "count", "nested_scores", "search"]
