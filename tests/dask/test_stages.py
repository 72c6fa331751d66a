"""Each stage against its one-machine form. Dask runs these tasks in the test's own process."""

import dask
import dask.array as da
import numpy as np
import pytest

from tsnekit import datasets
from tsnekit.backends.dask.affinities import affinities_of
from tsnekit.backends.dask.principal import fit_projection
from tsnekit.backends.dask.regions import Regions
from tsnekit.graph import calibrate, find_neighbors, outliers
from tsnekit.graph.metric import EUCLIDEAN, Metric
from tsnekit.graph.principal import Projection

X = datasets.blobs(6000, centers=12, n_features=8, distance=5).X


def chunked(X):
    return da.from_array(X, chunks=(700, -1))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_p_is_that_of_the_exact_search(metric):
    ours = affinities_of(chunked(X), 30, Metric(metric), 10.0, seed=0)
    exact = calibrate(find_neighbors(X, 30, metric=metric, exact=True), 10.0)
    assert abs(ours.joint() - exact.joint()).sum() < 0.06
    assert np.array_equal(np.sort(ours.order), np.arange(len(X)))
    assert np.std(ours.log_radii - exact.log_radii) < 0.05

    nearest = find_neighbors(X, 10, metric=metric, exact=True).graph.indices.reshape(-1, 10, 1)
    true_recall = (nearest == ours.conditional.indices.reshape(-1, 1, 30)).any(axis=2).mean()
    assert true_recall > 0.97
    assert ours.recall == pytest.approx(true_recall, abs=0.015)


def test_regions_of_other_scales_agree_on_the_radii():
    wide = np.vstack([X[:3000] * 1e6, X[3000:] + 1e8])
    ours = affinities_of(chunked(wide), 30, EUCLIDEAN, 10.0, seed=0).log_radii
    assert np.median(ours[:3000]) - np.median(ours[3000:]) == pytest.approx(np.log(1e12), abs=0.5)


def test_the_exchange_in_two_stages_loses_no_row():
    many = np.random.default_rng(0).normal(size=(2400, 2))
    with dask.config.set({"array.chunk-size": "1KiB"}):  # 40 regions
        ours = affinities_of(chunked(many), 3, EUCLIDEAN, 1.0, seed=0)
    assert np.array_equal(np.sort(ours.order), np.arange(len(many)))
    assert ours.recall > 0.97


def test_rare_groups_are_found_across_regions_and_a_miss_is_told(rare_states, monkeypatch):
    data = rare_states(12_000, sizes=(5,) * 7 + (10,) * 7)
    P = affinities_of(chunked(data.X), 30, EUCLIDEAN, 10.0, seed=0)
    indices, weights = P.conditional.table()
    assert data.found(np.take_along_axis(indices, (-weights).argsort(axis=1), 1)) > 0.99 and P.recall > 0.95
    monkeypatch.setattr(outliers, "merged", lambda own, more: own)
    assert affinities_of(chunked(data.X), 30, EUCLIDEAN, 10.0, seed=0).recall < 0.95


def test_noise_is_not_sent_to_every_region():
    noise = np.random.default_rng(0).normal(size=(20_000, 40))
    members = Regions.fit(noise[:10_000], EUCLIDEAN, 30, seed=0).members(noise)
    assert len(members) > 20
    assert max(len(own) + len(border) for _, own, border in members) < 7 * len(noise) / 30
    homes = np.concatenate([own for _, own, _ in members])
    assert np.array_equal(np.sort(homes), np.arange(len(noise)))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_pca_matches_that_of_all_rows(offset):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(4000, 200)) / np.arange(1, 201) @ np.linalg.qr(rng.normal(size=(200, 200)))[0]
    ours, exact = fit_projection(chunked(wide + offset), 5, seed=0), Projection.fit(wide + offset, 5, seed=0)
    assert np.abs(np.einsum("ij,ij->j", ours.axes, exact.axes)) == pytest.approx(1, abs=1e-4)
    assert ours.center - offset == pytest.approx(wide.mean(axis=0), abs=1e-6)
