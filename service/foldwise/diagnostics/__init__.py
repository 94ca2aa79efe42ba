"""How far a search's results can be trusted, and what to do next."""
