"""The compressed points of a LAZ file. lazrs believes every count, and hangs or aborts on a wrong one."""

import contextlib
import functools
import itertools
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

from pointasnl_tf.clouds.formats.las_records import LASZIP, Record
from pointasnl_tf.clouds.formats.limits import check_count, check_expansion
from pointasnl_tf.errors import InputError

_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # By point format. Each extra byte is one more.
_UNCHUNKED = 1  # The compressor of LASzip before 2.0.
_FIRST_ITEM, _ITEM = 34, struct.Struct("<HHH")  # An item's type, size and version.
_WAVE_PACKET_13 = 9


def decompress(file: BinaryIO, header: laspy.LasHeader, laszip: bytes, size: int) -> np.ndarray:
    """The points' bytes. `laszip` is the data of the record that describes the compression."""
    with _decoding(laszip):
        chunks = _chunk_table(file, header, lazrs.LazVlr(laszip), size)
        counts = [count for count, _ in chunks if count]
        check_count(header.point_count, sum(counts))
        if header.point_count <= sum(counts[:-1]):
            raise InputError(f"its header declares {header.point_count:,} points, but it holds more")
        check_expansion(header.point_count, size)
        data = np.empty(header.point_count * header.point_format.size, np.uint8)
        file.seek(header.offset_to_point_data)
        # The parallel one sets aside memory for a whole chunk, however few points it holds.
        is_parallel = max(counts) < header.point_count
        (lazrs.ParLasZipDecompressor if is_parallel else lazrs.LasZipDecompressor)(file, laszip).decompress_many(data)
    return data


def chunk_starts(file: BinaryIO, header: laspy.LasHeader, laszip: bytes, size: int) -> list[int]:
    """The byte at which each chunk starts. Its first point is not compressed."""
    with _decoding(laszip):
        lengths = [length for _, length in _chunk_table(file, header, lazrs.LazVlr(laszip), size) if length]
    return list(itertools.accumulate(lengths[:-1], initial=header.offset_to_point_data + 8))


@contextlib.contextmanager
def _decoding(laszip: bytes) -> Iterator[None]:
    if not laszip:
        raise InputError("it is damaged: its points are compressed, but no record says how")
    if int.from_bytes(laszip[:2], "little") == _UNCHUNKED:
        raise InputError("it was compressed by LASzip 1, which is not supported; compress it again with a later laszip")
    try:
        yield
    except BaseException as error:
        if isinstance(error, lazrs.LazrsError) or type(error).__name__ == "PanicException":
            raise InputError(f"its compressed points are cut off or damaged ({error})") from error
        raise


def laszip_record(points: laspy.ScaleAwarePointRecord, point_format: laspy.PointFormat) -> Record:
    """The record that says how `compress` will store these points, once they have this format."""
    if point_format.id in (9, 10) and np.ptp(np.asarray(points["scanner_channel"])):
        raise InputError("compressing would change the waveforms of several scanner channels; write .las instead")
    data = bytearray(lazrs.LazVlr.new_for_compression(point_format.id, point_format.num_extra_bytes).record_data())
    for start in range(_FIRST_ITEM, len(data), _ITEM.size):
        kind, size, _ = _ITEM.unpack_from(data, start)
        if kind == _WAVE_PACKET_13:  # lazrs states version 2 of an encoding of which LASzip knows only version 1.
            _ITEM.pack_into(data, start, kind, size, 1)
    return Record(*LASZIP, bytes(data), b"lazrs")


def compress(file: BinaryIO, runs: Iterable[laspy.ScaleAwarePointRecord], record: Record) -> None:
    output = _Output(file)
    try:
        compressor = lazrs.ParLasZipCompressor(output, lazrs.LazVlr(record.data))
        for points in runs:
            compressor.compress_many(points.array.view(np.uint8))
        compressor.done()
    except lazrs.LazrsError as error:
        raise output.error or error from None


class _Output:
    """A file that remembers why a write failed, which lazrs would hide."""

    def __init__(self, file: BinaryIO) -> None:
        self.error: BaseException | None = None
        self.write, self.seek, self.flush = (
            functools.partial(self._call, method) for method in (file.write, file.seek, file.flush)
        )

    def _call(self, method: Callable, *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except BaseException as error:
            self.error = error
            raise


def _chunk_table(file: BinaryIO, header: laspy.LasHeader, vlr: lazrs.LazVlr, size: int) -> list[tuple[int, int]]:
    """The points and the bytes of each chunk."""
    file.seek(header.offset_to_point_data)
    table_start = int.from_bytes(file.read(8), "little", signed=True)
    if table_start == -1:  # A writer that could not seek puts it last.
        file.seek(size - 8)
        table_start = int.from_bytes(file.read(8), "little", signed=True)
    if header.offset_to_point_data < table_start <= size - 8:
        file.seek(table_start + 4)
        if int.from_bytes(file.read(4), "little") <= size // header.point_format.size:
            file.seek(header.offset_to_point_data)
            chunks = lazrs.read_chunk_table(file, vlr)
            if vlr.item_size() == header.point_format.size and sum(length for _, length in chunks) <= size:
                _check_layers(file, header, [length for _, length in chunks])
                return chunks
    raise InputError("it is cut off or damaged: the table of its compressed chunks is missing")


def _check_layers(file: BinaryIO, header: laspy.LasHeader, chunk_lengths: list[int]) -> None:
    """In the newer formats a chunk is one raw point, a count, and the sizes of its layers, which lazrs allocates."""
    point_format, start = header.point_format, header.offset_to_point_data + 8
    for length in filter(None, chunk_lengths if point_format.id in _LAYERS else []):
        file.seek(start + point_format.size + 4)
        sizes = file.read(4 * (_LAYERS[point_format.id] + point_format.num_extra_bytes))
        if np.frombuffer(sizes, "<u4", len(sizes) // 4).sum() > length:
            raise InputError("its compressed points are damaged")
        start += length
