"""Points from the surface of a triangle mesh."""

import numpy as np

from pointasnl_tf.clouds.cloud import PointCloud
from pointasnl_tf.clouds.fields import COLOR, NORMAL
from pointasnl_tf.errors import InputError


def surface_area(mesh: PointCloud) -> float:
    """The summed area of a mesh's faces.

    Args:
        mesh: A cloud with `faces`.
    """
    return float(_normals_and_areas(mesh)[2].sum())


def sample_surface(mesh: PointCloud, num_points: int, seed: int = 0) -> PointCloud:
    """Draws points uniformly by area, in random order.

    Each has its face's normal. Colours and other measurements are interpolated between the face's corners; labels and
    other whole numbers come from the corner that weighs most.

    Args:
        mesh: A cloud with `faces`.
        num_points: How many to draw.
        seed: Decides which.
    """
    faces, normals, areas = _normals_and_areas(mesh)
    if not areas.any():
        raise InputError(f"{mesh.name} has no face with an area to sample")
    random = np.random.default_rng(seed)
    chosen = random.choice(len(areas), num_points, p=areas / areas.sum())
    corners = faces[chosen]
    weights = random.dirichlet(np.ones(3), num_points)
    nearest = corners[np.arange(num_points), weights.argmax(axis=1)]

    blended = {}
    for name, values in mesh.fields.items():
        if name != mesh.label_field and (name in COLOR or values.dtype.kind == "f"):
            blend = np.einsum("nc,nc->n", weights, values[corners])
            blended[name] = (blend if values.dtype.kind == "f" else np.rint(blend)).astype(values.dtype)
    unit_normals = (normals[chosen] / (2 * areas[chosen, None])).astype(np.float32)
    cloud = mesh.select(nearest).with_fields(**blended | dict(zip(NORMAL, unit_normals.T, strict=True)))
    cloud.xyz = np.einsum("nc,ncd->nd", weights, mesh.xyz[corners])
    return cloud


def _normals_and_areas(mesh: PointCloud) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The faces, their normals (twice as long as their area), and their areas."""
    if mesh.faces is None:
        raise InputError(f"{mesh.name} has no faces")
    first, second, third = (mesh.xyz[corner] for corner in mesh.faces.T)
    normals = np.cross(second - first, third - first)
    return mesh.faces, normals, np.nan_to_num(np.linalg.norm(normals, axis=1) / 2, posinf=0)
