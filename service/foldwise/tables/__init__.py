"""Bytes and JSON rows in, typed tables out."""
