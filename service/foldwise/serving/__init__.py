"""A fitted pipeline in, a fast and exact predictor out."""
