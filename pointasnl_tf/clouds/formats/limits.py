"""How large a file may be."""

MAX_POINTS = 250_000_000


def check_count(claimed: int, room_for: int) -> None:
    """Refuses a header's point count before any memory is set aside for it."""
    if not 0 <= claimed <= room_for:
        raise ValueError(f"it is cut off or damaged: its header claims {claimed:,} points, but it holds {room_for:,}")
    check_limit(claimed)


def check_limit(num_points: int) -> None:
    if num_points > MAX_POINTS:
        raise ValueError(f"it claims {num_points:,} points, and the limit is {MAX_POINTS:,} a file; cut it into tiles")
