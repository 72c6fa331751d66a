"""The command's preparation of counts beside scanpy's usual steps.

    python -m benchmarks.counts CELLS.h5ad LABEL

Prints how often the vote of a cell's 15 neighbours in the map gives its label, as the mean of five seeds.
"""

import sys
import time

import numpy as np
import scanpy
from sklearn.neighbors import NearestNeighbors

import tsnekit

SEEDS = range(5)


def accuracy(Y, labels):
    nearest = NearestNeighbors(n_neighbors=15).fit(Y).kneighbors(return_distance=False)
    return np.mean([np.bincount(votes).argmax() for votes in labels[nearest]] == labels)


def usual_steps(data):
    scanpy.pp.filter_genes(data, min_cells=3)
    scanpy.pp.normalize_total(data, target_sum=1e4)
    scanpy.pp.log1p(data)
    scanpy.pp.highly_variable_genes(data, n_top_genes=2000, subset=True)
    scanpy.pp.scale(data, max_value=10)
    scanpy.pp.pca(data, 50)


def main(path, label):
    table, data = tsnekit.read_table(path, tsnekit.ReadOptions(use="X")), scanpy.read_h5ad(path)
    labels = data.obs[label].factorize()[0]
    start = time.perf_counter()
    ours = tsnekit.prepare_table(table).features.values
    middle = time.perf_counter()
    usual_steps(data)
    print(f"Preparing: tsnekit {middle - start:.1f} s, scanpy {time.perf_counter() - middle:.1f} s")
    scanpy.pp.neighbors(data)
    maps = {
        "tsnekit": lambda seed: tsnekit.TSNE(random_state=seed).fit_transform(ours),
        "scanpy, then TSNE": lambda seed: tsnekit.TSNE(random_state=seed).fit_transform(data.obsm["X_pca"]),
        "scanpy, then UMAP": lambda seed: scanpy.tl.umap(data, random_state=seed, copy=True).obsm["X_umap"],
    }
    for name, make in maps.items():
        print(f"{name}: {np.mean([accuracy(make(seed), labels) for seed in SEEDS]):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
