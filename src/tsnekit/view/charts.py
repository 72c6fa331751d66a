"""Small charts that explain a map, as plotly's plain dictionaries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tsnekit.layout.similarity import Similarity
from tsnekit.view.colors import MISSING, MUTED, PALETTE
from tsnekit.view.lettering import INK

Chart = dict[str, Any]

_LEAST_SHOWN = 1e-12  # a log axis has no place for zero


def neighbor_probabilities(distances: np.ndarray, probabilities: np.ndarray, rows: np.ndarray) -> Chart:
    return _chart(
        [_dots(distances, probabilities, rows)],
        _axis("Distance in the data", rangemode="tozero"),
        _axis("Probability", tickformat=".0%", rangemode="tozero"),
    )


def kernel_curves(
    kernels: Mapping[str, Similarity], used: str, distances: np.ndarray, rows: np.ndarray
) -> Chart:
    """Each kernel as a curve, and the pairs at these distances as dots on the one that is `used`."""
    reach = float(np.clip(np.quantile(distances, 0.8), 4, 10))
    along = np.linspace(0, reach, 120)
    curves = [
        _line(along, np.exp(-kernel.minus_log(along**2)), name, color)
        for (name, kernel), color in zip(kernels.items(), PALETTE, strict=False)
    ]
    color = PALETTE[list(kernels).index(used)]
    dots = _dots(distances, np.exp(-kernels[used].minus_log(distances**2)), rows, color)
    return _chart([*curves, dots], _axis("Distance in the map", range=[0, reach]), _axis("Similarity"))


def p_against_q(p: np.ndarray, q: np.ndarray, rows: np.ndarray) -> Chart:
    attracts = p > q
    p, q = np.maximum(p, _LEAST_SHOWN), np.maximum(q, _LEAST_SHOWN)
    ends = np.array([min(p.min(), q.min()), max(p.max(), q.max())])
    kinds = (("attracts", attracts, PALETTE[2]), ("repels", ~attracts, PALETTE[5]))
    dots = [_dots(q[some], p[some], rows[some], color, name) for name, some, color in kinds]
    log = {"type": "log", "exponentformat": "power", "dtick": 1 + int(np.ptp(np.log10(ends)) // 6)}
    return _chart(
        [_line(ends, ends, "P = Q", MISSING), *dots],
        _axis("Q, in the map", **log),
        _axis("P, in the data", **log),
    )


def distance_pairs(true: np.ndarray, seen: np.ndarray, where: str, title: str) -> Chart:
    """Both distances are in units of their mean."""
    near = true <= np.median(true)
    dots = [
        _dots(true[some], seen[some], None, color, name, size=4, opacity=0.45)
        for name, some, color in (("near half", near, PALETTE[0]), ("far half", ~near, PALETTE[1]))
    ]
    x, y = (_axis(f"Distance {place}", rangemode="tozero") for place in (where, "in the map"))
    return _chart(dots, x, y, height=380, title=title)


def lines(table: pd.DataFrame, x: str, y: str, *, log_x: bool = False, log_y: bool = False) -> Chart:
    """A line for each column, against the index."""
    traces = [
        _line(values.index, values, str(name), color) | {"mode": "lines+markers", "hoverinfo": "y+name"}
        for (name, values), color in zip(table.items(), PALETTE, strict=False)
    ]
    x_axis = _axis(x, type="log" if log_x else "linear", tickvals=table.index.tolist(), tickformat=",")
    y_axis = _axis(y, type="log", dtick="D2", minorloglabels="complete") if log_y else _axis(y)
    return _chart(traces, x_axis, y_axis, height=400 if log_y else 240)


def _dots(
    x: Any, y: Any, rows: Any, color: str = PALETTE[0], name: str | None = None, **marker: Any
) -> Chart:
    hover = {"hoverinfo": "skip"}
    if rows is not None:
        hover = {"customdata": rows.tolist(), "hovertemplate": "Row %{customdata}: %{y:.3g}<extra></extra>"}
    marker = {"color": color, "size": 7, "opacity": 0.75} | marker
    return {
        "x": x,
        "y": y,
        "mode": "markers",
        "marker": marker,
        "name": name,
        "showlegend": bool(name),
        **hover,
    }


def _line(x: Any, y: Any, name: str, color: str) -> Chart:
    return {"x": x, "y": y, "mode": "lines", "line": {"color": color}, "name": name, "hoverinfo": "skip"}


def _axis(title: str, **more: Any) -> dict[str, Any]:
    looks = {"gridcolor": MUTED, "zerolinecolor": MISSING, "automargin": True, "fixedrange": True}
    return {
        "title": {"text": title, "standoff": 8, "font": {"size": 14}},
        "ticklabelstandoff": 4,
        **looks,
        **more,
    }


def _chart(traces: list[Chart], x: Any, y: Any, height: int = 250, title: str = "") -> Chart:
    layout = {
        "xaxis": x,
        "yaxis": y,
        "height": height,
        "title": {"text": title, "x": 0, "xref": "paper", "y": 0.98, "font": {"size": 15, "weight": 600}},
        "template": {},
        "font": {"color": INK, "size": 13, "family": "Source Sans, sans-serif"},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 55, "r": 10, "t": 55 if title else 25, "b": 45},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
    }
    return {"data": traces, "layout": layout}
