"""Splitting that scikit-learn lacks. Scripts copy these modules, so they import only libraries."""
