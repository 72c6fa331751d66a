import os

import dask
import pytest
from distributed import Client, WorkerPlugin

from tsnekit.backends.dask.tasks import local_cluster


@pytest.fixture(autouse=True)
def small_chunks():
    """So that a few thousand rows make several regions."""
    with dask.config.set({"array.chunk-size": "512KiB"}):
        yield


@pytest.fixture(scope="package")
def cluster():
    with local_cluster(2, memory_limit="700MB") as workers:
        yield workers


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def kill_one_worker(cluster, tmp_path):
    """`kill_one_worker(name)` ends the first worker to finish a task of that name, with all that it holds."""
    tombstone = tmp_path / "killed"

    class Killer(WorkerPlugin):
        name = "killer"

        def __init__(self, task, once_there_is):
            self.task, self.wanted = task, once_there_is

        def transition(self, key, start, finish, **_):
            is_due = self.wanted is None or any(tmp_path.glob(self.wanted))
            if str(key).startswith(self.task) and (start, finish) == ("executing", "memory") and is_due:
                try:
                    tombstone.touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    with Client(cluster, set_as_default=False) as client:
        yield lambda task, once_there_is=None: client.register_plugin(Killer(task, once_there_is))
        client.unregister_worker_plugin("killer")
    assert tombstone.exists(), "no worker was killed"
