"""The stages on this machine's processor. The other back ends take from it what they do no differently."""

import mmap
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.backends.protocol import Data, Shared
from tsnekit.graph.checks import checked, checked_for_metric, is_dask
from tsnekit.graph.distinct import DistinctRows, row_hashes
from tsnekit.graph.index import Index, build_index
from tsnekit.graph.metric import Metric
from tsnekit.graph.neighbors import graph_entries, search_bytes
from tsnekit.graph.perplexity import Perplexity, calibrate
from tsnekit.graph.principal import Projection
from tsnekit.graph.records import Affinities, Neighbors
from tsnekit.graph.rows import Matrix
from tsnekit.layout.loops import CPU_LOOPS
from tsnekit.layout.settings import Settings
from tsnekit.layout.start import large_scale_layout
from tsnekit.runtime import memory, parallel
from tsnekit.runtime.gpu import to_host
from tsnekit.runtime.wording import option

_MEASURED = 16  # neighbours. The rest weigh little in P, and a percent of their distance changes no map
_MOST_ROWS_FOR_EXACT_FORCES = 100_000  # a step then takes seconds


class Cpu:
    loops, overlaps_stages = CPU_LOOPS, True

    def session(self) -> AbstractContextManager[None]:
        return nullcontext()

    def load(self, X: Any, metric: Metric, copied: bool, pca: int | None) -> Data:
        X = checked_for_metric(X, metric)
        advice = "Save X with numpy.save, and fit on numpy.load(path, mmap_mode='r'), which is not copied."
        memory.require(copied * _bytes_to_copy(X), "Keeping a copy of X for new points", advice)
        return Data(X)

    def hashes(self, X: Matrix) -> np.ndarray:
        return row_hashes(X)

    def require_room(self, data: Data, metric: Metric, n: int, k: int, kept: int, settings: Settings) -> None:
        entries, automatic = graph_entries(data.keys, metric, n, k), option("method", "auto")
        if settings.method == "exact":
            advice = f"Use {automatic}, which keeps only each row's nearest neighbours."
            memory.require(24 * entries, f"{option('method', 'exact')} on {n:,} rows", advice)
        else:
            # P is made beside the neighbours. Then the layout holds P, its transpose and its edges.
            in_p = entries * kept / k
            needed = max(search_bytes(data.keys, metric, n, k), 8 * entries + 8 * in_p, 24 * in_p) + 100 * n
            advice = (
                f"Lower the perplexity, reduce wide data with {option('pca', 50)}, fit a sample and place "
                "the rest, or use Dask."
            )
            memory.require(needed, f"A map of {n:,} rows with {k} neighbours each", advice)
        if settings.needs_exact_forces:
            require_few_pairs(n, f"Use {automatic} with the Student kernel in at most three dimensions.")

    def without_repeats(self, X: Matrix, distinct: DistinctRows, metric: Metric) -> Matrix:
        return distinct.of_data(X, metric, lazily=True)

    def project(self, X: Matrix, components: int, seed: int) -> tuple[Projection, Matrix]:
        projection = Projection.fit(X, components, seed)
        return projection, projection(X)

    def graph(
        self, X: Matrix, metric: Metric, k: int, perplexity: Perplexity, seed: int
    ) -> tuple[Neighbors | None, Affinities]:
        neighbors = build_index(X, metric, seed, _MEASURED).knn_graph(k)
        return neighbors, calibrate(neighbors, perplexity)

    def guide(self, X: Matrix, metric: Metric, dimensions: int, seed: int, held: bool) -> np.ndarray | None:
        return large_scale_layout(X, metric, dimensions, seed, held)

    def keep(self, data: Data, distinct: DistinctRows, copied: bool) -> Data:
        X = data.values
        if not (copied and _bytes_to_copy(X)):
            return data
        if sparse.issparse(X):
            return Data(X.copy())
        copy = np.empty_like(X)
        parallel.each(
            lambda rows: np.copyto(copy[rows], X[rows]), parallel.pieces(len(X), 2**22 / X.shape[1])
        )
        return Data(copy)

    def in_form_of(self, X: Any, result: np.ndarray) -> Any:
        return result

    def map_rows(
        self, answer: Callable[[Shared, Any, int], np.ndarray], shared: Shared, X: Any, like: np.ndarray
    ) -> Any:
        return self.in_form_of(X, answer(shared, X, 0))

    def checked(self, X: Any, metric: Metric, first_row: int) -> Matrix:
        return checked(X, metric, min_rows=1, first_row=first_row)

    def fetch(self, X: Matrix) -> Matrix:
        return np.asarray(X) if is_dask(X) else to_host(X)

    def index(self, X: Matrix, metric: Metric) -> Index:
        return build_index(X, metric)


def require_few_pairs(n: int, advice: str) -> None:
    if n > _MOST_ROWS_FOR_EXACT_FORCES:
        raise ValueError(
            f"These settings compare all pairs at every step, which is limited to "
            f"{_MOST_ROWS_FOR_EXACT_FORCES:,} rows, and there are {n:,}. {advice}"
        )


def _bytes_to_copy(X: Matrix) -> int:
    """Zero for a file mapped read-only, which cannot change through X and may exceed memory."""
    if sparse.issparse(X):
        return X.data.nbytes + X.indices.nbytes
    owner = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return 0 if isinstance(owner, mmap.mmap) and memoryview(owner).readonly else X.nbytes
