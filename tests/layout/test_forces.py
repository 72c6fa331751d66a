import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from tsnekit.graph import calibrate, find_neighbors
from tsnekit.graph.symmetry import symmetrize
from tsnekit.layout import moves
from tsnekit.layout.divergence import Divergence
from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Field
from tsnekit.layout.loops import CPU_LOOPS
from tsnekit.layout.optimizers import Classic, State, Tether, numbers_of
from tsnekit.layout.repulsion import Repulsion, repel
from tsnekit.layout.schedule import Step
from tsnekit.layout.similarity import Similarity

N = 45
AFFINITIES = calibrate(find_neighbors(np.random.default_rng(0).normal(size=(N, 5)), N - 1), 8)


def objective(Y, similarity):
    """The definition, in float64."""
    squared, dof = cdist(Y, Y, "sqeuclidean"), similarity.dof
    log_w = -(dof + 1) / 2 * np.log1p(squared / dof) if similarity.name == "student" else -squared
    np.fill_diagonal(log_w, -np.inf)
    if similarity.name == "sne":
        P = AFFINITIES.conditional.to_csr().toarray().astype(float) / N
        log_q = log_w - logsumexp(log_w, axis=1, keepdims=True) - np.log(N)
    else:
        P, log_q = AFFINITIES.joint().toarray(), log_w - logsumexp(log_w)
    return (P[P > 0] * (np.log(P[P > 0]) - log_q[P > 0])).sum()


def finite_differences(function, Y):
    steps = 1e-5 * np.eye(Y.size).reshape(-1, *Y.shape)
    return np.reshape([(function(Y + step) - function(Y - step)) / 2e-5 for step in steps], Y.shape)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("similarity", "method", "dimensions", "spread", "tolerance"),
    [
        *(
            (Similarity(dof=dof), "exact", d, 3, 1e-4)
            for dof, d in [(1, 1), (1, 2), (2, 3), (0.4, 2), (4, 5)]
        ),
        *((Similarity(dof=dof), "barnes_hut", d, 3, 1e-4) for dof, d in [(1, 1), (1, 2), (2, 3), (0.4, 2)]),
        *((Similarity(dof=dof), "fft", d, 1, 0.02) for dof, d in [(1, 1), (1, 2), (0.4, 2), (2, 2)]),
        *((Similarity(name), "exact", 2, spread, 1e-3) for name in ["gaussian", "sne"] for spread in [1, 40]),
        (Similarity("sne"), "exact", 3, 1, 1e-3),
    ],
)
def test_forces_are_the_gradient_of_kl(similarity, method, dimensions, spread, tolerance):
    Y = np.random.default_rng(1).normal(0, spread, (N, dimensions)).astype(np.float32)
    edges, repulsion = symmetrize(AFFINITIES), Repulsion(similarity, method, angle=0)
    points = Y[edges.order]
    forces = Field(edges, repulsion, Y.shape)(points, Extent.of(points))
    gradient = (
        (forces.pull_scale * forces.pull - forces.push_scale * forces.push) * similarity.gradient_constant / N
    )
    expected = finite_differences(lambda Y: objective(Y, similarity), Y.astype(float))
    assert relative_error(gradient, expected[edges.order]) < tolerance
    assert Divergence(AFFINITIES, edges.entropy, similarity)(Y) == pytest.approx(
        objective(Y, similarity), rel=1e-4
    )


def anchored_step(step):
    """The map, its state and the forces of a step, as a classic step without momentum shows them."""
    rng, edges = np.random.default_rng(1), symmetrize(AFFINITIES)
    Y = rng.normal(0, 3, (N, 2)).astype(np.float32)
    state, extent, moved = State.at_rest(Y), Extent.of(Y), np.empty_like(Y)
    state.anchors = ((Y - Y.mean(axis=0)) / extent.radius + rng.normal(0, 0.2, Y.shape)).astype(np.float32)
    state.grips = rng.uniform(0.01, 0.03, N).astype(np.float32)
    forces = Field(edges, Repulsion(Similarity(), "exact"), Y.shape)(Y, extent, step.reach)
    tether = Tether(np.zeros_like(Y), fades=False)
    radius = float(numbers_of(state, extent, forces, step, tether, CPU_LOOPS)[moves.ANCHOR_RADIUS])
    Classic(1e-4, tether, CPU_LOOPS).step(state, extent, forces, step, moved)
    return Y.astype(float), state, radius, -state.velocity / (1e-4 * state.gains)


@pytest.mark.parametrize("reach", [1, 4])
def test_anchors_and_a_longer_reach_are_gradients_too(reach):
    start, state, radius, force = anchored_step(Step(1, 0, anchored=True, reach=reach))
    places, P = start.mean(axis=0) + radius * state.anchors, AFFINITIES.joint().toarray()

    def energy(Y):
        squared = cdist(Y, Y, "sqeuclidean")
        farther = (P * (reach * np.log1p(squared / reach) - np.log1p(squared))).sum()
        springs = state.grips @ np.square(Y - places).sum(axis=1) / 2
        return N / 4 * (objective(Y, Similarity()) + farther) + springs

    assert relative_error(force, finite_differences(energy, start)) < 1e-3


@pytest.mark.parametrize("slack", [0, 5])
def test_anchors_neither_squeeze_nor_spread_the_map(slack):
    Y, _, _, force = anchored_step(Step(1, 0, anchored=True, slack=slack))
    plain = N / 4 * finite_differences(lambda Y: objective(Y, Similarity()), Y)
    added, centered = force - plain, Y - Y.mean(axis=0)
    assert abs(np.vdot(added, centered)) < 1e-3 * np.linalg.norm(added) * np.linalg.norm(centered)


def islands(dimensions, span, rows=6000):
    rng = np.random.default_rng(0)
    Y = rng.uniform(-0.4, 0.4, (12, dimensions))[rng.integers(12, size=rows)] + rng.normal(
        0, 0.04, (rows, dimensions)
    )
    return (Y * span).astype(np.float32)


def against_exact(Y, similarity, method, angle=0.5):
    extent, push, exact = Extent.of(Y), np.empty_like(Y), np.empty_like(Y)
    repulsion = Repulsion(similarity, method, angle)
    assert repulsion.method_for(len(Y), extent) == method
    ratio = repel(Y, repulsion, extent, push) / repel(Y, Repulsion(similarity, "exact"), extent, exact)
    return relative_error(push, exact), abs(ratio - 1)


@pytest.mark.parametrize("span", [1e-4, 0.5, 10, 60, 300])
@pytest.mark.parametrize(("dimensions", "dof"), [(1, 1), (2, 1), (2, 2)])
def test_grid_is_close_to_the_exact_sums(span, dimensions, dof):
    force, total = against_exact(islands(dimensions, span), Similarity(dof=dof), "fft")
    assert force < (
        0.005 if span < 1 else 0.06 if span < 100 else 0.12
    )  # the sparsest map is left to the tree by 'auto'
    assert total < 0.003


@pytest.mark.parametrize("span", [1e-4, 10, 300])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_tree_is_close_to_the_exact_sums_and_equal_at_angle_zero(span, dimensions):
    Y, similarity = islands(dimensions, span), Similarity(dof=max(1, dimensions - 1))
    assert max(against_exact(Y, similarity, "barnes_hut", 0.5)) < 0.03
    assert max(against_exact(Y, similarity, "barnes_hut", 0.0)) < 1e-4


@pytest.mark.parametrize("span", [3, 20, 60])
@pytest.mark.parametrize("dof", [0.5, 5, 30, 100])
def test_tree_is_as_close_with_any_tail(dof, span):
    assert max(against_exact(islands(2, span, 2000), Similarity(dof=dof), "barnes_hut")) < 0.03


def test_tree_survives_coincident_and_runaway_points():
    Y = islands(2, 50, 3000)
    Y[:1000], Y[-1] = Y[0], 1e9
    assert max(against_exact(Y, Similarity(), "barnes_hut")) < 0.03


def test_the_grid_has_a_cap():
    Y = islands(2, 50)
    Y[0] = 1e7
    assert Repulsion(Similarity(), "fft").method_for(len(Y), Extent.of(Y)) == "barnes_hut"


@pytest.mark.parametrize("shape", [(2, 1), (7, 2), (8, 3), (1003, 2), (1003, 5)])
def test_extent_matches_numpy(shape):
    Y = np.random.default_rng(0).normal(2, 3, shape).astype(np.float32)
    extent = Extent.of(Y)
    np.testing.assert_allclose(
        [extent.low, extent.sides, extent.mean], [Y.min(0), np.ptp(Y, 0), Y.mean(0)], rtol=1e-4
    )
    assert extent.radius == pytest.approx(np.sqrt(Y.var(0).sum()), rel=1e-4)
    Y[0, 0] = np.nan
    assert not Extent.of(Y).is_finite
