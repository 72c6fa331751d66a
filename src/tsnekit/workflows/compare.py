"""t-SNE beside other methods: one table and one grid of maps."""

import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsnekit.analysis.trials import Trial, methods_named, trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Print it for the table of scores.

    Attributes
    ----------
    trials : list of Trial
        What each method gave. `table` and `maps` hold the same in a handier form.

    Examples
    --------
    >>> import tsnekit
    >>> data = tsnekit.datasets.blobs(100)
    >>> result = tsnekit.compare(data.X, methods=["tsne", "pca"])
    >>> result.maps["PCA"].shape
    (100, 2)
    """

    trials: list[Trial]

    @property
    def maps(self) -> dict[str, np.ndarray]:
        """By method, a position for each row: NaN for the rows outside its sample."""
        return {trial.name: trial.embedding for trial in self.trials if trial.embedding is not None}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each method: its rows, seconds and scores, or why it failed."""
        rows = [
            {"method": trial.name, "rows": trial.n_rows, "seconds": trial.seconds, **trial.scores}
            for trial in self.trials
        ]
        return pd.DataFrame(rows).set_index("method").assign(failure=[t.failure or "" for t in self.trials])

    def figure(self, color: Any = None, *, title: str | None = None) -> "Figure":
        """Draw the maps side by side, with their scores.

        Parameters
        ----------
        color : array, optional
            A value for each row, as for `tsnekit.plot`.
        title : str, optional
            Above the maps.

        Returns
        -------
        matplotlib.figure.Figure
            Save it with its `savefig`.

        Examples
        --------
        >>> import tsnekit
        >>> data = tsnekit.datasets.blobs(100)
        >>> result = tsnekit.compare(data.X, methods=["tsne", "pca"])
        >>> result.figure(data.labels).savefig("methods.png")
        """
        from tsnekit.view.panels import plot_grid

        maps = {trial.name: trial.embedding for trial in self.trials}
        return plot_grid(maps, color, title=title, captions={t.name: _caption(t) for t in self.trials})

    def __repr__(self) -> str:
        table = self.table.drop(columns="failure").rename_axis(None)
        formats = {"rows": "{:,}".format, "seconds": "{:.2f}".format}
        lines = [table.to_string(formatters=formats, float_format="{:.3f}".format, na_rep="-")]
        if len({trial.n_rows for trial in self.trials}) > 1:
            lines.append(
                "Slow methods ran on a sample. Scores and times compare only at equal numbers of rows."
            )
        lines += [f"{t.name} failed: {' '.join(t.failure.split())}" for t in self.trials if t.failure]
        return "\n".join(lines)


def compare(
    X: Any,
    *,
    methods: Sequence[str] | str | None = None,
    metric: Any = "euclidean",
    factors: Any = None,
    max_rows: int | None = None,
    random_state: Any = 0,
    verbose: bool = False,
) -> Comparison:
    """Map the data with t-SNE and other methods, and score each map.

    A method that is too slow for so many rows gets a sample. One that fails is reported, and the rest go on.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (rows, features)
        The data, or all its distances with `metric="precomputed"`.
    methods : str or list of str, optional
        Some of t-SNE, PCA, kernel PCA, MDS, Isomap, LLE, UMAP, PaCMAP and autoencoder. The default is all.
    metric : str or callable, default="euclidean"
        As in `TSNE`.
    factors : array of shape (rows, factors), optional
        Known factors behind the rows. They add the score `factor_r2`.
    max_rows : int, optional
        Give no method more rows than this.
    random_state : int, Generator or None, default=0
        Seeds the samples and the methods.
    verbose : bool, default=False
        Tell of each finished method on standard error.

    Returns
    -------
    Comparison
        With the `table` of scores, the `maps` and a `figure`.

    Examples
    --------
    >>> import tsnekit
    >>> data = tsnekit.datasets.blobs(100)
    >>> result = tsnekit.compare(data.X, methods=["tsne", "pca"])
    >>> result.table.index.tolist()
    ['t-SNE', 'PCA']
    """
    done = []
    for trial in trials(X, methods_named(methods), metric, factors, max_rows, random_state):
        done.append(trial)
        if verbose:
            outcome = "failed" if trial.failure else f"mapped {trial.n_rows:,} rows in {trial.seconds:.2f} s"
            print(f"{trial.name} {outcome}.", file=sys.stderr)
    return Comparison(done)


def _caption(trial: Trial) -> str:
    if trial.failure:
        return textwrap.fill(f"Failed: {trial.failure}", 44, max_lines=5)
    sample = f", sample of {trial.n_rows:,}" if trial.sampled else ""
    recall, far = trial.scores["recall"], trial.scores["far"]
    return f"recall {recall:.2f}, far pairs {far:.2f}, {trial.seconds:.2f} s{sample}"
