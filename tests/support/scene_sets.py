"""Tiny benchmark sets in their official layouts."""

import numpy as np
import trimesh

from support.toy_scenes import toy_scene


def write_s3dis(folder, rooms=("Area_1/office_1", "Area_1/hallway_2", "Area_5/office_1")):
    """Rooms of floor, stairs, chair and board, 100 points or so of which are stairs."""
    for seed, room in enumerate(rooms):
        cloud, annotations = toy_scene(400, seed, side=1.5), folder / room / "Annotations"
        annotations.mkdir(parents=True)
        rows = np.column_stack([cloud.xyz, cloud["red"], cloud["green"], cloud["blue"]])
        for id_, name in {0: "floor_1", 2: "stairs_1", 6: "chair_12", 255: "board_1"}.items():
            np.savetxt(annotations / f"{name}.txt", rows[cloud.labels == id_], "%.3f %.3f %.3f %d %d %d")
    return folder


def write_kitti(folder, sequences=("00", "08", "11")):
    """Two scans a sequence, of road, moving cars, poles and outliers, with instance numbers in the high bits."""
    for seed, name in enumerate(sequences):
        sequence = folder / "dataset" / "sequences" / name
        for frame in range(2):
            cloud = toy_scene(400, 2 * seed + frame, side=8.0)
            files = {f"velodyne/{frame:06}.bin": np.column_stack([cloud.xyz, cloud["red"] / 255]).astype("<f4")}
            if int(name) < 11:
                raw = np.select([cloud.labels == id_ for id_ in (0, 2, 6)], [40, 252, 80], 1)
                files[f"labels/{frame:06}.label"] = (raw + (7 << 16)).astype("<u4")
            for path, values in files.items():
                (sequence / path).parent.mkdir(parents=True, exist_ok=True)
                values.tofile(sequence / path)
    return folder


def write_scannet(folder, lists=True):
    """Three boxes of 386 vertices, 20 cm wide: shower curtain (28) above, and floor (2) or unannotated below."""
    mesh = trimesh.creation.box([0.2] * 3).subdivide().subdivide().subdivide()
    mesh.visual.vertex_colors = np.where(mesh.vertices[:, 2:] > 0, [200, 10, 10, 255], [10, 10, 200, 255])
    labels = np.where(mesh.vertices[:, 2] > 0, 28, 2 * (mesh.vertices[:, 0] > -0.09)).astype(np.uint16)
    for split, name in {"train": "scene0000_00", "val": "scene0011_00", "test": "scene0707_00"}.items():
        scene = folder / ("scans_test" if split == "test" else "scans") / name
        scene.mkdir(parents=True)
        mesh.vertex_attributes.clear()
        mesh.export(scene / f"{name}_vh_clean_2.ply")
        if split != "test":
            mesh.vertex_attributes["label"] = labels
            mesh.export(scene / f"{name}_vh_clean_2.labels.ply")
        if lists:
            (folder / f"scannetv2_{split}.txt").write_text(f"{name}\r\n{name[:-1]}9\r\n")
    return folder
