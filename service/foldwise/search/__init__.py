"""Search strategies, their results, and choosing and refitting the winner."""
