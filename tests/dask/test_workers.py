"""On worker processes."""

import dask
import dask.array as da
import numpy as np
import psutil
import pytest

from tsnekit import TSNE, datasets, quality

X = datasets.blobs(12_000, centers=20, n_features=12, distance=6).X


def fit():
    return TSNE(random_state=0).fit(da.from_array(X, chunks=(1000, -1)))


@pytest.fixture(scope="module")
def without_workers():
    with dask.config.set({"array.chunk-size": "512KiB"}):
        return fit()


def test_quality_is_within_two_percent_of_one_machine(without_workers, client):
    ours, theirs = fit(), TSNE(random_state=0).fit(X)
    assert np.array_equal(ours.embedding_, without_workers.embedding_)
    assert ours.kl_divergence_ < 1.02 * theirs.kl_divergence_
    for score in (quality.neighbor_recall, quality.trustworthiness):
        assert score(X, ours.embedding_) > 0.98 * score(X, theirs.embedding_)
    new = X[:3000] + 0.01
    assert np.array_equal(ours.transform(da.from_array(new, chunks=700)).compute(), ours.transform(new))


def test_a_killed_worker_changes_nothing(without_workers, client, kill_one_worker):
    kill_one_worker("search")
    assert np.array_equal(fit().embedding_, without_workers.embedding_)


def test_input_larger_than_the_workers_memory(client):
    rows, width, groups = 24_000, 8000, np.arange(24_000) % 6

    def make(block_id):
        rng = np.random.default_rng(block_id[0])
        block = np.tile(rng.random((600, 40)), width // 40)
        block[np.arange(600), groups[:600]] += 200
        return block

    data = da.map_blocks(make, chunks=((600,) * (rows // 600), (width,)), meta=np.empty((0, 0)))
    workers = client.scheduler_info()["workers"]
    assert data.nbytes > sum(worker["memory_limit"] for worker in workers.values())

    with dask.config.set({"array.chunk-size": "160MiB"}):
        Y = TSNE(pca=5, perplexity=10, random_state=0).fit_transform(data)
    closest = np.linalg.norm(Y[:200, None] - Y[200:], axis=2).argmin(axis=1)
    assert np.array_equal(groups[200:][closest], groups[:200])
    assert client.scheduler_info()["workers"].keys() == workers.keys()  # none was restarted


def test_a_local_cluster_listens_only_to_this_machine(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(lambda: psutil.Process().pid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
