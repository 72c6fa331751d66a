"""From neighbours to named groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tsnekit.analysis.groups.borders import Borders
from tsnekit.analysis.groups.communities import Patches, renumbered
from tsnekit.analysis.groups.descriptors import Descriptors
from tsnekit.analysis.groups.given import descriptors_given, nearest_of
from tsnekit.analysis.groups.names import names_of, numbered
from tsnekit.analysis.groups.record import Groups
from tsnekit.analysis.groups.traits import Sample, Traits
from tsnekit.pipeline.nearest import Nearest
from tsnekit.runtime import parallel
from tsnekit.runtime.seeds import draw_seed


def find_groups(
    data: Any,
    describe: Any = None,
    *,
    feature_names: Sequence[str] | None = None,
    kind: str | None = None,
    metric: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Groups:
    """Find the groups in data, say which are distinct, and name them.

    They are communities in the graph of nearest neighbours (Traag et al., 2019). No map is used.

    Parameters
    ----------
    data : fitted TSNE, or array, DataFrame or sparse matrix of shape (n_samples, n_features)
        A fitted model's neighbours are used again.
    describe : DataFrame, AnnData, matrix or sequence of texts, optional
        What to make names from, with a row for each row of the data. By default the data's own columns.
    feature_names : sequence of str, optional
        The columns of that matrix, such as a vocabulary.
    kind : {"numbers", "markers", "genes", "words"}, optional
        What its numeric columns are. By default "genes" in AnnData, "words" in a sparse matrix, and otherwise
        "numbers". Give markers after their arcsinh.
    metric : str or callable, optional
        For data that is not a model. By default Euclidean.
    random_state : int, default=0
        One seed gives the same groups for any `n_jobs`.
    n_jobs : int, optional
        Threads. The default uses all cores.

    Returns
    -------
    Groups
        The coarse level. Its `fine` holds the other.

    Examples
    --------
    >>> import pandas as pd, tsnekit
    >>> frame = pd.DataFrame({"weight": [*range(20), *range(100, 130)]})
    >>> tsnekit.find_groups(frame)
    Groups: 2 distinct.
       0  high weight: 30 rows; distinct
       1  low weight: 20 rows; distinct
    """
    with parallel.threads(n_jobs):
        nearest, seed = nearest_of(data, metric), draw_seed(random_state)
        sources = descriptors_given(data, describe, feature_names, kind, len(nearest.distinct.inverse))
        return named(groups_in(nearest, seed), sources, seed)


def groups_in(nearest: Nearest, seed: int) -> Groups:
    """Both levels, without names."""
    nearest = nearest.in_order()
    patches = Patches.of(nearest, seed)
    coarse = patches.coarse(seed)

    def whole() -> Borders:
        borders = Borders.of(nearest, coarse)
        joined = borders.with_islands_whole()
        return borders if joined.max() == coarse.max() else Borders.of(nearest, joined)

    levels = parallel.run([whole, lambda: Borders.of(nearest, patches.fine(coarse, seed))])
    return replace(_by_size(levels[0], nearest), fine=_by_size(levels[1], nearest))


def groups_as_given(nearest: Nearest, labels: np.ndarray) -> Groups:
    """For clusters that another method made, numbered from the largest."""
    return _unnamed(Borders.of(nearest, renumbered(nearest.distinct.take(labels))), nearest)


def named(groups: Groups, sources: Sequence[Descriptors], seed: int) -> Groups:
    finest = (groups.fine or groups).labels
    samples = [s for s in parallel.each(lambda source: Sample.of(source, finest, seed), sources) if s.names]

    def described(level: Groups) -> Groups:
        traits = [Traits.of(sample, level.labels) for sample in samples]
        names = names_of(samples, traits, level.labels, level.is_distinct)
        return replace(level, names=names, traits=[some.leading() for some in traits])

    coarse, *fine = parallel.each(described, [level for level in (groups, groups.fine) if level])
    return replace(coarse, fine=fine[0] if fine else None)


def _unnamed(borders: Borders, nearest: Nearest) -> Groups:
    blends = borders.blends_into()
    is_distinct = np.array([len(blends) > 1 and not others for others in blends])
    names = list(map(numbered, range(len(blends))))
    return Groups(borders.labels[nearest.distinct.inverse], names, is_distinct, blends)


def _by_size(borders: Borders, nearest: Nearest) -> Groups:
    groups = _unnamed(borders, nearest)
    first = np.unique(groups.labels, return_index=True)[1]
    order = np.lexsort((first, -groups.sizes))
    number = np.argsort(order).astype(np.int32)
    blends = [number[groups.blends_into[group]].tolist() for group in order]
    return Groups(number[groups.labels], groups.names, groups.is_distinct[order], blends)
