"""OFF meshes, with the colours and normals of COFF and NOFF."""

import re
from collections.abc import Sequence
from pathlib import Path

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.formats.limits import check_count, check_rest
from pointasnl_tf.clouds.formats.numbers import line_ends, parse_numbers
from pointasnl_tf.clouds.formats.polygons import parse_faces
from pointasnl_tf.errors import InputError

# Many of ModelNet's files lack the line break after the keyword.
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:ST)?(C?)(N?)OFF\s*(\d+)[ \t]+(\d+)[^\n]*")


def read(path: Path, columns: Sequence[str] | None = None) -> list[PointCloud]:
    data = path.read_bytes()
    if b"#" in data:
        data = re.sub(rb"#[^\r\n]*", b"", data)
    header = _HEADER.match(data)
    if header is None:
        raise InputError("it does not start with OFF and the numbers of vertices and faces")
    num_vertices, num_faces = int(header[3]), int(header[4])
    body = data[header.end() :]
    ends = line_ends(body)
    check_count(num_vertices, len(ends))
    if len(ends) < num_vertices + num_faces:
        raise InputError(f"it is cut off: {len(ends) - num_vertices:,} of its {num_faces:,} faces are there")
    if not num_vertices:
        return []
    check_rest(body[ends[num_vertices + num_faces - 1] :], num_vertices)

    split = ends[num_vertices - 1]
    vertices = parse_numbers(body[:split])
    names = [name for name, letter in (("normal", header[2]), ("color", header[1])) if letter]
    fields = {name: vertices[:, 3 * place : 3 * place + 3] for place, name in enumerate(names, start=1)}
    faces = parse_faces(body[split : ends[num_vertices + num_faces - 1]]) if num_faces else None
    return [PointCloud(vertices[:, :3], fields, faces)]
