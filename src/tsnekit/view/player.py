"""A run as an animation, and its KL curve: the data and the code of two parts for a web page."""

import base64
import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from tsnekit.view.coded import column_of
from tsnekit.view.colors import PALETTE, coloring_of


@cache
def assets(part: str) -> dict[str, Any]:
    """The HTML, CSS and JavaScript module of the part "player" or "curve"."""
    names = {"html": f"{part}.html", "css": "player.css", "js": f"{part}.js"}
    return {kind: (files(__package__) / "assets" / name).read_text("utf-8") for kind, name in names.items()}


def film(frames: Mapping[int, np.ndarray], color: pd.Series | None, rows: np.ndarray) -> dict[str, Any]:
    """`frames` holds 2-D maps by step, and `rows` a number for each point. Each frame fills the view."""
    places, sides = [], []
    for Y in frames.values():
        axes = np.array(Y.T, np.float64, order="C")
        axes -= axes.min(axis=1, keepdims=True)
        side = axes.max(axis=1, keepdims=True)
        places.append(np.rint((axes - side / 2) / (side.max() or 1) * 65_000).astype("<i2"))
        sides.append(side.ravel().tolist())
    data: dict[str, Any] = {
        "steps": list(frames),
        "sides": sides,
        "places": _packed(np.array(places)),
        "rows": _packed(rows.astype("<u4")),
    }
    if color is None:
        return data | {
            "shades": _packed(np.zeros(len(rows), np.uint8)),
            "colors": PALETTE[:1],
            "legend": None,
        }
    coloring = coloring_of(column := column_of(color))
    shades = coloring.shades[column.codes]
    legend = {
        "title": str(color.name),
        "names": coloring.names,
        "ticks": list(coloring.ticks.values()),
        "used": np.unique(shades).tolist(),
    }
    return data | {"shades": _packed(shades), "colors": coloring.colors, "legend": legend}


def spokes(point: int, partners: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """Added to a film, marks one point with a line to each partner, and lets a click pick another."""
    return {"picked": point, "partners": partners.tolist(), "weights": (weights / weights.max()).tolist()}


def curve(divergences: Mapping[int, float], early_steps: int) -> dict[str, Any]:
    """`divergences` has the same steps as the film that the curve follows."""
    values = [value if math.isfinite(value) else None for value in divergences.values()]
    return {"steps": list(divergences), "values": values, "earlySteps": early_steps}


def _packed(array: np.ndarray) -> str:
    return base64.b64encode(array.tobytes()).decode()
