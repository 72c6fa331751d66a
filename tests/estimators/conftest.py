import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors


@pytest.fixture(scope="session")
def digits():
    X = load_digits().data
    X.flags.writeable = False
    return X


@pytest.fixture(scope="session")
def recall():
    """The share of the ten nearest in the data that are among the ten nearest in the map, by scikit-learn."""

    def score(X, Y, metric="euclidean"):
        true = NearestNeighbors(n_neighbors=10, metric=metric).fit(X).kneighbors(return_distance=False)
        seen = NearestNeighbors(n_neighbors=10).fit(Y).kneighbors(return_distance=False)
        return np.mean((true[:, :, None] == seen[:, None]).any(axis=2))

    return score
