"""The GPU against the CPU. `test_gpu.py` runs these, in a process for each way of having a GPU."""

import pickle
import sys
from types import SimpleNamespace

import cupy
import numba
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import sparse

import tsnekit
from tsnekit import TSNE, graph, quality
from tsnekit.backends.cuda import affinities, data, descent, repulsion, search
from tsnekit.backends.cuda.backend import GPU_LOOPS
from tsnekit.cli import main
from tsnekit.graph import effort, outliers
from tsnekit.graph.distinct import row_hashes
from tsnekit.graph.metric import EUCLIDEAN, Metric
from tsnekit.graph.symmetry import symmetrize
from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Field
from tsnekit.layout.repulsion import Repulsion
from tsnekit.layout.similarity import Similarity

needs_speed = pytest.mark.skipif(bool(numba.config.ENABLE_CUDASIM), reason="too slow in the simulator")
needs_stand_in = pytest.mark.skipif("no_gpu" not in sys.modules, reason="watches the stand-in")


def groups(rows, columns=6, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(rows, columns)) + 4 * np.eye(columns)[np.arange(rows) % 5]).astype(np.float32)


def on_gpu(array):
    return cupy.asarray(array)


def dense(edges):
    matrix = np.zeros((len(edges.order),) * 2)
    for block in edges.blocks:
        part = block.graph.on_host()
        matrix[block.points] = sparse.csr_array(
            (part.values, part.indices, part.indptr), (len(part), len(matrix))
        ).toarray()
    return matrix


def both_edges(X, perplexity=3, kept_mass=1, k=9):
    ours = affinities.calibrate(search.GpuIndex(on_gpu(X), EUCLIDEAN).knn_graph(k), perplexity)
    neighbors = graph.find_neighbors(X, k)
    theirs = graph.calibrate(graph.Neighbors(neighbors.graph, order=np.arange(len(X))), perplexity)
    return affinities.symmetrize(ours, kept_mass), symmetrize(theirs, kept_mass)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_have_the_same_hashes(dtype):
    X = np.r_[groups(5), [[0, -0.0, 1, 2, 0, -3]]].astype(dtype)
    assert np.array_equal(data.row_hashes(on_gpu(X)), row_hashes(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_exact_neighbours(metric):
    X = groups(70) * np.r_[0, np.ones(69, np.float32)][:, None].astype(np.float32)
    ours, theirs = (
        search.GpuIndex(on_gpu(X), Metric(metric)).knn_graph(3),
        graph.find_neighbors(X, 3, metric=metric),
    )
    indices, distances = (part.get() for part in ours.graph.table())
    assert np.allclose(
        distances * ours.unit, np.sort(theirs.graph.values.reshape(70, 3)) * theirs.unit, atol=1e-6
    )
    assert np.array_equal(np.sort(indices[1:]), np.sort(theirs.graph.indices.reshape(70, 3)[1:]))


def test_tight_groups_far_apart_are_seen_in_full_precision():
    X = groups(40).astype(np.float64) + 1e9 * (np.arange(40) % 2)[:, None]
    indices = search.GpuIndex(on_gpu(X), EUCLIDEAN).knn_graph(3).graph.table()[0].get()
    assert np.array_equal(indices, np.linalg.norm(X[:, None] - X, axis=2).argsort(axis=1)[:, 1:4])
    new = X[:6] + 0.3
    indices = search.GpuIndex(on_gpu(X), EUCLIDEAN).query(on_gpu(new), 3).table()[0].get()
    assert np.array_equal(indices, np.linalg.norm(new[:, None] - X, axis=2).argsort(axis=1)[:, :3])


@pytest.mark.parametrize("probes", [None, 1])
def test_search_in_lists_tells_its_recall(monkeypatch, probes):
    for name, value in {"_EXACT_WORK": 0, "LIST_SIZE": 6, "ENTRIES_PER_BLOCK": 400}.items():
        monkeypatch.setattr(search, name, value)
    if probes:  # too few, so that some lists cannot even fill a heap
        monkeypatch.setattr(effort, "enough_probes", lambda *arguments: probes)
        monkeypatch.setattr(effort, "most_probes", lambda *arguments: probes)
    X = groups(120, 5)
    found = search.GpuIndex(on_gpu(X), EUCLIDEAN).knn_graph(5)
    indices, distances = (part.get() for part in found.graph.table())
    true = np.linalg.norm(X[:, None] - X, axis=2)
    assert np.allclose(distances, np.take_along_axis(true, indices, axis=1), rtol=1e-5) and distances.all()
    recall = np.mean([np.isin(row, best) for row, best in zip(indices, true.argsort()[:, 1:6], strict=True)])
    assert found.recall == pytest.approx(recall) and (recall < 0.95) == bool(probes)


@pytest.mark.parametrize(("perplexity", "kept_mass"), [(3, 1), ([2, 4], 0.8)])
def test_edges(monkeypatch, perplexity, kept_mass):
    monkeypatch.setattr(affinities, "_ENTRIES_PER_BLOCK", 150)
    ours, theirs = both_edges(groups(40), perplexity, kept_mass)
    assert len(ours.blocks) == 3 and np.allclose(dense(ours), dense(theirs), atol=1e-3)
    assert (ours.entropy, ours.weight_scale) == pytest.approx((theirs.entropy, theirs.weight_scale), rel=1e-3)


@pytest.mark.parametrize(
    ("method", "dimensions", "dof", "size"),
    [("exact", 1, 1, 2), ("exact", 2, 0.6, 2), ("exact", 4, 3, 2), ("fft", 2, 1, 1), ("fft", 2, 2, 0.01)],
)
def test_forces(monkeypatch, method, dimensions, dof, size):
    monkeypatch.setattr(repulsion, "_PAIRS_PER_LAUNCH", 2000)
    Y = size * np.random.default_rng(0).standard_normal((40, dimensions), np.float32)
    (ours, theirs), similarity = both_edges(groups(40)), Similarity(dof=dof)
    extent, true_extent = descent.extent(on_gpu(Y)), Extent.of(Y)
    for name, value in vars(true_extent).items():
        assert np.allclose(getattr(extent, name), value, rtol=1e-4, atol=1e-7)
    forces = Field(ours, Repulsion(similarity, method), Y.shape, GPU_LOOPS)(on_gpu(Y), extent)
    true = Field(theirs, Repulsion(similarity, "exact"), Y.shape)(Y, true_extent)
    assert forces.push_scale == pytest.approx(true.push_scale, rel=1e-3)
    for name in ("pull", "stiffness", "push"):
        error = np.linalg.norm(getattr(forces, name).get() - getattr(true, name))
        assert error < (0.02 if method == "fft" else 1e-3) * np.linalg.norm(getattr(true, name))


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "cosine", "dof": 0.7, "exaggeration": 2},
        {"n_components": 3, "global_weight": 0.5, "method": "exact"},
        {"learning_rate": 10, "init": "random"},
    ],
)
def test_first_steps_are_those_of_the_cpu(settings):
    X = np.r_[groups(24), groups(24)[:3]]
    ours, theirs = (
        TSNE(perplexity=4, max_iter=6, early_exaggeration=2, random_state=0, device=device, **settings).fit(X)
        for device in ("cuda", "cpu")
    )
    assert np.allclose(ours.embedding_, theirs.embedding_, atol=0.01 * np.abs(theirs.embedding_).max())
    assert ours.kl_divergence_ == pytest.approx(theirs.kl_divergence_, rel=2e-3)


@pytest.mark.parametrize("most_for_pairs", [5000, 0])
def test_new_points(monkeypatch, most_for_pairs):
    monkeypatch.setattr(repulsion, "_MOST_FOR_PAIRS", most_for_pairs)
    X, new = groups(60), np.r_[groups(6, seed=1), groups(60)[:1]]
    model = TSNE(perplexity=5, random_state=0, max_iter=100).fit(X)
    Y, novelty = model.transform(new), model.novelty(new)
    placed = model.set_params(device="cuda").transform(on_gpu(new)).get()
    assert np.median(np.abs(placed - Y)) < 0.05 and np.array_equal(placed[-1], model.embedding_[0])
    assert np.array_equal(model.transform(new[2:3]), placed[2:3])
    assert np.allclose(model.novelty(new), novelty, rtol=1e-4)


def test_bad_input_on_the_gpu_is_named():
    X = groups(9)
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 7, column 2"):
        TSNE(device="cuda").fit(on_gpu(X))
    with pytest.raises(ValueError, match=r"2-D array.*shape \(9,\)"):
        TSNE(device="cuda").fit(on_gpu(X[:, 0]))


def test_too_little_memory_is_refused(monkeypatch):
    X = groups(20_000)
    monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (2**20, 2**35))
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: SimpleNamespace(free_bytes=lambda: 0))
    monkeypatch.setattr("tsnekit.backends.cuda.backend.row_hashes", lambda X: np.arange(len(X)))
    with pytest.raises(MemoryError, match=r"On the GPU, a map of 20,000 rows needs about 0\.\d GB"):
        TSNE(device="cuda").fit(X)


@needs_stand_in
def test_a_missing_driver_is_named(monkeypatch):
    def fail():
        raise cupy.cuda.runtime.CUDARuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(cupy.cuda, "Device", fail)
    with pytest.raises(RuntimeError, match=r"needs an NVIDIA GPU and its driver.*InsufficientDriver"):
        TSNE(device="cuda").fit(groups(9))


@needs_speed
def test_a_whole_fit_is_as_good_as_the_cpus(monkeypatch):
    monkeypatch.setattr(search, "_EXACT_WORK", 0)
    X = groups(12_000, 8)
    ours, theirs = (TSNE(random_state=0, device=device).fit(X[:10_000]) for device in ("cuda", "cpu"))
    assert effort.recall_goal(10_000) <= ours.neighbor_recall_ < 1
    assert ours.kl_divergence_ == pytest.approx(quality.kl_divergence(X[:10_000], ours.embedding_), rel=0.01)
    assert ours.kl_divergence_ == pytest.approx(theirs.kl_divergence_, rel=0.01)
    recalls = [float(quality.neighbor_recall(X[:10_000], model.embedding_)) for model in (ours, theirs)]
    assert recalls[0] == pytest.approx(recalls[1], rel=0.01)
    placed = ours.transform(X[10_000:])
    assert np.median(np.abs(placed - ours.set_params(device="cpu").transform(X[10_000:]))) < 0.05


@needs_speed
def test_rare_groups_are_found_in_the_fit_and_for_new_rows(monkeypatch, rare_states):
    monkeypatch.setattr(search, "_EXACT_WORK", 0)
    data = rare_states(20_000, sizes=[5, 10] * 4)
    index = search.GpuIndex(on_gpu(data.X), EUCLIDEAN)
    assert data.found(index.knn_graph(30).graph.table()[0].get()) > 0.99
    assert data.found(index.query(on_gpu(data.X), 30, np.arange(20_000)).table()[0].get()) > 0.99
    monkeypatch.setattr(outliers, "merged", lambda own, more: own)
    assert index.knn_graph(30).recall < 0.95


@needs_speed
def test_gpu_arrays_stay_there_and_one_seed_gives_one_map(tmp_path):
    X = groups(6000)
    model = TSNE(random_state=0, max_iter=40, device="cuda")
    Y = model.fit_transform(given := on_gpu(X))
    assert isinstance(Y, cupy.ndarray) and np.array_equal(given.get(), X)
    assert np.array_equal(Y.get(), model.fit_transform(X))
    model.save(tmp_path / "map.tsne")
    for copy in (tsnekit.load(tmp_path / "map.tsne"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.transform(X[:5]), Y.get()[:5])


@needs_speed
@needs_stand_in
def test_neither_the_data_nor_any_steps_map_comes_to_the_host():
    from cupy_stand_in import fetched

    X = groups(6000, 400)
    fetched.clear()
    TSNE(random_state=0, max_iter=30, device="cuda").fit(on_gpu(X))
    assert [shape for shape in fetched if shape[0] == 6000] == [
        (6000,),
        *[(6000, 2)] * 3,
    ]  # hashes, start, anchors, end


@needs_speed
def test_tensors_come_back_as_tensors():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    Y = TSNE(random_state=0, device="cuda").fit_transform(
        torch.tensor(groups(500), device="cuda").requires_grad_()
    )
    assert Y.is_cuda and np.array_equal(
        Y.cpu(), TSNE(random_state=0, device="cuda").fit_transform(groups(500))
    )


@needs_speed
def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("old.npy", groups(300))
    np.save("new.npy", groups(20, seed=1))
    for command in ("embed old.npy -o map.npy --model map.tsne", "place map.tsne new.npy -o placed.npy"):
        result = CliRunner().invoke(main, [*command.split(), "--device", "cuda"])
        assert result.exit_code == 0, result.output
    model = TSNE(random_state=0, device="cuda").fit(groups(300))
    assert np.array_equal(np.load("map.npy"), model.embedding_)
    assert np.array_equal(np.load("placed.npy"), model.transform(groups(20, seed=1)))


@needs_speed
@needs_stand_in
def test_every_kernel_that_ran_compiles_for_a_gpu(monkeypatch):
    """It comes last, when the others have shown with which types each kernel is launched."""
    from no_gpu import launched
    from numba import cuda

    hopper = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: hopper)
    assert len({function for function, _ in launched}) == 16
    for function, types in launched:
        code, _ = cuda.compile_ptx(function, types, cc=hopper.compute_capability)
        # Most GPUs are 30 to 60 times slower in float64, so the hot loops must not slip into it.
        is_hot = function.__name__ in ("_scan", "_attract", "_move", "_sum_pairs", "_spread", "_read")
        if is_hot and "float64" not in str(types):
            assert ".f64" not in code, function.__name__
