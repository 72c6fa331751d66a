import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import tsnekit
from tsnekit import TSNE, datasets, find_groups, near_duplicates, suspect_labels
from tsnekit.analysis.groups import traits
from tsnekit.analysis.groups.find import groups_as_given
from tsnekit.analysis.groups.given import nearest_of
from tsnekit.analysis.groups.held import Held
from tsnekit.pipeline import nearest

KIND = np.repeat(np.arange(3), [150, 100, 50])


def blobs(kind=KIND, columns=10, seed=0):
    X = np.random.default_rng(seed).normal(size=(len(kind), columns))
    X[:, 0] += 15 * kind
    return X


def ring(rng):
    angle = rng.uniform(0, 2 * np.pi, 1000)
    return np.c_[np.cos(angle), np.sin(angle)] + rng.normal(0, 0.002, (1000, 2))


def test_the_digits_are_found_without_tuning():
    digits = datasets.digits()
    groups = find_groups(digits.X)
    assert adjusted_rand_score(digits.labels, groups.labels) >= 0.88
    assert (np.diff(groups.sizes) <= 0).all() and len(groups.fine.names) > len(groups.names)
    assert len(set(zip(groups.fine.labels, groups.labels, strict=True))) == len(groups.fine.names)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(1000, 2)),
        lambda rng: rng.normal(size=(1000, 10)),
        lambda rng: rng.random((1000, 2)),
        ring,
    ],
)
def test_a_continuum_has_no_distinct_group(make):
    for seed in range(5):
        groups = find_groups(make(np.random.default_rng(seed)))
        assert not groups.is_distinct.any()
        assert len(groups.names) == 1 or all(groups.blends_into)


@pytest.mark.parametrize("columns", [2, 5, 30])
def test_each_blob_is_one_distinct_group(columns):
    kind = np.repeat(np.arange(3), [900, 500, 30])
    for seed in range(3):
        groups = find_groups(blobs(kind, columns, seed))
        assert np.array_equal(groups.labels, kind) and groups.is_distinct.all()


def test_rare_states_are_distinct(rare_states):
    states = rare_states(3000, sizes=(5, 5, 10, 10, 30))
    groups = find_groups(states.X)
    for rows in states.groups:
        group = groups.labels[rows[0]]
        assert groups.is_distinct[group] and set(np.flatnonzero(groups.labels == group)) == set(rows)


def test_a_model_gives_its_own_neighbours_and_any_threads_the_same_groups(monkeypatch):
    X = np.random.default_rng(0).normal(size=(400, 3))
    model, searched = TSNE(max_iter=10).fit(X), find_groups(X, n_jobs=1)
    monkeypatch.setattr(nearest, "build_index", None)
    assert np.array_equal(find_groups(model, n_jobs=2).fine.labels, searched.fine.labels)


def test_a_graph_of_distances_and_repeated_rows():
    graph = kneighbors_graph(blobs(), 12, mode="distance")
    assert np.array_equal(find_groups(graph, metric="precomputed").labels, KIND)
    assert np.array_equal(find_groups(np.tile(blobs(), (2, 1))).labels, np.tile(KIND, 2))


@pytest.mark.parametrize("X", [np.ones((9, 2)), np.eye(2), np.eye(3), np.arange(14.0).reshape(7, 2)])
def test_a_handful_of_rows_is_one_cloud(X):
    groups = find_groups(pd.DataFrame(X).add_prefix("x"))
    assert groups.names == ["group 0"] and "one cloud" in repr(groups) and len(groups.profile())


def test_noise_gets_no_names():
    groups = find_groups(pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 3)), columns=list("abc")))
    assert len(groups.names) > 1 and not groups.is_named.any() and set(groups.regions) == {None}


def test_names_of_markers_genes_and_words():
    rng, has = np.random.default_rng(0), np.eye(3)[KIND]
    markers = pd.DataFrame(4 * has + rng.normal(0, 0.4, has.shape), columns=["CD3", "142Nd_CD19", "CD14"])
    assert find_groups(blobs(), markers, kind="markers").names[1].startswith("CD19+ CD3−")
    counts = sparse.csr_array(rng.poisson(np.c_[3 * has, np.ones((300, 200))]))
    genes = ["CD3D", "MS4A1", "LYZ", *(f"G{i}" for i in range(200))]
    assert find_groups(blobs(), counts, feature_names=genes, kind="genes").names == genes[:3]
    assert find_groups(blobs(), counts, feature_names=genes).names == genes[:3]
    texts = [
        f"The {('Font', 'game', 'mail')[kind]} of the library, no. {row}" for row, kind in enumerate(KIND)
    ]
    assert find_groups(blobs(), texts).names == ["font", "game", "mail"]


def test_a_name_admits_words_that_are_not_in_most_texts():
    texts = [
        f"a {'rare' if kind == 0 and row % 3 == 0 else 'usual'} text {row}" for row, kind in enumerate(KIND)
    ]
    assert find_groups(blobs(), texts).names == ["rare, …", "group 1", "group 2"]


def test_names_and_profile_of_a_table_are_true(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "Income (EUR)": 1e9 + rng.normal(np.where(KIND == 1, 900, 100), 20),
            "Age": rng.normal(np.where(KIND == 2, 20, 50), 3),
            "home": np.where(KIND == 0, "rent", "owner"),
        }
    )
    frame.loc[0, "Age"] = np.nan
    groups = find_groups(blobs(), frame)
    assert "rent" in groups.names[0] and "high Income" in groups.names[1] and "young Age" in groups.names[2]
    profile = groups.profile(np.where(KIND == 0, "a", "b")).set_index(["cluster", "feature"])
    own, others = frame[KIND == 1]["Income (EUR)"], frame[KIND != 1]["Income (EUR)"]
    row = profile.loc[1, "Income (EUR)"]
    assert (row["size"], row.make_up, row.share) == (100, "100% b", 1)
    np.testing.assert_allclose(
        [row["mean"] - 1e9, row.others_mean - 1e9], [own.mean() - 1e9, others.mean() - 1e9]
    )
    np.testing.assert_allclose(
        row.effect, (own.mean() - others.mean()) / np.sqrt((own.var(ddof=0) + others.var(ddof=0)) / 2), 1e-5
    )
    np.testing.assert_allclose(profile.loc[(0, "Age"), "mean"], frame.Age[KIND == 0].mean())

    monkeypatch.setattr(traits, "_MOST_VALUES", 1)
    monkeypatch.setattr(traits, "_LEAST_SAMPLE", 30)
    sampled = find_groups(blobs(), frame).profile().set_index(["cluster", "feature"]).others_mean[0, "Age"]
    assert 0 < abs(sampled - frame.Age[KIND != 0].mean()) < 1


def test_namesakes_are_told_apart():
    names = find_groups(blobs(), pd.DataFrame({"home": np.where(KIND > 0, "rent", "owner")})).names
    assert names == ["owner", "rent", "rent (2)"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"describe": ["a b"]}, "describe has 1 rows"),
        ({"describe": np.eye(300)}, "feature_names must name"),
        ({"kind": "cells"}, "none of numbers"),
    ],
)
def test_bad_descriptions(keywords, message):
    with pytest.raises(ValueError, match=message):
        find_groups(blobs(), **keywords)


def test_flipped_labels_lead_the_suspects():
    digits, flipped = datasets.digits(), np.arange(5, 1797, 60)
    labels = pd.Series(digits.labels).astype(int)
    labels[flipped] = (labels[flipped] + 1) % 10
    found = suspect_labels(digits.X, labels.mask(labels.index == 5))
    assert np.isin(flipped, found.row[:40]).sum() >= 27 and 5 not in found.row.values
    assert found.suggested[0] == str(digits.labels[found.row[0]])


@pytest.mark.parametrize("columns", [2, 30])
def test_near_duplicates_and_their_conflicts(columns):
    X, labels = blobs(columns=columns), KIND.copy()
    X[1], X[3], labels[3] = X[0], X[2] + 1e-5, 2
    found = near_duplicates(X, labels)
    assert found[["row", "set", "conflict"]].values.tolist() == [
        [2, 0, True],
        [3, 0, True],
        [0, 1, False],
        [1, 1, False],
    ]
    np.testing.assert_allclose(found.distance, np.repeat([1e-5 * columns**0.5, 0], 2), rtol=0.2)


def test_the_audit_calls_groups_by_their_names():
    data = datasets.unequal_spreads()
    model = TSNE(random_state=0).fit(data.X)
    labels = np.where(data.labels == data.labels[0], "B cells", "blasts")
    said = tsnekit.audit(data.X, model, labels=labels).findings[0].measurement
    assert "the B cells" in said and "the group “blasts”" in said
    said = tsnekit.audit(data.X, model, labels=np.arange(len(labels)) % 2).findings[0].measurement
    assert len(re.findall(r"the group around row \d+", said)) == 2


def test_what_holds_in_all_maps():
    labels = np.repeat(np.arange(4), 60)
    scatter = np.random.default_rng(0).normal(size=(240, 2))
    own, swapped = (
        scatter + np.c_[20.0 * np.array(order)[labels], 0 * labels] for order in ([0, 1, 2, 3], [1, 0, 2, 3])
    )
    swapped[210:, 1] += 15
    swapped[::4] = np.nan
    held = Held.of([own, swapped], labels, list("abcd"), 0)
    assert (held.groups, held.adjacencies, held.chance_adjacencies) == ([0, 1, 2], [(0, 1), (2, 3)], [(1, 2)])
    assert held.sentences()["Groups that split or mixed in some"] == "“d”"


def test_a_cloud_is_not_distinct_from_its_own_fringe():
    X = np.random.default_rng(0).normal(size=(1500, 30))
    lengths = np.linalg.norm(X, axis=1)
    groups = groups_as_given(nearest_of(X, None), (lengths > np.quantile(lengths, 0.98)).astype(int))
    assert groups.blends_into == [[1], [0]]
    assert not groups.is_distinct.any()
