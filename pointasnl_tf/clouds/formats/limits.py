"""Checks of what a file claims, before memory is spent on it."""

from pointasnl_tf.errors import InputError

MAX_POINTS = 250_000_000
MAX_COLUMNS = 4096  # The widest descriptors of the Point Cloud Library have 1,960 values.
MAX_CLOUDS = 100_000

_FREE_VALUES = 4_000_000  # So many take little memory, however well they compress.
_MAX_VALUES_PER_BYTE = 50
_PADDING = b"\0\x1a \t\r\n"


def check_count(claimed: int, room_for: int) -> None:
    """Refuses a header's point count that the file cannot hold."""
    if not 0 <= claimed <= room_for:
        raise InputError(f"it is cut off or damaged: its header claims {claimed:,} points, but it holds {room_for:,}")
    check_limit(claimed)


def check_limit(num_points: int) -> None:
    if num_points > MAX_POINTS:
        raise InputError(f"it claims {num_points:,} points, and the limit is {MAX_POINTS:,} a file; cut it into tiles")


def check_width(num_columns: int) -> None:
    if num_columns > MAX_COLUMNS:
        raise InputError(f"it claims {num_columns:,} values for each point, and the limit is {MAX_COLUMNS:,}")


def check_expansion(num_values: int, num_bytes: int) -> None:
    """Measurements never compress so well. A file that claims they do is damaged, or was never filled."""
    if num_values > max(_FREE_VALUES, _MAX_VALUES_PER_BYTE * num_bytes):
        raise InputError(f"it claims {num_values:,} values, which its {num_bytes:,} bytes cannot hold")


def check_rest(rest: bytes, num_points: int) -> None:
    """Refuses data after the last that the header declares, since it would be lost in silence."""
    if rest.strip(_PADDING):
        raise InputError(f"its header declares {num_points:,} points, but {len(rest):,} bytes of data are left over")
