"""Serving: predictions and scores from a fitted pipeline, quickly and with its own answers."""
