"""Small groups that are apart in the data, among many rows that the search may not all compare."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from tsnekit import TSNE, audit
from tsnekit.graph import find_neighbors, outliers
from tsnekit.graph.scan import in_order


@pytest.mark.parametrize(
    ("columns", "metric", "k"),
    [(30, "euclidean", 90), (30, "manhattan", 10), (300, "euclidean", 45), (1000, "euclidean", 20)],
)
def test_the_search_finds_them(rare_states, columns, metric, k):
    data = rare_states(20_000, columns, shift=80 if metric == "manhattan" else 25)
    neighbors = find_neighbors(data.X, k, metric=metric, random_state=0)
    assert neighbors.spotcheck and neighbors.recall >= 0.95
    assert data.found(in_order(*neighbors.graph.table())[0]) > 0.99


def test_the_search_would_tell_if_it_missed_them(rare_states, monkeypatch, caplog):
    monkeypatch.setattr(outliers, "remotest", lambda remoteness, rows, k: np.arange(k + 1))
    model = TSNE(max_iter=1, random_state=0).fit(rare_states(20_000, 60, sizes=[10] * 40).X)
    assert model.neighbor_recall_ < 0.9
    assert "The search found" in caplog.text


def test_they_stay_together_in_the_map_the_audit_and_for_new_points(rare_states):
    data = rare_states(20_000)
    model = TSNE(random_state=0).fit(data.X)
    assert data.together(model.embedding_) >= 0.95
    assert data.found(audit(data.X, model).neighbors) > 0.99
    for members in data.groups:
        # Each new row is of another common type than the group's own rows may be.
        new = np.c_[data.X[: len(members), :16], data.X[members, 16:]]
        nearest = KDTree(model.embedding_).query(model.transform(new), min(len(members), 9))[1]
        assert np.isin(nearest, members).mean() >= 0.95


@pytest.mark.parametrize("seed", range(5))
def test_merging_keeps_each_of_the_nearest_once(seed):
    rng = np.random.default_rng(seed)
    distances = rng.random((20, 30), np.float32)
    a, b = (rng.permuted(np.tile(np.arange(30), (20, 1)), axis=1)[:, :count] for count in (8, 12))
    rows, found = outliers.merged(*((some, np.take_along_axis(distances, some, 1)) for some in (a, b)))
    for i in range(20):
        both = np.union1d(a[i], b[i])
        assert rows[i].tolist() == both[distances[i, both].argsort()[:8]].tolist()
        assert np.array_equal(found[i], distances[i, rows[i]])
