"""Measure what each stage costs on a local Dask cluster, for the cost model in docs/dask.md.

DATA is a .npy file. Workers read it in chunks, so it may be larger than their memory.
"""

import time
from contextlib import contextmanager

import click
import dask
import dask.array as da
import numpy as np
from distributed import Client

from tsnekit import TSNE, quality
from tsnekit.backends.dask.backend import Dask
from tsnekit.backends.dask.tasks import local_cluster

CHUNK = 50_000


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, dir_okay=False))
@click.option("--rows", type=int, help="Use only the first rows.")
@click.option("--workers", default=2)
@click.option("--memory", default="2GB", help="For each worker.")
@click.option("--pca", type=int)
@click.option("--place", type=int, metavar="N", help="Instead, fit N rows here and place all on the workers.")
@click.option("--compare", is_flag=True, help="Also fit on one machine, and score both maps.")
def main(data, rows, workers, memory, pca, place, compare):
    whole = np.load(data, mmap_mode="r")[:rows]
    X, model = read_in_chunks(data, whole), TSNE(pca=pca, random_state=0)

    @contextmanager
    def timed(name):
        began = time.perf_counter()
        yield
        seconds = time.perf_counter() - began
        click.echo(f"{name:<14}{seconds:7.1f} s {1e6 * seconds * workers / len(X):7.1f} µs of a core per row")

    with local_cluster(workers, memory_limit=memory) as cluster, Client(cluster) as client:
        for _ in range(workers):  # each worker imports tsnekit and loads its kernels
            TSNE(pca=pca).fit(X[:10_000])
        if place:
            model.fit(np.array(whole[:place]))
            with timed("place"), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                model.transform(X[place:]).compute()
            return
        for stage in ("load", "project", "graph", "guide"):
            setattr(Dask, stage, timed(stage)(getattr(Dask, stage)))
        with timed("whole fit"):
            model.fit(X)
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        click.echo(f"The workers sent {sum(sent.values()) / len(X):.0f} bytes per row")

    models = {"Dask": model}
    if compare:
        with timed("one machine"):
            models["one machine"] = TSNE(pca=pca, random_state=0).fit(whole)
    for name, fitted in models.items():
        scores = f"search recall {fitted.neighbor_recall_:.3f}, KL {fitted.kl_divergence_:.3f}"
        if compare:
            scores += f", map recall {quality.neighbor_recall(whole, fitted.embedding_):.4f}"
            scores += f", trustworthiness {quality.trustworthiness(whole, fitted.embedding_):.4f}"
        click.echo(f"{name}: {scores}")


def read_in_chunks(path, whole):
    def read(block_info):
        return np.array(np.load(path, mmap_mode="r")[slice(*block_info[None]["array-location"][0])])

    chunks = da.core.normalize_chunks((CHUNK, -1), whole.shape)
    return da.map_blocks(read, chunks=chunks, meta=np.empty((0, 0), whole.dtype))


if __name__ == "__main__":
    main()
