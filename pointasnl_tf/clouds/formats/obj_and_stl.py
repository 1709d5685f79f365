"""OBJ and STL meshes, read by trimesh. No other file is opened, so materials and textures are not."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.formats.extras import import_extra
from pointasnl_tf.clouds.formats.limits import check_limit
from pointasnl_tf.clouds.formats.polygons import triangulate
from pointasnl_tf.errors import InputError

_OBJ_STATEMENT = re.compile(r"^[ \t]*(v|vn|f)[ \t]+([^#\n]*)", re.MULTILINE)


def read_obj(path: Path, columns: Sequence[str] | None = None) -> list[PointCloud]:
    """The vertices in the file's order, with their colours, and with their normals if there are no faces."""
    statements = _OBJ_STATEMENT.findall(path.read_text("utf-8-sig", errors="replace").replace("\\\n", " "))
    # Given textures or materials, trimesh would repeat and reorder the vertices.
    lines, num_vertices = [], 0
    for keyword, values in statements:
        num_vertices += keyword == "v"
        if keyword == "f":
            corners = (int(corner.partition("/")[0]) for corner in values.split())
            values = " ".join(str(corner if corner > 0 else num_vertices + 1 + corner) for corner in corners)
        lines.append(f"{keyword} {values}")
    check_limit(num_vertices)
    if not num_vertices:
        return []
    loaded = import_extra("trimesh.exchange.obj").load_obj(io.StringIO("\n".join(lines)), maintain_order=True)
    (mesh,) = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    found = {"color": mesh.get("vertex_colors"), "normal": mesh.get("vertex_normals")}
    fields = {name: values for name, values in found.items() if values is not None and len(values) == num_vertices}
    return [PointCloud(mesh["vertices"], fields, triangulate(mesh["faces"]) if "faces" in mesh else None)]


def read_stl(path: Path, columns: Sequence[str] | None = None) -> list[PointCloud]:
    """STL repeats a corner for each of its triangles. Here it counts once."""
    with path.open("rb") as file:
        loaded = import_extra("trimesh.exchange.stl").load_stl(file)
    solids = list(loaded["geometry"].values()) if "geometry" in loaded else [loaded]
    if not solids:
        raise InputError("it holds no triangles, or is cut off")
    corners = np.concatenate([solid["vertices"] for solid in solids])
    check_limit(len(corners))
    vertices, faces = np.unique(corners, axis=0, return_inverse=True)
    return [PointCloud(vertices, faces=faces.reshape(-1, 3))]
