"""The column plan: how each column of a table reaches the estimator."""
