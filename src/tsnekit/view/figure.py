"""A map as a matplotlib figure, fit for a paper."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from tsnekit.view.colors import MUTED, PALETTE, Coloring, coloring_of
from tsnekit.view.columns import column_of, one_per_row
from tsnekit.view.points import Points, background_of, label_anchors, points_of

MOST_VECTOR_POINTS = 5_000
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


class MapFigure(Figure):
    """A figure that shows in a notebook although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def plot(
    Y: ArrayLike,
    color: ArrayLike | None = None,
    *,
    title: str | None = None,
    ax: Any = None,
    background: ArrayLike | None = None,
) -> Figure:
    """Draw a map of one, two or three dimensions, and return its figure.

    `color` has a value for each row: groups get a legend and labels, numbers and dates a colour bar, and
    missing values are grey. Rows of `Y` with NaN are not drawn. `background` is an older map to show, muted,
    under the points. `ax` draws into existing axes. Save the result with its `savefig`.
    """
    points = points_of(Y)
    older = None if background is None else background_of(background, points, at_most=200_000)
    values = None if color is None else one_per_row(color, points.n_rows, "color")
    ax = _bare_axes(ax, points.n_axes)
    area = _marker_area(ax, points.marker.max() + 1 + (len(older.rows) if older else 0))
    if older:
        _scatter(ax, older.positions, color=MUTED, s=area)
    if title:
        ax.set_title(title, loc="left", fontsize=12, fontweight="bold", wrap=True, **_plain_text())
    if values is None:
        _draw_markers(ax, points, np.zeros(len(points.rows), dtype=int), PALETTE[:1], area)
    else:
        column = column_of(values.iloc[points.rows])
        coloring = coloring_of(column)
        shade = coloring.shades[column.codes]
        name = "" if values.name is None else _short(str(values.name))
        _draw_markers(ax, points, shade, coloring.colors, area)
        if coloring.ticks:
            _add_color_bar(ax, coloring, name)
        _add_legend(ax, coloring, shade, name)
        if coloring.n_groups:
            _label_groups(ax, points, coloring, shade)
    return ax.figure.figure  # the root, also where the axes lie in a subfigure


def _plain_text() -> dict[str, Any]:
    installed = set(fontManager.get_font_names())
    family = ["sans-serif", *(name for name in WIDER_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "color": INK, "family": family}


def _short(text: str, width: int = 40) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def _bare_axes(ax: Any, n_axes: int) -> Any:
    """Axes without ticks: the coordinates of a t-SNE map mean nothing."""
    if ax is None:
        figure = MapFigure(figsize=(7, 2.6 if n_axes == 1 else 5.6), dpi=200, layout="constrained")
        ax = figure.add_subplot(projection="3d" if n_axes == 3 else None)
    if (ax.name == "3d") != (n_axes == 3):
        raise ValueError(
            f'A {n_axes}-D map needs axes {"with" if n_axes == 3 else "without"} projection="3d".'
        )
    ax.set(xticks=[], yticks=[])
    if n_axes == 3:
        ax.set_zticks([])
        ax.computed_zorder = False  # keeps the background under the points
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            axis.line.set_color(MUTED)
    else:
        ax.spines[:].set_visible(False)
        ax.margins(0.03)
    return ax


def _marker_area(ax: Any, n_markers: int) -> float:
    """In square points, so that the markers together ink about the same share of any axes."""
    width, height = ax.bbox.size * 72 / ax.figure.dpi
    return float(np.clip(width * height * 0.02 / n_markers**0.72, 0.15, 30))


def _scatter(ax: Any, positions: np.ndarray, **style: Any) -> None:
    solid = positions.shape[1] == 3
    style |= {"depthshade": False} if solid else {}
    ax.scatter(*positions.T, linewidths=0, rasterized=len(positions) > MOST_VECTOR_POINTS, **style)
    ax.set_aspect("equal", adjustable="box" if solid else "datalim")


def _draw_markers(ax: Any, points: Points, shade: np.ndarray, colors: list[str], area: float) -> None:
    # In random order, or the last group of a sorted file would cover the others.
    order = np.random.default_rng(0).permutation(len(shade))
    _, first, counts = np.unique(points.marker[order], return_index=True, return_counts=True)
    by_chance = np.argsort(first)
    drawn, counts = order[first[by_chance]], counts[by_chance]
    areas = area * np.minimum(np.sqrt(counts), 16) if counts.max() > 1 else area
    _scatter(ax, points.positions[drawn], c=to_rgba_array(colors)[shade[drawn]], s=areas, alpha=0.85)
    if counts.max() > 1:
        note = f"Larger markers stand for equal rows, up to {counts.max():,}."
        ax.annotate(note, (0, 0), xycoords="axes fraction", va="top", fontsize=7, color="#667085")


def _add_color_bar(ax: Any, coloring: Coloring, name: str) -> None:
    colors = ScalarMappable(Normalize(0, 1), ListedColormap(coloring.colors[:-1]))
    bar = ax.figure.colorbar(colors, ax=ax, shrink=0.55, aspect=22, pad=0.02)
    bar.set_ticks(list(coloring.ticks), labels=list(coloring.ticks.values()), fontsize=8, color=INK)
    bar.set_label(name, fontsize=LABEL_SIZE, **_plain_text())
    bar.outline.set_visible(False)


def _add_legend(ax: Any, coloring: Coloring, shade: np.ndarray, name: str) -> None:
    listed = np.flatnonzero(np.bincount(shade))
    if coloring.ticks:
        listed = listed[listed == len(coloring.colors) - 1]
    if not len(listed):
        return
    per_column = max(4, int(ax.bbox.height * 72 / ax.figure.dpi / 11))
    n_columns = -(-len(listed) // per_column)
    legend = ax.legend(
        [
            Line2D([], [], linestyle="", marker="o", markersize=6, mew=0, color=coloring.colors[i])
            for i in listed
        ],
        [""] * len(listed),  # set below, since matplotlib may skip labels that start with an underscore
        loc="lower left" if coloring.ticks else "center left",
        bbox_to_anchor=(1, 0 if coloring.ticks else 0.5),
        ncols=n_columns,
        fontsize=8 if len(listed) < per_column * 0.8 else 7,
        title=None if coloring.ticks else name,
        alignment="left",
        frameon=False,
        handletextpad=0.1,
        columnspacing=0.6,
    )
    style = _plain_text()
    legend.get_title().set(fontsize=LABEL_SIZE, fontweight="bold", **style)
    for text, one in zip(legend.get_texts(), listed, strict=True):
        text.set(text=_short(coloring.names[one]), **style)
    if isinstance(ax.figure, MapFigure):  # a wide legend widens our figure instead of squeezing the map
        ax.figure.set_figwidth(
            6.2 + legend.get_window_extent().width / ax.figure.dpi + bool(coloring.ticks) / 3
        )


def _label_groups(ax: Any, points: Points, coloring: Coloring, shade: np.ndarray) -> None:
    """Write each group's name on it. A label steps aside for those of larger groups, or is left out."""
    positions, solid = points.positions, points.n_axes == 3
    if solid:
        from mpl_toolkits.mplot3d.proj3d import proj_transform

        positions = np.column_stack(proj_transform(*positions.T, ax.get_proj())[:2])
    ax.autoscale_view()
    ax.apply_aspect()
    style = _plain_text() | {"ha": "center", "va": "center", "fontweight": "bold", "in_layout": False}
    style["fontsize"] = LABEL_SIZE if coloring.n_groups <= 20 else LABEL_SIZE - 2
    taken: list[Bbox] = []
    for one, anchor in label_anchors(positions, shade, coloring.n_groups).items():
        plate = {"boxstyle": "round,pad=0.22", "fc": "#ffffffd0", "ec": coloring.colors[one], "lw": 0.6}
        name = textwrap.fill(_short(coloring.names[one]), 22)
        label = ax.annotate(name, positions[anchor], (0, 0), textcoords="offset points", bbox=plate, **style)
        # A label would hide a small group altogether, so it starts above it.
        group_height = (
            np.ptp(ax.transData.transform(positions[shade == one][:1000])[:, 1]) * 72 / ax.figure.dpi
        )
        step = (name.count("\n") + 1.6) * style["fontsize"]
        for rise in (0, step, -step) if group_height > 1.5 * step else (step, -step, 0):
            label.xyann = (0, rise)
            box = label.get_window_extent().padded(2.5 * ax.figure.dpi / 72)
            if not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            label.remove()
        if solid and label.axes:  # follows its group when the axes are turned
            place = points.positions[anchor]
            label.xy = (0, 0)
            label.xycoords = lambda _, at=place: _on_screen(ax, at)


def _on_screen(ax: Any, place: np.ndarray) -> Bbox:
    from mpl_toolkits.mplot3d.proj3d import proj_transform

    return Bbox.from_bounds(*ax.transData.transform(proj_transform(*place, ax.get_proj())[:2]), 1, 1)
