"""Furnished rooms that need no download. Colours are random, so only shape and place tell the classes apart."""

import itertools
from collections.abc import Callable

import numpy as np

from pointasnl_tf import clouds
from pointasnl_tf.clouds.units import METER
from pointasnl_tf.tasks import ClassTable

__all__ = ["CLASSES", "FURNITURE", "furnished_room", "piece_of_furniture"]

CLASSES = ClassTable(["floor", "wall", "table", "chair", "sofa", "bed", "bookcase", "lamp"])
FURNITURE = ClassTable(CLASSES.names[2:], CLASSES.ids[2:])

_POINTS_PER_SQUARE_METER = 900
_NOISE = 0.004
_GAP = 0.1
# A box's corners count in binary along x, y and z. It has no underside, which a scanner would not see.
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_SIDES = np.array([(1, 3, 7, 5), (0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6)])

Box = tuple[float, float, float, float, float, float]  # From and to, along x, y and z. Furniture has its back at y = 0.
Piece = tuple[str, np.ndarray]  # A class, and the (boxes, 8, 3) corners.
Draw = Callable[[float, float], float]


def furnished_room(seed: int) -> clouds.PointCloud:
    """A labelled scan of a room without a ceiling, in metres. `CLASSES` names its labels.

    Args:
        seed: Each gives another room.
    """
    random = np.random.default_rng(seed)
    draw = random.uniform
    size, height = draw([5.0, 4.5], [7.0, 6.0]), draw(2.2, 2.6)
    walls = [(0, size[0], y, y, 0, height) for y in (0, size[1])] + [
        (x, x, 0, size[1], 0, height) for x in (0, size[0])
    ]
    pieces = [("floor", _corners([(0, size[0], 0, size[1], 0, 0)])), ("wall", _corners(walls))]
    taken: list[np.ndarray] = []
    for make in (_bed, _sofa, _dining_set, _bookcase, _lamp, _chair, _bookcase, _lamp, _sofa, _table):
        pieces += _place(make(draw), make in (_bed, _sofa, _bookcase), size, taken, random)
    return _scan(pieces, random)


def piece_of_furniture(seed: int) -> tuple[clouds.PointCloud, int]:
    """A scan of one piece, turned any way about z, and its id in `FURNITURE`. The classes take turns.

    Args:
        seed: Each gives another piece.
    """
    random, number = np.random.default_rng(seed), seed % len(FURNITURE)
    ((name, corners),) = (_table, _chair, _sofa, _bed, _bookcase, _lamp)[number](random.uniform)
    scan = _scan([(name, _turn(corners, random.uniform(0, 2 * np.pi)))], random)
    return clouds.PointCloud(scan.xyz, unit=METER), FURNITURE.ids[number]


def _place(
    group: list[Piece], at_wall: bool, size: np.ndarray, taken: list, random: np.random.Generator
) -> list[Piece]:
    """The group at a free spot, whose outline joins those `taken`, or nothing if no spot is found."""
    for _ in range(100):
        side = int(random.integers(4))
        turned = [(name, _turn(corners, side * np.pi / 2 if at_wall else side + len(taken))) for name, corners in group]
        flat = np.concatenate([corners[..., :2].reshape(-1, 2) for _, corners in turned])
        least, most = _GAP - flat.min(axis=0), size - _GAP - flat.max(axis=0)
        shift = least + random.random(2) * (most - least)
        if at_wall:
            shift[1 - side % 2] = (least if side in (0, 3) else most)[1 - side % 2]
        outline = np.array([flat.min(axis=0), flat.max(axis=0)]) + shift
        if all(((outline[0] > other[1] + _GAP) | (outline[1] < other[0] - _GAP)).any() for other in taken):
            taken.append(outline)
            return [(name, corners + np.append(shift, 0)) for name, corners in turned]
    return []


def _scan(pieces: list[Piece], random: np.random.Generator) -> clouds.PointCloud:
    vertices = np.concatenate([corners.reshape(-1, 3) for _, corners in pieces])
    piece = np.repeat(np.arange(len(pieces)), [corners.size // 3 for _, corners in pieces])
    sides = (8 * np.arange(len(vertices) // 8)[:, None, None] + _SIDES).reshape(-1, 4)
    sides = sides[np.unique(vertices[sides].reshape(len(sides), -1), axis=0, return_index=True)[1]]  # Of flat boxes.
    mesh = clouds.PointCloud(vertices, {"piece": piece}, np.concatenate([sides[:, :3], sides[:, [0, 2, 3]]]))
    count = round(clouds.surface_area(mesh) * _POINTS_PER_SQUARE_METER)
    scan = clouds.sample_surface(mesh, count, int(random.integers(2**31)))
    color = random.uniform(40, 215, (len(pieces), 3))[scan["piece"]] + random.uniform(-20, 20, (count, 1))
    label = np.array([CLASSES.names.index(name) for name, _ in pieces])[scan["piece"]]
    xyz = scan.xyz + random.normal(0, _NOISE, (count, 3))
    return clouds.PointCloud(xyz.round(4), {"color": color.astype(np.uint8), "label": label}, unit=METER)


def _corners(boxes: list[Box]) -> np.ndarray:
    return np.reshape(boxes, (-1, 3, 2))[:, np.arange(3), _CORNERS].astype(np.float64)


def _turn(corners: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return corners @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _on_legs(width: float, depth: float, height: float) -> list[Box]:
    legs = [(x, x + 0.04, y, y + 0.04, 0.0, height - 0.04) for x in (0, width - 0.04) for y in (0, depth - 0.04)]
    return [(0, width, 0, depth, height - 0.04, height), *legs]


def _table(draw: Draw) -> list[Piece]:
    return [("table", _corners(_on_legs(draw(1.0, 1.6), draw(0.7, 0.95), draw(0.7, 0.8))))]


def _chair(draw: Draw) -> list[Piece]:
    side, seat = draw(0.4, 0.5), draw(0.42, 0.48)
    return [("chair", _corners([*_on_legs(side, side, seat), (0, side, 0, 0.04, seat, draw(0.85, 1.0))]))]


def _dining_set(draw: Draw) -> list[Piece]:
    pieces = _table(draw)
    middle = pieces[0][1].max(axis=(0, 1)) * [0.5, 0.5, 0]
    for angle in (0, np.pi):
        chair = _chair(draw)[0][1] + [draw(0.1, 2 * middle[0] - 0.6), draw(-0.65, -0.45), 0]
        pieces.append(("chair", _turn(chair - middle, angle) + middle))
    return pieces


def _sofa(draw: Draw) -> list[Piece]:
    width, depth, seat, arm = draw(1.4, 2.1), draw(0.8, 0.95), draw(0.38, 0.46), draw(0.55, 0.66)
    arms = [(x, x + 0.18, 0.22, depth, 0.0, arm) for x in (0, width - 0.18)]
    body: list[Box] = [(0, width, 0, 0.22, 0, draw(0.8, 0.95)), (0.18, width - 0.18, 0.22, depth, 0, seat)]
    return [("sofa", _corners([*body, *arms]))]


def _bed(draw: Draw) -> list[Piece]:
    width, top = draw(1.0, 1.7), draw(0.48, 0.6)
    frame: list[Box] = [(0, width, 0, 0.05, 0, draw(0.9, 1.15)), (0, width, 0.05, draw(1.95, 2.15), 0.15, top)]
    return [("bed", _corners([*frame, (0.15, width - 0.15, 0.1, 0.5, top, top + 0.12)]))]


def _bookcase(draw: Draw) -> list[Piece]:
    width, depth, height = draw(0.7, 1.3), draw(0.28, 0.4), draw(1.3, 2.0)
    shelves = [(0.0, width, 0.0, depth, z, z) for z in np.linspace(0.1, height, round(height / 0.35) + 1)]
    return [("bookcase", _corners([*shelves, *((x, x, 0, depth, 0, height) for x in (0, width))]))]


def _lamp(draw: Draw) -> list[Piece]:
    top, shade = draw(1.4, 1.8), draw(0.14, 0.22)
    parts = [(0.13, 0.0, 0.06), (0.02, 0.06, top - 0.3), (shade, top - 0.3, top)]
    return [("lamp", _corners([(-half, half, -half, half, low, high) for half, low, high in parts]))]
