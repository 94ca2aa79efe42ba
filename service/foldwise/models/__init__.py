"""Stored models: loading, verifying and keeping them in memory."""
