"""LAS files put together and taken apart byte by byte, as the specification lays them out."""

import struct

import numpy as np

POINT_SIZES = (20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67)
_HEADER_SIZES = (227, 227, 227, 235, 375)
_RECORD, _EXTENDED_RECORD = struct.Struct("<H16sHH32s"), struct.Struct("<H16sHQ32s")


def random_points(point_format, count=50, extra_bytes=0, seed=0):
    """(count, size) bytes. In formats 9 and 10, all have one scanner channel."""
    points = np.random.default_rng(seed).integers(0, 256, (count, POINT_SIZES[point_format] + extra_bytes), np.uint8)
    points[:, [2, 3, 6, 7, 10, 11]] = 0  # Coordinates below 65,536 steps.
    if point_format >= 6:
        points[:, 15] &= 0b11001011  # Nor are they withheld.
    else:
        points[:, 15] &= 0b01111111
    return points


def write(path, points, point_format, minor=2, records=(), extended=(), offsets=(0, 0, 0), count=None):
    """A record is (user id, number, data, description)."""
    count = len(points) if count is None else count
    middle = b"".join(_RECORD.pack(0, user, n, len(data), text) + data for user, n, data, text in records)
    start = _HEADER_SIZES[minor] + len(middle)
    header = b"LASF" + struct.pack(
        "<HH16sBB32s32sHH", 7, 16 * (point_format >= 6), b"id", 1, minor, b"s", b"g", 9, 2020
    )
    header += struct.pack("<HIIBHI20x", _HEADER_SIZES[minor], start, len(records), point_format, points.shape[1], count)
    header += struct.pack("<6d48x", 0.01, 0.01, 0.01, *offsets)
    header += struct.pack("<QQIQ120x", 0, start + points.nbytes if extended else 0, len(extended), count)
    end = b"".join(_EXTENDED_RECORD.pack(0, user, n, len(data), text) + data for user, n, data, text in extended)
    path.write_bytes(header[: _HEADER_SIZES[minor]] + middle + points.tobytes() + end)
    return path


def records_of(path):
    """All of a file's records, as `write` takes them."""
    data, found = path.read_bytes(), []
    start, _, count = struct.unpack_from("<HII", data, 94)
    groups = [(start, count, _RECORD)]
    if data[25] >= 4:
        groups.append((*struct.unpack_from("<QI", data, 235), _EXTENDED_RECORD))
    for start, count, layout in groups:
        for _ in range(count):
            _, user, number, length, text = layout.unpack_from(data, start)
            start += layout.size + length
            found.append((user.rstrip(b"\0"), number, data[start - length : start], text.rstrip(b"\0")))
    return found


def geo_keys(keys, padding=0):
    """The records of {key: value}, in which a float goes among the doubles."""
    entries, doubles = [1, 1, 0, len(keys)], []
    for key, value in sorted(keys.items()):
        entries += [key, 34736, 1, len(doubles)] if isinstance(value, float) else [key, 0, 1, value]
        doubles += [value] if isinstance(value, float) else []
    records = [(b"LASF_Projection", 34735, np.array(entries + [0] * padding, "<u2").tobytes(), b"")]
    return records + ([(b"LASF_Projection", 34736, np.array(doubles, "<f8").tobytes(), b"")] if doubles else [])


def extra_bytes(*dimensions):
    """The record of (name, type code) pairs, each with a false range. A code below 0 stands for so many raw bytes."""
    layout = struct.Struct("<2xBB32s4x24xq16xq16x48x32s")
    parts = (layout.pack(max(code, 0), 6 if code > 0 else -code, name, 1, 2, b"note") for name, code in dimensions)
    return (b"LASF_Spec", 4, b"".join(parts), b"")
