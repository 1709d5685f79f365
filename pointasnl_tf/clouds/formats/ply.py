"""PLY clouds and meshes. Elements other than the vertices are written back byte for byte."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR, NORMAL
from pointasnl_tf.clouds.formats.columns import (
    declared_types,
    from_columns,
    record_columns,
    row_runs,
    storable_columns,
    to_columns,
    to_records,
)
from pointasnl_tf.clouds.formats.limits import check_count, check_rest, check_width
from pointasnl_tf.clouds.formats.numbers import line_ends, narrowed, parse_numbers, write_rows
from pointasnl_tf.clouds.formats.ply_header import Element, Header, Property
from pointasnl_tf.clouds.formats.polygons import parse_faces, triangulate
from pointasnl_tf.errors import InputError

_STANDARD = ("x", "y", "z", *COLOR, "alpha", *NORMAL)
_CORNER_LISTS = ("vertex_indices", "vertex_index")


@dataclass(frozen=True)
class PlySource:
    header: Header
    blocks: dict[str, np.ndarray]  # The bytes of each element but the vertices.


def read(path: Path, columns: Sequence[str] | None = None) -> list[PointCloud]:
    with path.open("rb") as file:
        header = Header.read(file)
        body = np.fromfile(file, np.uint8)
    vertex = next((element for element in header.elements if element.name == "vertex"), None)
    if vertex is None or not vertex.count:
        return []
    check_width(len(vertex.properties))
    if any(each.count_dtype is not None for each in vertex.properties):
        raise InputError("its vertices have a list property, which is not supported")
    blocks, faces = (_split_text if header.encoding == "ascii" else _split_binary)(header, body)
    check_rest(body[sum(map(len, blocks.values())) :].tobytes(), vertex.count)
    if header.encoding == "ascii":
        named = _text_columns(vertex, blocks.pop("vertex"))
    else:
        named = record_columns(blocks.pop("vertex").view([(each.name, each.dtype) for each in vertex.properties]))
    return [from_columns(named, faces=faces, source=PlySource(header, blocks))]


def write(path: Path, cloud: PointCloud) -> None:
    if isinstance(cloud.source, PlySource):
        header, others = cloud.source.header, cloud.source.blocks
        vertex = next(element for element in header.elements if element.name == "vertex")
        like = {each.name: each.dtype for each in vertex.properties}
    else:
        (header, others), like = _new_layout(cloud), {}
    columns = to_columns(cloud, like, color_bytes=not like)
    columns = {_property_name(name, like): values for name, values in storable_columns(columns).items()}
    types = declared_types(columns, like if header.encoding == "ascii" else {})
    vertex = Element("vertex", len(cloud), [Property(name, dtype) for name, dtype in types.items()])
    header = replace(header, elements=[vertex if each.name == "vertex" else each for each in header.elements])
    with path.open("wb") as file:
        file.write(header.encode())
        for element in header.elements:
            if element is not vertex:
                file.write(others[element.name].data)
            elif header.encoding == "ascii":
                write_rows(file, columns)
            else:
                for rows in row_runs(len(cloud)):
                    part = {name: values[rows] for name, values in columns.items()}
                    file.write(to_records(part, header.byte_order).view(np.uint8).data)


def _property_name(name: str, existing: Collection[str]) -> str:
    """CloudCompare loads any other property only if its name starts with scalar_."""
    return name if name in existing or name in _STANDARD or name.startswith("scalar_") else f"scalar_{name}"


def _new_layout(cloud: PointCloud) -> tuple[Header, dict[str, np.ndarray]]:
    header = Header("binary_little_endian", [], [Element("vertex", len(cloud))])
    if cloud.faces is None:
        return header, {}
    faces = np.empty(len(cloud.faces), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, cloud.faces
    header.elements.append(Element("face", len(faces), [Property(_CORNER_LISTS[0], np.dtype("i4"), np.dtype("u1"))]))
    return header, {"face": faces.view(np.uint8)}


def _corner_list(element: Element) -> str | None:
    names = [each.name for each in element.properties if each.name in _CORNER_LISTS]
    return names[0] if names and element.name == "face" and element.count else None


def _split_text(header: Header, body: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    bounds = np.append(0, line_ends(body.tobytes()))
    blocks, faces = {}, None
    for element in header.elements:
        _check_room(element, len(bounds) - 1)
        block = blocks[element.name] = body[bounds[0] : bounds[element.count]]
        bounds = bounds[element.count :]
        if name := _corner_list(element):
            faces = parse_faces(block.tobytes(), [each.name for each in element.properties].index(name))
    return blocks, faces


def _text_columns(vertex: Element, block: np.ndarray) -> dict[str, np.ndarray]:
    rows = parse_numbers(block.tobytes())
    if rows.shape[1] != len(vertex.properties):
        raise InputError(f"its header names {len(vertex.properties)} values a vertex, but a row has {rows.shape[1]}")
    return {each.name: narrowed(values, each.dtype) for each, values in zip(vertex.properties, rows.T, strict=True)}


def _split_binary(header: Header, body: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    blocks, faces = {}, None
    for element in header.elements:
        size, corners = _scan(element, body, _corner_list(element))
        blocks[element.name], body = body[:size], body[size:]
        if _corner_list(element):
            faces = triangulate(corners)
    return blocks, faces


def _scan(element: Element, body: np.ndarray, wanted: str | None) -> tuple[int, np.ndarray | list[np.ndarray]]:
    """The bytes that an element takes, and the values of its list `wanted`."""
    least = sum((each.dtype if each.count_dtype is None else each.count_dtype).itemsize for each in element.properties)
    if not element.count or not least:
        return 0, []
    _check_room(element, len(body) // least)
    if all(each.count_dtype is None for each in element.properties):
        return least * element.count, []

    size, lists = _scan_row(element, body, 0)
    rows = body[: size * element.count]
    if len(rows) == size * element.count:  # Most meshes have one kind of face, and then the rows are a table.
        rows = rows.reshape(element.count, size)
        if all((rows[:, count] == rows[0, count]).all() for count, _, _ in lists.values()):
            return rows.size, np.ascontiguousarray(rows[:, lists[wanted][1]]).view(lists[wanted][2]) if wanted else []
    end, polygons = 0, []
    for _ in range(element.count):
        end, lists = _scan_row(element, body, end)
        if wanted:
            polygons.append(body[lists[wanted][1]].view(lists[wanted][2]))
    return end, polygons


def _scan_row(element: Element, body: np.ndarray, start: int) -> tuple[int, dict[str, tuple[slice, slice, np.dtype]]]:
    """Where the row at `start` ends, and for each list the bytes of its count, those of its items, and their type."""
    lists = {}
    for each in element.properties:
        if each.count_dtype is None:
            start += each.dtype.itemsize
        elif (items := start + each.count_dtype.itemsize) <= len(body):
            end = items + abs(int(body[start:items].view(each.count_dtype)[0])) * each.dtype.itemsize
            lists[each.name], start = (slice(start, items), slice(items, end), each.dtype), end
        else:
            start = items
    if start > len(body):
        raise InputError(f"it is cut off within its {element.name} list")
    return start, lists


def _check_room(element: Element, room_for: int) -> None:
    if element.name == "vertex":
        check_count(element.count, room_for)
    elif not 0 <= element.count <= room_for:
        raise InputError(f"it is cut off within its {element.name} list")
