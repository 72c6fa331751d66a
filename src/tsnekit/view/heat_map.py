"""What defines each group, as a heat map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from tsnekit.view.figure import MapFigure
from tsnekit.view.lettering import INK, LABEL_SIZE, plain_text, shortened

_STRONGEST = 3  # standard deviations; beyond it, one rare group would leave all others pale
_INCHES = 0.2  # for each row and column


def heat_map(effects: np.ndarray, groups: Sequence[str], features: Sequence[str], title: str) -> Figure:
    """`effects` has a row for each group and a column for each feature."""
    size = max(6.5, 4.6 + _INCHES * len(features)), max(3.2, 2.2 + _INCHES * len(groups))
    figure = MapFigure(figsize=size, dpi=160, layout="constrained")
    ax, style = figure.add_subplot(), plain_text()
    ax.set_title(shortened(title, 60), loc="left", fontsize=12, fontweight="bold", **style)
    if not len(features):
        ax.set_axis_off()
        ax.text(0.5, 0.5, "No named column describes these groups.", ha="center", **style)
        return figure
    mesh = ax.pcolormesh(
        effects, cmap="RdBu_r", vmin=-_STRONGEST, vmax=_STRONGEST, edgecolors="white", lw=0.5
    )
    names = [shortened(name, 30) for name in features]
    ax.set_xticks(np.arange(len(features)) + 0.5, names, rotation=90, fontsize=8, **style)
    ax.set_yticks(np.arange(len(groups)) + 0.5, [shortened(name, 60) for name in groups], fontsize=8, **style)
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = figure.colorbar(mesh, ax=ax, extend="both", shrink=min(1, 2 / size[1] + 0.2), pad=0.02)
    bar.set_label("Difference from all other rows,\nin standard deviations", fontsize=LABEL_SIZE - 1, **style)
    bar.ax.tick_params(labelsize=8, colors=INK)
    bar.outline.set_visible(False)
    return figure
