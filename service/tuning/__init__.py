"""The search. It knows nothing of HTTP or databases, and works in a notebook."""
