"""A map as a matplotlib figure, fit for a paper."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from tsnekit.io.table import counted
from tsnekit.view.coded import column_of, one_per_row
from tsnekit.view.colors import MUTED, PALETTE, Coloring, coloring_of
from tsnekit.view.drawn import DrawnPoints, background_of, points_of
from tsnekit.view.lettering import (
    INK,
    LABEL_SIZE,
    label_groups,
    label_regions,
    plain_text,
    printable,
    shortened,
)
from tsnekit.view.regions import regions_of

MOST_VECTOR_POINTS = 5_000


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
    regions: ArrayLike | None = None,
) -> Figure:
    """Draw a map of one, two or three dimensions.

    Parameters
    ----------
    Y : array of shape (n_rows, 1 to 3)
        The map. Rows with NaN are not drawn.
    color : array, optional
        A value for each row. Groups get a legend and labels, numbers and dates a colour bar, and missing
        values are grey. The name of a Series heads the legend.
    title : str, optional
        The heading.
    ax : matplotlib Axes, optional
        Existing axes to draw into.
    background : array, optional
        An older map to show, muted, under the points.
    regions : array, optional
        For each row, the name of its region, or None. Each name is written once, without a border.

    Returns
    -------
    matplotlib.figure.Figure
        Save it with its `savefig`.

    Examples
    --------
    >>> figure = plot([[0.0, 1.0], [0.2, 1.1], [5.0, 4.0]], color=["T cell", "T cell", "B cell"])
    >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    ['B cell', 'T cell']
    """
    points = points_of(Y)
    older = None if background is None else background_of(background, points, at_most=200_000)
    values = None if color is None else one_per_row(color, points.n_rows, "color")
    ax = bare_axes(ax, points)
    area = marker_area(ax, points.marker.max() + 1 + (len(older.rows) if older else 0))
    if older:
        _scatter(ax, older.positions, color=MUTED, s=area)
        _footnote(ax, f"Light grey: {counted(older.n_rows, 'earlier row')}.", "right")
    if title:
        # matplotlib's own wrapping reads $...$ as mathematics, whatever parse_math says.
        lines = "\n".join(textwrap.fill(line, 60) for line in printable(title).splitlines())
        ax.set_title(lines, loc="left", fontsize=12, fontweight="bold", **plain_text())
    coloring, named = None, regions_of(regions, points)
    if values is None:
        draw_markers(ax, points, np.zeros(len(points.rows), dtype=int), PALETTE[:1], area)
    else:
        column = column_of(values.iloc[points.rows])
        coloring = coloring_of(column)
        shade = coloring.shades[column.codes]
        name = "" if values.name is None else shortened(str(values.name))
        draw_markers(ax, points, shade, coloring.colors, area)
        if coloring.ticks:
            add_color_bar([ax], coloring, name)
        add_legend(ax, coloring, shade, name)
    if named or (coloring and coloring.n_groups):
        if isinstance(ax.figure, MapFigure):  # labels need the final size of the axes
            ConstrainedLayoutEngine().execute(ax.figure)
        taken = label_groups(ax, points.positions, shade, coloring) if coloring and coloring.n_groups else []
        label_regions(ax, points.positions, named, taken)
    return ax.figure.figure  # the root, also where the axes lie in a subfigure


def bare_axes(ax: Any, points: DrawnPoints) -> Any:
    """Axes without ticks: the coordinates of a t-SNE map mean nothing."""
    n_axes = points.n_axes
    if ax is None:
        width, height = np.ptp(points.positions[:, :2], axis=0)
        inches = 5.6 if n_axes == 3 or height >= width else np.clip(0.8 + 6.2 * height / width, 2.6, 5.6)
        figure = MapFigure(figsize=(7, inches), dpi=200, layout="constrained")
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
        ax.margins(0.05)
    return ax


def marker_area(ax: Any, n_markers: int) -> float:
    """In square points, so that the markers together ink about the same share of any axes."""
    width, height = ax.bbox.size * 72 / ax.figure.dpi
    return float(np.clip(width * height * 0.02 / n_markers**0.72, 0.15, 30))


def _scatter(ax: Any, positions: np.ndarray, **style: Any) -> None:
    solid = positions.shape[1] == 3
    style |= {"depthshade": False} if solid else {}
    ax.scatter(*positions.T, linewidths=0, rasterized=len(positions) > MOST_VECTOR_POINTS, **style)
    ax.set_aspect("equal", adjustable="box" if solid else "datalim")


def draw_markers(ax: Any, points: DrawnPoints, shade: np.ndarray, colors: Sequence[str], area: float) -> None:
    # In random order, or the last group of a sorted file would cover the others.
    order = np.random.default_rng(0).permutation(len(shade))
    _, first, counts = np.unique(points.marker[order], return_index=True, return_counts=True)
    by_chance = np.argsort(first)
    drawn, counts = order[first[by_chance]], counts[by_chance]
    areas = area * np.minimum(np.sqrt(counts), 16) if counts.max() > 1 else area
    _scatter(ax, points.positions[drawn], c=to_rgba_array(colors)[shade[drawn]], s=areas, alpha=0.85)
    if counts.max() > 1:
        _footnote(ax, f"Larger markers stand for equal rows, up to {counts.max():,}.", "left")


def _footnote(ax: Any, text: str, side: str) -> None:
    corner = (int(side == "right"), 0)
    ax.annotate(text, corner, xycoords="axes fraction", ha=side, va="top", fontsize=7, color="#667085")


def add_color_bar(axes: list[Any], coloring: Coloring, name: str) -> None:
    colors = ScalarMappable(Normalize(0, 1), ListedColormap(coloring.colors[:-1]))
    bar = axes[0].figure.colorbar(colors, ax=axes, shrink=0.55, aspect=22, pad=0.02)
    bar.set_ticks(list(coloring.ticks), labels=list(coloring.ticks.values()), fontsize=8, color=INK)
    bar.set_label(name, fontsize=LABEL_SIZE, **plain_text())
    bar.outline.set_visible(False)


def add_legend(ax: Any, coloring: Coloring, shade: np.ndarray, name: str, map_inches: float = 6.2) -> None:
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
    style = plain_text()
    legend.get_title().set(fontsize=LABEL_SIZE, fontweight="bold", **style)
    for text, one in zip(legend.get_texts(), listed, strict=True):
        text.set(text=shortened(coloring.names[one]), **style)
    if isinstance(ax.figure, MapFigure):  # a wide legend widens our figure instead of squeezing the map
        ax.figure.set_figwidth(
            map_inches + legend.get_window_extent().width / ax.figure.dpi + bool(coloring.ticks) / 3
        )
