"""Flags for the papers' ablations. A network reads only its own, so that any other is refused."""

from typing import Any

from pointasnl_tf.experiments.flags import Flags

COMPACT, POINT_ATTENTION, POINTNET2 = "pointasnl_compact", "point_attention", "pointnet2"

_FLAGS: dict[str, tuple[Any, str]] = {
    "shift": (("learned", "average"), "PointASNL: how --AS weighs a sample's neighbours. Default: learned."),
    "sampling": (("farthest", "random"), "PointASNL: how the first samples are picked. Default: farthest."),
    "local_cell": (("point_conv", "point_net", "edge_conv", "none"), "PointASNL. Default: point_conv."),
    "use_nonlocal": (bool, "PointASNL: nonlocal cells in the encoder. Default: true, but for the compact one."),
    "decoder_nonlocal": (bool, "PointASNL's segmenters: nonlocal cells in the decoder, as in the paper."),
    "repulsion": (("release", "paper", "none"), "PointASNL's segmenters: whose formula. Default: release."),
    "feature_waves": (bool, f"{COMPACT}: the head also takes sines of the features. Default: true."),
    "search": (("directional", "knn", "ball"), "point_attention: how neighbours are found. Default: directional."),
    "per_bin": (int, "point_attention: a point has 16 times this many neighbours. Default: 1."),
    "attention_after": (list, "Layers that attention follows, or none. Default: 3,4,5, and none for pointnet2."),
    "radii": (list, "point_attention and pointnet2: the four levels' radii, in the network's units."),
}
NAMES = {"model", "AS", *_FLAGS}


def define(flags: Flags) -> None:
    scenes = f"pointasnl_sem_seg, pointasnl_sem_seg_res, {COMPACT}, {POINT_ATTENTION} or {POINTNET2}"
    parts = f"pointasnl_part_seg, {COMPACT} or {POINT_ATTENTION}"
    flags.define(str, "model", None, f"The network. Scenes: {scenes}. Parts: {parts}. Shapes: pointasnl_cls.")
    flags.define(bool, "AS", True, "PointASNL: adaptive sampling.")
    for name, (kind, help) in _FLAGS.items():
        flags.define(kind, name, None, help)


def arguments(flags: Flags, model: str, repulsion_radius: float | None = None, reach: float = 1.0) -> dict[str, Any]:
    """The keyword arguments of the network that --model calls `model`.

    Args:
        repulsion_radius: For PointASNL's segmenters, in place of their own.
        reach: For the networks that search within balls, the factor on their radii.
    """
    if model in (POINT_ATTENTION, POINTNET2):
        found = flags.given("search", "per_bin") if model == POINT_ATTENTION else {}
        if flags.attention_after is not None:
            found["attention_after"] = _numbers(flags, "attention_after", int)
        radii = [round(0.1 * 2**level * reach, 6) for level in range(4)]
        return found | {"radii": radii if flags.radii is None else _numbers(flags, "radii", float)}
    found = flags.given("local_cell", "use_nonlocal", "sampling")
    found["adaptive_sampling"] = flags.AS and ("average" if flags.shift == "average" else True)
    if model != "pointasnl_cls":
        found |= flags.given("decoder_nonlocal")
        found |= flags.given("feature_waves") if model == COMPACT else {}
        found |= {"repulsion_weight": 0.0} if flags.repulsion == "none" else flags.given("repulsion")
        found |= {"repulsion_radius": repulsion_radius} if repulsion_radius else {}
    return found


def _numbers(flags: Flags, name: str, kind: type) -> list:
    values = getattr(flags, name)
    try:
        numbers = [] if values == ["none"] else list(map(kind, values))
        if all(0 < number < float("inf") for number in numbers):
            return numbers
    except ValueError:
        pass
    raise ValueError(f"--{name} takes positive numbers between commas, not {','.join(values)}.")
