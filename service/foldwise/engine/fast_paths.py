"""How a fast path declines its input, which then goes to scikit-learn's own code."""


class FastPathUnavailable(Exception):
    """The input is outside what this fast path covers. It is expected, and is not a failure."""
