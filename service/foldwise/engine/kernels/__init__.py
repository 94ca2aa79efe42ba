"""Compiled reimplementations of fitting algorithms, each equal to its library to the last bit."""
