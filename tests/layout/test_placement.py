import numpy as np
import pytest
from scipy.optimize import minimize

from tsnekit.graph.rows import SparseRows
from tsnekit.layout.placement import fixed_map, place
from tsnekit.layout.similarity import Similarity

CASES = [
    (1, Similarity()),
    (2, Similarity()),
    (2, Similarity(dof=0.6)),
    (2, Similarity("gaussian")),
    (3, Similarity(dof=2)),
    (4, Similarity(dof=3)),
]


def scene(dimensions, points=1500, new=30, k=21):
    """A map of three groups, and new points that each have their neighbours in a patch of it."""
    rng = np.random.default_rng(0)
    Y = (4 * rng.normal(size=(points, dimensions)) + 30 * rng.integers(3, size=(points, 1))).astype(
        np.float32
    )
    near = np.linalg.norm(Y[:new, None] - Y, axis=2).argsort()[:, : 3 * k : 3]
    return Y, near, rng.dirichlet(np.full(k, 2), new)


def own_kl(y, Y, near, p, similarity, exaggeration=1):
    squared = ((Y.astype(float) - y) ** 2).sum(axis=1)
    dof = similarity.dof
    log_w = -(dof + 1) / 2 * np.log1p(squared / dof) if similarity.is_student else -squared
    return p @ np.log(p) - exaggeration * p @ log_w[near] + np.logaddexp.reduce(log_w)


@pytest.mark.parametrize("exaggeration", [1, 4])
@pytest.mark.parametrize(("dimensions", "similarity"), CASES)
def test_each_point_ends_at_a_minimum_of_its_own_kl(dimensions, similarity, exaggeration):
    """An independent descent, by finite differences of the exact cost, finds nothing more."""
    Y, near, p = scene(dimensions)
    placed = place(SparseRows.from_table(near, p), fixed_map(Y, similarity), exaggeration, angle=0)
    gains = []
    for y, *own in zip(placed.astype(float), near, p, strict=True):
        arguments = Y, *own, similarity, exaggeration
        gains.append(own_kl(y, *arguments) - minimize(own_kl, y, arguments, "L-BFGS-B").fun)
    assert np.quantile(gains, 0.9) < 1e-3


@pytest.mark.parametrize(("dimensions", "similarity"), CASES)
def test_the_tree_costs_next_to_nothing_in_kl(dimensions, similarity):
    Y, near, p = scene(dimensions)
    conditional, fixed = SparseRows.from_table(near, p), fixed_map(Y, similarity)
    quick, exact = (
        np.mean([own_kl(y, Y, *own, similarity) for y, *own in zip(placed, near, p, strict=True)])
        for placed in (place(conditional, fixed), place(conditional, fixed, angle=0))
    )
    assert quick == pytest.approx(exact, abs=2e-3)


def test_a_point_torn_between_groups_joins_the_stronger():
    Y, _, _ = scene(2)
    left, right = np.flatnonzero(Y[:, 0] < 5)[:10], np.flatnonzero(Y[:, 0] > 55)[:10]
    conditional = SparseRows.from_table(np.r_[right, left][None], np.repeat([0.03, 0.07], 10)[None])
    assert np.linalg.norm(place(conditional, fixed_map(Y, Similarity()))) < 15


def test_weak_exaggeration_does_not_send_points_away():
    Y, near, p = scene(2)
    placed = place(SparseRows.from_table(near, p), fixed_map(Y, Similarity()), exaggeration=0.2)
    assert np.median(np.linalg.norm(placed - Y[: len(placed)], axis=1)) < 2
