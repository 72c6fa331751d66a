"""Rows that deserve a second look: those whose label may be wrong, and those that nearly repeat another."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tsnekit.analysis.groups.given import nearest_of
from tsnekit.pipeline.labels import NO_LABEL, Labels
from tsnekit.pipeline.nearest import Nearest
from tsnekit.pipeline.votes import votes, winners
from tsnekit.runtime import parallel

if TYPE_CHECKING:
    import pandas as pd

_BY_CHANCE = 0.001  # the share of ordinary rows that may have a neighbour as near as a duplicate is
_NEAR = 0.3  # of the way to a row's last neighbour; in many dimensions, kindred rows come this near


def suspect_labels(
    data: Any, labels: Any, *, metric: Any = None, n_jobs: int | None = None
) -> "pd.DataFrame":
    """Rank the rows whose nearest neighbours in the data have another label.

    Parameters
    ----------
    data : fitted TSNE, or array, DataFrame or sparse matrix of shape (n_samples, n_features)
        A fitted model's neighbours are used again.
    labels : sequence
        A class for each row. None and NaN are no label.
    metric, n_jobs
        As in `find_groups`.

    Returns
    -------
    DataFrame
        The most suspect first: the `row`, from 0, its `label`, and the one that its neighbours `suggested`.
        `agreement` and `support` are the shares of their votes for each.

    Examples
    --------
    >>> import tsnekit
    >>> X, labels = [[x] for x in [*range(20), *range(100, 120)]], ["cat"] * 20 + ["dog"] * 20
    >>> labels[3] = "dog"
    >>> tsnekit.suspect_labels(X, labels)[["row", "suggested"]].values.tolist()
    [[3, 'cat']]
    """
    import pandas as pd

    with parallel.threads(n_jobs):
        nearest = nearest_of(data, metric)
    inverse = nearest.distinct.inverse
    known = Labels.of(labels, len(inverse))
    tally = votes(known.shares(nearest.distinct), nearest.indices, nearest.is_link)
    suggested, support = (part[inverse] for part in winners(tally))
    rows = np.flatnonzero((known.codes != NO_LABEL) & (suggested != NO_LABEL) & (suggested != known.codes))
    agreement, lead = np.zeros((2, len(rows)))
    if len(rows):
        # The neighbours' own neighbours tell a row deep in another class from one near its border.
        wider = votes(tally, nearest.indices[inverse[rows]], nearest.is_link[inverse[rows]])
        agreement, each = tally[inverse[rows], known.codes[rows]], np.arange(len(rows))
        lead = support[rows] + wider[each, suggested[rows]] - 4 * (agreement + wider[each, known.codes[rows]])
    columns = {
        "row": rows,
        "label": known.spelt()[rows],
        "suggested": known.spelt(suggested[rows]),
        "agreement": agreement.round(3),
        "support": support[rows].round(3),
    }
    return pd.DataFrame(columns).iloc[np.argsort(-lead, kind="stable")].reset_index(drop=True)


def near_duplicates(
    data: Any, labels: Any = None, *, metric: Any = None, n_jobs: int | None = None
) -> "pd.DataFrame":
    """List the sets of rows that are equal, or far nearer to each other than to any other row.

    Parameters
    ----------
    data : fitted TSNE, or array, DataFrame or sparse matrix of shape (n_samples, n_features)
        A fitted model's neighbours are used again.
    labels : sequence, optional
        A class for each row. None and NaN are no label.
    metric, n_jobs
        As in `find_groups`.

    Returns
    -------
    DataFrame
        A line for each such `row`, from 0, with the number of its `set` and its `distance` to the nearest
        other row. With labels, also its `label` and whether the set's labels `conflict`; those come first.

    Examples
    --------
    >>> import tsnekit
    >>> X = tsnekit.datasets.blobs(100).X
    >>> X[7] = X[2] + 1e-4
    >>> tsnekit.near_duplicates(X).row.tolist()
    [2, 7]
    """
    import pandas as pd

    with parallel.threads(n_jobs):
        nearest = nearest_of(data, metric)
    inverse, n, reach = nearest.distinct.inverse, len(nearest), nearest.lengths[:, -1]
    limit = _duplicate_ratio(nearest) * np.minimum(reach[:, None], reach[nearest.indices])
    a, place = np.nonzero(nearest.is_link & (nearest.lengths <= limit))
    pairs = sparse.csr_array((np.ones(len(a), bool), (a, nearest.indices[a, place])), (n, n))
    count, sets = connected_components(pairs, directed=False)
    sets = sets[inverse]
    rows = np.flatnonzero(np.bincount(sets)[sets] > 1)
    distance = nearest.lengths[:, 0].astype(np.float64) ** (1 + nearest.is_squared) * nearest.unit
    distance[np.bincount(inverse) > 1] = 0
    found = pd.DataFrame({"row": rows, "set": sets[rows], "distance": distance[inverse[rows]]})
    found = found.sort_values("set", kind="stable")
    if labels is not None:
        known = Labels.of(labels, len(inverse))
        conflicts = np.diff(known.counts(sets, count).indptr) > 1
        found = found.assign(label=known.spelt()[found.row], conflict=conflicts[found.set])
        found = found.sort_values("conflict", ascending=False, kind="stable")
    return found.assign(set=pd.factorize(found.set)[0]).reset_index(drop=True)


def _duplicate_ratio(nearest: Nearest) -> float:
    """In d dimensions, chance puts k * r**d rows within a share r of the way to the kth neighbour."""
    lengths = nearest.lengths[:: len(nearest) // 5000 + 1].astype(np.float64)
    k, middle = lengths.shape[1], lengths.shape[1] // 2
    lengths = lengths[lengths[:, middle] > 0]
    if k < 3 or not len(lengths):
        return 0.0
    inverse_dimension = np.median(np.log(lengths[:, -1] / lengths[:, middle])) / np.log(k / (middle + 1))
    return float(min(_NEAR, (_BY_CHANCE / k) ** inverse_dimension))
