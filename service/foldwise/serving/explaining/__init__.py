"""Why a model gave its answer: Shapley values, by the columns that the user sent."""
