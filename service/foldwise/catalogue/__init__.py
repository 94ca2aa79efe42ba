"""The estimators that a job can name, and how JSON becomes one of them."""
