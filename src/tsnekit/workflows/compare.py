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
        """The maps side by side. `color` has a value for each row, as for `tsnekit.plot`."""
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
    """Map X with t-SNE, PCA, kernel PCA, MDS, Isomap, LLE, UMAP, PaCMAP and an autoencoder, or `methods`.

    A method that is too slow for so many rows gets a seeded sample, and `max_rows` limits them all. One that
    fails is reported, and the rest go on. Known `factors`, a row for each row of X, add their R².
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
