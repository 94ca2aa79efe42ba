"""A job spec and a table, checked and made into rows, splits and candidates."""
