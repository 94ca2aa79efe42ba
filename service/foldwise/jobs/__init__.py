"""Claim, run and recover jobs. Workers compute; the server writes."""
