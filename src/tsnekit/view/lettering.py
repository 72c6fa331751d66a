"""The text in a figure: users' words stay plain text, and the names of groups do not collide."""

import textwrap
from functools import partial
from typing import Any

import numpy as np
from matplotlib.font_manager import fontManager
from matplotlib.transforms import Bbox
from mpl_toolkits.mplot3d.proj3d import proj_transform

from tsnekit.view.colors import Coloring
from tsnekit.view.points import label_anchors

LABEL_SIZE = 9
INK = "#1c2430"
# matplotlib's own font has no Chinese, Japanese, Korean or Indian scripts.
WIDER_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)


def plain_text() -> dict[str, Any]:
    installed = set(fontManager.get_font_names())
    family = ["sans-serif", *(name for name in WIDER_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "color": INK, "family": family}


def shortened(text: str, width: int = 48) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def label_groups(ax: Any, positions: np.ndarray, shade: np.ndarray, coloring: Coloring) -> None:
    """Write each group's name on it. A label steps aside for those of larger groups, or is left out."""
    ax.apply_aspect()
    pixels_per_point = ax.figure.dpi / 72
    size = LABEL_SIZE if coloring.n_groups <= 20 else LABEL_SIZE - 2
    style = plain_text() | {
        "ha": "center",
        "va": "center",
        "size": size,
        "weight": "bold",
        "in_layout": False,
    }
    taken: list[Bbox] = []
    for group, anchor in label_anchors(_pixels(ax, positions), shade, coloring.n_groups).items():
        name = textwrap.fill(shortened(coloring.names[group]), 22)
        plate = {"boxstyle": "round,pad=0.22", "fc": "#ffffffd0", "ec": coloring.colors[group], "lw": 0.6}
        at = positions[anchor.point]
        xy, frame = ((0, 0), partial(_place, ax, at[None])) if ax.name == "3d" else (at, "data")
        label = ax.annotate(name, xy, (0, 0), frame, "offset points", bbox=plate, **style)
        height, radius = (name.count("\n") + 1.6) * size, anchor.radius / pixels_per_point
        beside = radius + height / 2 + 3  # where a label would cover its whole group
        for rise in (0, height, -height) if radius > height else (beside, -beside, 0):
            label.xyann = (0, rise)
            box = label.get_window_extent().padded(2.5 * pixels_per_point)
            inwards = np.maximum(ax.bbox.min - box.min, 0) + np.minimum(ax.bbox.max - box.max, 0)
            label.xyann, box = tuple((0, rise) + inwards / pixels_per_point), box.translated(*inwards)
            if not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            label.remove()


def _pixels(ax: Any, positions: np.ndarray) -> np.ndarray:
    if ax.name == "3d":
        positions = np.column_stack(proj_transform(*positions.T, ax.get_proj())[:2])
    return ax.transData.transform(positions)


def _place(ax: Any, position: np.ndarray, renderer: Any) -> Bbox:
    """Asked at each drawing, so that a label follows its group when 3-D axes are turned."""
    x, y = _pixels(ax, position)[0]
    return Bbox.from_bounds(x, y, 1, 1)
