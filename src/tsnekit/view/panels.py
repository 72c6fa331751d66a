"""Several maps of the same rows, side by side."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import ArrayLike

from tsnekit.view.coded import column_of, one_per_row
from tsnekit.view.colors import PALETTE, coloring_of
from tsnekit.view.drawn import points_of
from tsnekit.view.figure import MapFigure, add_color_bar, add_legend, bare_axes, draw_markers, marker_area
from tsnekit.view.lettering import plain_text, printable, shortened

_PANEL_INCHES, _PANEL_COLOR = 3.0, "#f7f8fa"


def plot_grid(
    maps: Mapping[str, ArrayLike | None],
    color: ArrayLike | None = None,
    *,
    title: str | None = None,
    captions: Mapping[str, str] | None = None,
    n_columns: int | None = None,
) -> Figure:
    """Draw maps of the same rows side by side, with one set of colours for all.

    Parameters
    ----------
    maps : dict
        Each panel's name and its map. Rows with NaN are left out, and None leaves a panel to its caption.
    color : array, optional
        A value for each row, as for `plot`.
    title : str, optional
        Above the panels.
    captions : dict, optional
        A short text for a panel, by its name.
    n_columns : int, optional
        Panels in a row. By default up to four stand in one row, and more form a square.

    Returns
    -------
    matplotlib.figure.Figure
        It shows in a notebook. Save it with its `savefig`.

    Examples
    --------
    >>> import tsnekit
    >>> data = tsnekit.datasets.blobs(100)
    >>> Y = tsnekit.TSNE().fit_transform(data.X)
    >>> maps = {"t-SNE": Y, "Two columns": data.X[:, :2]}
    >>> tsnekit.plot_grid(maps, data.labels).savefig("maps.png")
    """
    if not maps:
        raise ValueError("There are no maps to draw. An audit has them only with full=True.")
    drawn = {name: points_of(Y) for name, Y in maps.items() if Y is not None}
    n_rows = max((points.n_rows for points in drawn.values()), default=0)
    coloring, shade, label = None, np.zeros(n_rows, int), ""
    if color is not None and drawn:
        if any(points.n_rows != n_rows for points in drawn.values()):
            raise ValueError("To share their colours, all maps must have the same number of rows.")
        values = one_per_row(color, n_rows, "color")
        coloring = coloring_of(column := column_of(values))
        shade, label = (
            coloring.shades[column.codes],
            "" if values.name is None else shortened(str(values.name)),
        )

    across = n_columns or (len(maps) if len(maps) <= 4 else math.ceil(math.sqrt(len(maps))))
    down = math.ceil(len(maps) / across)
    size = _PANEL_INCHES * across + bool(coloring), _PANEL_INCHES * down + 0.3
    figure = MapFigure(figsize=size, dpi=150, layout=ConstrainedLayoutEngine(hspace=0.07, wspace=0.04))
    grid = figure.add_gridspec(down, across + 1, width_ratios=[1] * across + [0.02])
    for place, name in enumerate(maps):
        points = drawn.get(name)
        ax = figure.add_subplot(
            grid[divmod(place, across)], projection="3d" if points and points.n_axes == 3 else None
        )
        ax.set_title(str(name), fontsize=11, fontweight="bold", **plain_text())
        caption = (captions or {}).get(name, "")
        if points is None:
            ax.set_axis_off()
            ax.text(0.5, 0.5, caption, ha="center", va="center", fontsize=8, **plain_text())
            continue
        area = marker_area(bare_axes(ax, points), points.marker.max() + 1)
        draw_markers(ax, points, shade[points.rows], coloring.colors if coloring else PALETTE[:1], area)
        ax.set_facecolor(_PANEL_COLOR)
        ax.set_xlabel(caption, fontsize=8, **plain_text())
    if coloring:
        key = figure.add_subplot(grid[:, -1])
        key.set_axis_off()
        if coloring.ticks:
            add_color_bar(figure.axes[:-1], coloring, label)
        add_legend(key, coloring, shade, label, _PANEL_INCHES * across + 0.2)
    if title:
        figure.suptitle(printable(title), fontsize=12, fontweight="bold", **plain_text())
    return figure
