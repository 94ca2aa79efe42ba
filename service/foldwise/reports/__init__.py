"""Plots, CSV exports and the script that repeats a job."""
