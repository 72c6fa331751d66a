"""The text in a figure: users' words stay plain text, and the names of groups do not collide."""

import re
import textwrap
from functools import partial
from typing import Any

import numpy as np
from matplotlib.font_manager import fontManager
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox
from mpl_toolkits.mplot3d.proj3d import proj_transform

from tsnekit.view.colors import Coloring
from tsnekit.view.drawn import label_anchors
from tsnekit.view.regions import Region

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
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def plain_text() -> dict[str, Any]:
    installed = set(fontManager.get_font_names())
    family = ["sans-serif", *(name for name in WIDER_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "color": INK, "family": family}


def printable(text: object) -> str:
    """Control characters have no glyph, and most of them make an SVG file malformed."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", str(text).expandtabs(1).replace("\r", ""))


def shortened(text: str, width: int = 48) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def label_groups(ax: Any, positions: np.ndarray, shade: np.ndarray, coloring: Coloring) -> list[Bbox]:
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
    pixels = _pixels(ax, positions)
    crowd = pixels[:: len(pixels) // 5000 + 1]
    for group, anchor in label_anchors(pixels, shade, coloring.n_groups).items():
        name = textwrap.fill(shortened(coloring.names[group]), 22, break_on_hyphens=False)
        plate = {"boxstyle": "round,pad=0.22", "fc": "#ffffffd0", "ec": coloring.colors[group], "lw": 0.6}
        label = _write(ax, name, positions[anchor.point], bbox=plate, **style)
        height, radius = (name.count("\n") + 1.6) * size, anchor.radius / pixels_per_point
        centred = label.get_window_extent().padded(2.5 * pixels_per_point)
        if radius > 1.5 * height:
            offsets = np.array([(0, 0), (0, height), (0, -height)])
        else:  # on top, the label would hide much of its group
            offsets = _around(centred.size / pixels_per_point / 2 + radius)
        boxes = [_within(centred.translated(*offset * pixels_per_point), ax.bbox) for offset in offsets]
        if not (free := [box for box in boxes if not box.count_overlaps(taken)]):
            label.remove()
            continue
        taken.append(
            free[0] if radius > 1.5 * height else min(free, key=lambda box: box.count_contains(crowd))
        )
        label.xyann = tuple((taken[-1].min - centred.min) / pixels_per_point)
    return taken


def label_regions(ax: Any, positions: np.ndarray, regions: list[Region], taken: list[Bbox]) -> None:
    """Write names without a plate, so that none suggests a border. One that finds no room is left out."""
    ax.apply_aspect()
    size, pixels_per_point = LABEL_SIZE - 1 if len(regions) <= 15 else LABEL_SIZE - 3, ax.figure.dpi / 72
    halo = [withStroke(linewidth=2.2, foreground="#ffffffe0")]
    style = plain_text() | {
        "ha": "center",
        "va": "center",
        "size": size,
        "style": "italic",
        "in_layout": False,
    }
    for point, name in regions:
        text = textwrap.fill(
            shortened(name).replace(", …", "…"), 20, break_long_words=False, break_on_hyphens=False
        )
        label = _write(ax, text, positions[point], path_effects=halo, **style)
        centred = label.get_window_extent().padded(pixels_per_point)
        boxes = (_within(centred.translated(0, rise * centred.height), ax.bbox) for rise in (0, 0.6, -0.6))
        if (box := next((box for box in boxes if not box.count_overlaps(taken)), None)) is None:
            label.remove()
            continue
        taken.append(box)
        label.xyann = tuple((box.min - centred.min) / pixels_per_point)


def _write(ax: Any, text: str, at: np.ndarray, **style: Any) -> Any:
    xy, frame = ((0, 0), partial(_place, ax, at[None])) if ax.name == "3d" else (at, "data")
    return ax.annotate(text, xy, (0, 0), frame, "offset points", **style)


def _around(reach: np.ndarray) -> np.ndarray:
    """Places beside a group, the nearer ones first, and last its middle."""
    ways = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
    return np.vstack([ways * reach, ways * (reach + LABEL_SIZE), (0, 0)])


def _within(box: Bbox, frame: Bbox) -> Bbox:
    return box.translated(*np.clip(0, np.subtract(frame.min, box.min), np.subtract(frame.max, box.max)))


def _pixels(ax: Any, positions: np.ndarray) -> np.ndarray:
    if ax.name == "3d":
        positions = np.column_stack(proj_transform(*positions.T, ax.get_proj())[:2])
    return ax.transData.transform(positions)


def _place(ax: Any, position: np.ndarray, renderer: Any) -> Bbox:
    """Asked at each drawing, so that a label follows its group when 3-D axes are turned."""
    x, y = _pixels(ax, position)[0]
    return Bbox.from_bounds(x, y, 1, 1)
