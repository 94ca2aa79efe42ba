"""Whether a model's inputs and predictions are still like those of training."""
