"""Checks that refuse a job, or warn about it, before any fit."""
