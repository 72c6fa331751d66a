"""The methods that t-SNE is compared with, each from its usual library."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA, KernelPCA
from sklearn.manifold import Isomap, LocallyLinearEmbedding, smacof
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import normalize

from tsnekit.graph.metric import EUCLIDEAN
from tsnekit.graph.principal import Projection
from tsnekit.layout.start import classical_mds
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.settings import FitSettings, Job
from tsnekit.quality.points import Points
from tsnekit.runtime.extras import import_extra

_DENSE_WIDTH = 100  # components that stand for sparse or wide rows


@dataclass(frozen=True)
class Method:
    name: str
    fit: Callable[[Points, int], np.ndarray]  # from the data and a seed to a map
    most_rows: int | None = None  # what it maps in some tens of seconds
    compiles: bool = False


def _coordinates(data: Points, seed: int) -> np.ndarray:
    """For methods that know only dense rows and Euclid."""
    if data.metric.is_precomputed:
        raise ValueError("It needs coordinates, not distances.")
    if data.metric.is_sparse:
        X = normalize(data.X) if data.metric.by_angle else data.X
        data = Points(Projection.fit(X, _DENSE_WIDTH, seed)(X))
    return data.coordinates(slice(None))


def _distances(data: Points) -> np.ndarray:
    distances = data.lengths(data.among(np.arange(len(data))))
    return (distances + distances.T) / (2 * np.median(distances[distances > 0]))


def _tsne(data: Points, seed: int) -> np.ndarray:
    settings = FitSettings(metric=data.metric.name, metric_params=dict(data.metric.params), random_state=seed)
    return fit(data.X, settings, Job()).embedding


def _pca(data: Points, seed: int) -> np.ndarray:
    return PCA(2, random_state=seed).fit_transform(_coordinates(data, seed))


def _kernel_pca(data: Points, seed: int) -> np.ndarray:
    """With a Gaussian kernel as wide as the median distance."""
    return KernelPCA(2, kernel="precomputed", random_state=seed).fit_transform(
        np.exp(-(_distances(data) ** 2))
    )


def _mds(data: Points, seed: int) -> np.ndarray:
    distances = _distances(data)
    classical = classical_mds(distances, 2, seed)[0]
    return smacof(distances, init=classical, n_init=1, eps=1e-5)[0]


def _isomap(data: Points, _: int) -> np.ndarray:
    return Isomap(n_neighbors=min(10, len(data) - 1), metric="precomputed").fit_transform(_distances(data))


def _lle(data: Points, seed: int) -> np.ndarray:
    # The dense solver also works where the neighbour graph falls apart, which makes the sparse one fail.
    model = LocallyLinearEmbedding(n_neighbors=min(14, len(data) - 1), reg=0.01, eigen_solver="dense")
    return model.fit_transform(_coordinates(data, seed))


def _umap(data: Points, seed: int) -> np.ndarray:
    model = import_extra("umap", "UMAP", "umap-learn").UMAP(
        metric=data.metric.name, metric_kwds=data.metric.params, random_state=seed
    )
    return model.fit_transform(_coordinates(data, seed) if data.metric == EUCLIDEAN else data.X)


def _pacmap(data: Points, seed: int) -> np.ndarray:
    pacmap = import_extra("pacmap", "PaCMAP")
    logging.getLogger("pacmap").setLevel(logging.ERROR)  # it warns of every seed that it is given
    return pacmap.PaCMAP(random_state=seed).fit_transform(_coordinates(data, seed))


def _autoencoder(data: Points, seed: int) -> np.ndarray:
    """A network that learns to repeat its input through two units, whose inputs are the map."""
    X = _coordinates(data, seed)
    X = X - X.mean(axis=0) if X.shape[1] <= _DENSE_WIDTH else Projection.fit(X, _DENSE_WIDTH, seed)(X)
    X = (X / np.sqrt(X.var(axis=0).mean())).astype(np.float32)
    epochs = int(np.clip(500_000 / len(X), 30, 500))
    network = MLPRegressor(
        hidden_layer_sizes=(64, 2, 64),
        activation="tanh",
        learning_rate_init=0.003,
        batch_size=min(64, len(X)),
        max_iter=epochs,
        random_state=seed,
    ).fit(X, X)
    (first, second, *_), (first_bias, second_bias, *_) = network.coefs_, network.intercepts_
    return np.tanh(X @ first + first_bias) @ second + second_bias


METHODS = (
    Method("t-SNE", _tsne, compiles=True),
    Method("PCA", _pca, 200_000),
    Method("Kernel PCA", _kernel_pca, 3000),
    Method("MDS", _mds, 2000),
    Method("Isomap", _isomap, 3000),
    Method("LLE", _lle, 3000),
    Method("UMAP", _umap, 20_000, compiles=True),
    Method("PaCMAP", _pacmap, 50_000, compiles=True),
    Method("Autoencoder", _autoencoder, 20_000),
)
