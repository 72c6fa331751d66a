"""A map as one HTML file to explore, which works offline."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tsnekit.io.atomic import atomic_write
from tsnekit.runtime import parallel
from tsnekit.view.blocks import Store
from tsnekit.view.coded import CodedColumn, coarse_column, column_of, one_per_row, texts
from tsnekit.view.colors import MUTED, PALETTE, Coloring, coloring_of, scale
from tsnekit.view.drawn import DrawnPoints, background_of, coordinates, label_anchors, points_of
from tsnekit.view.regions import regions_of

MOST_FEATURES = 50
MOST_ROWS = 2_000_000
MOST_BACKGROUND = 100_000
_ROWS_FOR_THREADS = 10_000  # with fewer, threads spend their time waiting for the interpreter
SCRIPTS = ("data.js", "map.js", "labels.js", "picture.js", "panel.js", "main.js")


class Finding(Protocol):
    @property
    def code(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def measurement(self) -> str: ...
    @property
    def advice(self) -> str: ...


@dataclass(frozen=True)
class Page:
    """The result of `page`. It shows in a notebook.

    Attributes
    ----------
    html : str
        The whole page, with its data and scripts.

    Examples
    --------
    >>> import tsnekit
    >>> made = tsnekit.page([[0, 0], [1, 2], [3, 1]])
    >>> "</html>" in made.html
    True
    """

    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file.

        Parameters
        ----------
        path : str or path
            Where to write.

        Examples
        --------
        >>> import tsnekit
        >>> made = tsnekit.page([[0, 0], [1, 2], [3, 1]])
        >>> made.save("map.html")
        """
        with atomic_write(Path(path)) as draft:
            draft.write_bytes(self.html.encode(errors="replace"))

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and script apart from the notebook's.
        source = self.html.replace("&", "&amp;").replace('"', "&quot;")
        return (
            '<iframe title="t-SNE map" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:640px;border:1px solid {MUTED}" srcdoc="{source}"></iframe>'
        )


def page(
    Y: ArrayLike,
    *,
    columns: pd.DataFrame | None = None,
    color: str | ArrayLike | None = None,
    features: pd.DataFrame | None = None,
    title: str = "t-SNE map",
    summary: Mapping[str, Mapping[str, str]] | None = None,
    findings: Sequence[Finding] | None = None,
    skipped: Mapping[str, str] | None = None,
    reliability: ArrayLike | None = None,
    neighbors: ArrayLike | None = None,
    background: ArrayLike | None = None,
    scales: Mapping[str, str] | None = None,
    numbers: Mapping[str, ArrayLike] | None = None,
    regions: ArrayLike | None = None,
) -> Page:
    """Make a page on which to explore a map: one HTML file, which works offline.

    Parameters
    ----------
    Y : array of shape (n_rows, 1 to 3)
        The map. Everything else is matched to it by position.
    columns : DataFrame, optional
        Columns that the page holds exactly.
    color : str or array, optional
        The column or feature to open with, or a value for each row.
    features : DataFrame, optional
        Up to 50 numeric columns, which the page holds coarsely.
    title : str
        The heading.
    summary : mapping, optional
        Heading -> label -> value, to stand beside the map.
    findings : sequence, optional
        The audit's. An empty one says that the checks found nothing.
    skipped : mapping, optional
        Each check that could not run, with the reason.
    reliability : array, optional
        A score from 0 to 1 for each row.
    neighbors : array of int, optional
        The positions of each row's true neighbours, or -1.
    background : array, optional
        An older map to show, muted, under the points.
    scales : mapping, optional
        By column or feature, the scale that its values are on, such as "arcsinh". The legend says it.
    numbers : mapping, optional
        By column of text, the numbers that its rows spell, where the spelling alone leaves a doubt.
    regions : array, optional
        For each row, the name of its region, or None. The names stand on the map in its opening colours.

    Returns
    -------
    Page
        Its `html` is the text, and `save(path)` writes it. It shows in a notebook.

    Examples
    --------
    >>> Y = [[0.0, 1.0], [0.2, 1.1], [5.0, 4.0]]
    >>> "<h1>Blood</h1>" in page(Y, color=["T cell", "T cell", "B cell"], title="Blood").html
    True
    """
    Y = coordinates(Y, "Y")
    points = points_of(Y, at_most=MOST_ROWS)
    store = Store()
    carried = _named_columns(columns, points, "columns")
    if color is not None and not np.isscalar(color):
        values = one_per_row(color, points.n_rows, "color")
        color = "color" if values.name is None else str(values.name)
        carried = [(color, values.iloc[points.rows]), *(pair for pair in carried if pair[0] != color)]

    described = []
    for name, values in carried:
        spelt = np.asarray(numbers[name])[points.rows] if numbers and name in numbers else None
        column = column_of(values, spelt)
        described.append(_describe(name, "column", column, coloring_of(column), points, store))
    if reliability is not None:
        column = _reliability_column(reliability, points)
        coloring = scale(column, column.levels.to_numpy(), limits=(0, 1))
        described.append(_describe("reliability", "check", column, coloring, points, store))
    for name, column in _coarse_features(features, points):
        coloring = scale(column, column.levels.to_numpy())
        described.append(_describe(name, "feature", column, coloring, points, store))

    described = [column | {"scale": (scales or {}).get(column["name"], "")} for column in described]
    names = [column["name"] for column in described]
    if color is not None and str(color) not in names:
        raise ValueError(
            f"color={color!r} is not among the page's columns: {', '.join(names) or 'it has none'}."
        )
    older = None if background is None else background_of(background, points, at_most=MOST_BACKGROUND)
    manifest = {
        "title": str(title),
        "nAxes": points.n_axes,
        "nRows": points.n_rows,
        "nPlaced": int(np.count_nonzero(~np.isnan(Y).any(axis=1))),
        "rows": store.integers(points.rows),
        "marker": store.integers(points.marker),
        "axes": store.axes(points),
        "background": older and {"axes": store.axes(older), "nRows": older.n_rows},
        "neighbors": None if neighbors is None else store.integers(_neighbor_points(neighbors, points) + 1),
        "columns": described,
        "color": None if color is None else names.index(str(color)),
        "regions": regions_of(regions, points),
        "plain": PALETTE[0],
        "muted": MUTED,
    }
    assets = files(__package__) / "assets"
    return Page(
        Template((assets / "page.html").read_text("utf-8")).substitute(
            title=escape(str(title)),
            style=(assets / "page.css").read_text("utf-8"),
            findings=_findings_html(findings, skipped or {}),
            summary="".join(
                _section(heading, _pairs_html(pairs)) for heading, pairs in (summary or {}).items()
            ),
            manifest=json.dumps(manifest, separators=(",", ":")).replace("<", "\\u003c"),
            blocks=store.html(),
            plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
            script="\n".join((assets / name).read_text("utf-8") for name in SCRIPTS),
        )
    )


def _describe(
    name: str, role: str, column: CodedColumn, coloring: Coloring, points: DrawnPoints, store: Store
) -> dict[str, Any]:
    """Store a column. On the page, code 0 is the missing entry."""
    anchors = {}
    if coloring.n_groups:
        anchors = label_anchors(points.positions, coloring.shades[column.codes], coloring.n_groups)
    return {
        "name": name,
        "role": role,
        "codes": store.integers(column.codes + 1),
        "labels": store.texts(["", *texts(column.levels)]),
        "shades": store.integers(np.roll(coloring.shades, 1)),
        "colors": coloring.colors,
        "names": coloring.names,
        "ticks": list(coloring.ticks.items()) or None,
        "nGroups": coloring.n_groups,
        "anchors": list(anchors.values()),
    }


def _named_columns(table: pd.DataFrame | None, points: DrawnPoints, name: str) -> list[tuple[str, pd.Series]]:
    if table is None:
        return []
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(
            {key: table[key] for key in table.columns} if hasattr(table, "columns") else table
        )
    if table.shape[1] and len(table) != points.n_rows:
        raise ValueError(f"Y has {points.n_rows:,} rows, but {name} has {len(table):,}.")
    rows = slice(None) if len(points.rows) == points.n_rows else points.rows
    return [(str(label), values.iloc[rows]) for label, values in table.items()]


def _coarse_features(features: pd.DataFrame | None, points: DrawnPoints) -> list[tuple[str, CodedColumn]]:
    named = _named_columns(features, points, "features")
    if len(named) > MOST_FEATURES:
        raise ValueError(f"A page holds at most {MOST_FEATURES} features, but {len(named):,} were given.")
    for name, values in named:
        if values.dtype.kind not in "biuf":
            raise ValueError(f"The feature {name!r} is not numeric. Pass it in columns instead.")
    n_values = len(named) * len(points.rows)
    steps = 120 if n_values <= 1_000_000 else 32 if n_values <= 10_000_000 else 8

    def coarse(name: str, values: pd.Series) -> tuple[str, CodedColumn]:
        return name, coarse_column(values.to_numpy(np.float64, na_value=np.nan), steps)

    if len(points.rows) < _ROWS_FOR_THREADS:
        return [coarse(*pair) for pair in named]
    return parallel.each(lambda pair: coarse(*pair), named)


def _reliability_column(reliability: ArrayLike, points: DrawnPoints) -> CodedColumn:
    scores = one_per_row(reliability, points.n_rows, "reliability").astype(np.float64).round(2)
    if ((scores < 0) | (scores > 1)).any():
        raise ValueError(f"reliability must lie from 0 to 1, but runs from {scores.min()} to {scores.max()}.")
    return column_of(scores.iloc[points.rows])


def _neighbor_points(neighbors: ArrayLike, points: DrawnPoints) -> np.ndarray:
    """Turn row numbers of the map into places among the page's points."""
    table = np.asarray(neighbors)
    if table.ndim != 2 or len(table) != points.n_rows or not table.size or table.dtype.kind not in "iu":
        raise ValueError(
            f"neighbors must be integers with a row for each of the {points.n_rows:,} rows of Y, "
            f"but is {table.dtype} of shape {table.shape}."
        )
    if table.min() < -1 or table.max() >= points.n_rows:
        raise ValueError(f"neighbors must hold row numbers from 0 to {points.n_rows - 1:,}, or -1 for none.")
    point_of_row = np.full(points.n_rows + 1, -1, dtype=np.int32)
    point_of_row[points.rows] = np.arange(len(points.rows))
    return point_of_row[table[points.rows]]


def _section(heading: str, body: str) -> str:
    return f"<section><h2>{escape(str(heading))}</h2>{body}</section>" if body else ""


def _pairs_html(pairs: Mapping[str, str]) -> str:
    items = "".join(
        f"<dt>{escape(str(key))}</dt><dd>{escape(str(value))}</dd>" for key, value in pairs.items()
    )
    return items and f"<dl>{items}</dl>"


def _findings_html(findings: Sequence[Finding] | None, skipped: Mapping[str, str]) -> str:
    if findings is None:
        return ""
    items = "".join(
        f'<details class="finding"><summary>{escape(finding.message)}</summary>'
        f"<p>{escape(finding.measurement)}</p><p>{escape(finding.advice)}</p>"
        f"<code>{escape(finding.code)}</code></details>"
        for finding in findings
    )
    checks = "The checks that could run" if skipped else "The checks"
    items = items or f'<p class="all-clear">{checks} found nothing to warn of.</p>'
    if skipped:
        reasons = "".join(
            f"<p><code>{escape(code)}</code> {escape(why)}</p>" for code, why in skipped.items()
        )
        items += f'<details class="skipped"><summary>Not checked: {len(skipped)}</summary>{reasons}</details>'
    return _section("Findings", items)
