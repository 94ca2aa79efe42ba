"""Plans, runs and scores fits. It knows nothing of job specs, tables or the catalogue."""
