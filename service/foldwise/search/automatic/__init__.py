"""The search of `"estimator": "auto"`: a portfolio, tuning of the leaders, and a blend."""
