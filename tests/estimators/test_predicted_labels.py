from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from tsnekit import TSNE, find_groups, load
from tsnekit.pipeline.labels import Labels
from tsnekit.pipeline.saved import write_fit

rng = np.random.default_rng(0)
KIND = np.arange(240) % 3
X = rng.normal(size=(240, 6)) + 12 * np.eye(6)[KIND]
PETS = np.array(["cat", "dog", "fish"])[KIND]


def quick(data, **settings):
    return TSNE(max_iter=10, random_state=0, **settings).fit(data)


@pytest.mark.parametrize(
    ("settings", "form"),
    [
        ({}, np.asarray),
        ({"pca": 3}, np.asarray),
        ({"metric": "manhattan"}, np.asarray),
        ({"metric": "cosine"}, sparse.csr_array),
        ({"metric": "precomputed"}, lambda rows: cdist(rows, X[:210])),
    ],
)
def test_new_rows_get_their_labels_and_groups_also_from_a_file(settings, form, tmp_path):
    model = quick(form(X[:210]), **settings)
    groups = find_groups(model)
    model.annotate({"pet": PETS[:210]}, groups).save(tmp_path / "map.tsne")
    new = form(np.r_[X[210:], -40 * np.ones((1, 6))])
    found = model.predict_labels(new)
    assert found.pet_predicted.tolist() == [*PETS[210:], "unknown"]
    assert found.pet_confidence[:30].min() > 0.95 and found.pet_confidence[30] == 0
    assert found.cluster[:30].tolist() == groups.labels[:30].tolist()
    pd.testing.assert_frame_equal(load(tmp_path / "map.tsne").predict_labels(new), found)
    assert model.predict_labels(new[[4]]).values.tolist() == found.loc[[4]].values.tolist()


def test_confidence_is_right_as_often_as_it_says():
    rng = np.random.default_rng(1)
    kind = np.arange(4000) % 2
    data = rng.normal(size=(4000, 3)) + [1.5, 0, 0] * kind[:, None]
    found = quick(data[:2000]).annotate({"kind": kind[:2000]}).predict_labels(data[2000:])
    is_right, said = found.kind_predicted == kind[2000:].astype(str), found.kind_confidence
    for rows in ((said > 0.5) & (said < 0.75), said >= 0.75):
        assert rows.sum() > 400 and abs(is_right[rows].mean() - said[rows].mean()) < 0.06


def test_a_kind_between_the_known_ones_is_in_doubt_although_it_is_not_far():
    rng = np.random.default_rng(2)
    kind = np.arange(900) % 6
    data = rng.normal(size=(900, 30)) + 7 * np.eye(30)[kind] * (kind < 5)[:, None]
    is_old = (kind < 5) & (np.arange(900) < 600)
    model = quick(data[is_old]).annotate({"kind": kind[is_old]})
    in_doubt = model.predict_labels(data[~is_old]).kind_confidence < 0.5
    assert model.novelty(data[kind == 5]).max() < 2
    assert in_doubt[kind[~is_old] == 5].mean() > 0.8 and in_doubt[kind[~is_old] < 5].mean() < 0.05


def test_a_few_labelled_rows_serve():
    model = quick(X[:210]).annotate({"pet": np.where(np.arange(210) < 30, PETS[:210], None)})
    assert model.predict_labels(X[210:]).pet_predicted.tolist() == PETS[210:].tolist()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_rounded_copy_of_a_fitted_row_takes_its_place(metric):
    model = quick(X, metric=metric)
    assert np.array_equal(model.transform(X.round(4)), model.embedding_)
    assert not (model.transform(X + 0.05) == model.embedding_).all(axis=1).any()


def test_mistakes(tmp_path):
    model = quick(X)
    with pytest.raises(ValueError, match="keeps no groups or labels"):
        model.predict_labels(X)
    for labels, message in (
        (PETS, "must name each"),
        ({"a": PETS[:5]}, "5 labels for 240"),
        ({"a": [None] * 240}, "No row"),
    ):
        with pytest.raises(ValueError, match=message):
            model.annotate(labels)
    write_fit(replace(model.reference_, groups=Labels(KIND, ["one"])), tmp_path / "bad.tsne")
    with pytest.raises(ValueError, match="do not match their names"):
        load(tmp_path / "bad.tsne")
