"""What bad input raises. Any other exception is a fault of the library."""


class InputError(ValueError):
    """A file, a setting or an argument is wrong. The message names it and the cause."""


class NoPointsError(InputError):
    """A file is sound, and holds no points."""


class NoLabelsError(InputError):
    """A cloud has no labels to learn from or to score against."""
