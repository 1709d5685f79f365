"""What bad input raises. Any other exception, but for an `OSError`, is a fault of the library."""


class InputError(ValueError):
    """A file, a setting or an argument is wrong. The message names it and the cause.

    A setting stands in the message as `name` or `name=value`, which the command line spells as its flag.
    """


class NoPointsError(InputError):
    """A file is sound, and holds no points."""


class NoLabelsError(InputError):
    """A cloud has no labels to learn from or to score against."""
