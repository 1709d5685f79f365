"""The variable-length records of a LAS file, as their bytes: laspy would rewrite those that it understands."""

import struct
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from pointasnl_tf.errors import InputError

# A record's user id and number.
GEO_KEYS, GEO_DOUBLES, WKT = ((b"LASF_Projection", number) for number in (34735, 34736, 2112))
EXTRA_BYTES, WAVEFORMS = (b"LASF_Spec", 4), (b"LASF_Spec", 65535)
LASZIP = (b"laszip encoded", 22204)

MAX_RECORD_BYTES = 65535
_HEADS = {False: struct.Struct("<H16sHH32s"), True: struct.Struct("<H16sHQ32s")}  # The second is an extended one's.
_DESCRIPTOR_BYTES = 192


class Record(NamedTuple):
    user_id: bytes
    number: int
    data: bytes
    description: bytes = b""
    reserved: int = 0

    @property
    def kind(self) -> tuple[bytes, int]:
        return self.user_id.partition(b"\0")[0], self.number

    def encode(self, is_extended: bool = False) -> bytes:
        return (
            _HEADS[is_extended].pack(self.reserved, self.user_id, self.number, len(self.data), self.description)
            + self.data
        )


def read_records(file: BinaryIO, count: int, end: int, is_extended: bool) -> list[Record]:
    """`count` records from the file's position, which must lie before byte `end`."""
    head, records = _HEADS[is_extended], []
    for _ in range(count):
        fits = file.tell() + head.size <= end
        if fits:
            reserved, user_id, number, length, description = head.unpack(file.read(head.size))
        if not fits or file.tell() + length > end:
            raise InputError(f"it is cut off or damaged within its {'last records' if is_extended else 'header'}")
        records.append(Record(user_id, number, file.read(length), description, reserved))
    return records


def record_data(records: Sequence[Record], kind: tuple[bytes, int]) -> bytes:
    """Of the first record of that kind, and empty if there is none."""
    return next((record.data for record in records if record.kind == kind), b"")


def extra_descriptors(records: Sequence[Record], num_bytes: int) -> list[ExtraBytesStruct]:
    """What a point's extra bytes hold, from all records that say so. Each byte that none describes gets a descriptor.

    The stated ranges are dropped, since they do not hold for changed points and are often false to begin with.
    """
    data = b"".join(record.data for record in records if record.kind == EXTRA_BYTES)
    descriptors, used = [], 0
    for start in range(0, len(data) - _DESCRIPTOR_BYTES + 1, _DESCRIPTOR_BYTES):
        descriptor = ExtraBytesStruct.from_buffer_copy(data, start)
        if used + descriptor.dtype().itemsize > num_bytes:  # Tools that drop a dimension may leave its descriptor.
            break
        descriptors.append(_without_range(descriptor))
        used += descriptor.dtype().itemsize
    return descriptors + [new_descriptor(f"ExtraBytes_{index}", np.dtype("u1")) for index in range(num_bytes - used)]


def new_descriptor(name: str, dtype: np.dtype) -> ExtraBytesStruct:
    return _without_range(ExtraBytesStruct(name.encode(), laspy.extradims.get_id_for_extra_dim_type(dtype)))


def point_format(number: int, descriptors: Sequence[ExtraBytesStruct]) -> laspy.PointFormat:
    result = laspy.PointFormat(number)
    taken = {*result.dimension_names, *result.dtype().names}
    for descriptor in descriptors:
        name = descriptor.name.decode(errors="replace") or "unnamed"
        while name in taken:
            name += "_"
        taken.add(name)
        scaling = {}
        if descriptor.data_type and (descriptor.scale or descriptor.offset):
            count = descriptor.num_elements()
            scaling = {"scales": descriptor.scale or [1.0] * count, "offsets": descriptor.offset or [0.0] * count}
        result.add_extra_dimension(laspy.ExtraBytesParams(name, descriptor.dtype(), **scaling))
    return result


def _without_range(descriptor: ExtraBytesStruct) -> ExtraBytesStruct:
    if descriptor.data_type:  # Otherwise `options` counts bytes.
        descriptor.options &= ~(descriptor.MIN_BIT_MASK | descriptor.MAX_BIT_MASK)
    return descriptor
