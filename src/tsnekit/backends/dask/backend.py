"""The stages that read the data, on Dask's workers. The layout is the client's own."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from tsnekit.backends.cpu import Cpu
from tsnekit.backends.dask import chunks
from tsnekit.backends.dask.affinities import affinities_of
from tsnekit.backends.dask.principal import fit_projection, projected
from tsnekit.backends.dask.tasks import chunk_bytes, dask_client, results, task
from tsnekit.backends.protocol import Data, Shared
from tsnekit.graph.checks import require_shape
from tsnekit.graph.distinct import DistinctRows
from tsnekit.graph.metric import Metric
from tsnekit.graph.perplexity import Perplexity
from tsnekit.graph.principal import Projection
from tsnekit.graph.records import Affinities, Neighbors
from tsnekit.graph.rows import Matrix
from tsnekit.layout.start import pca_of
from tsnekit.runtime import memory
from tsnekit.runtime.seeds import some_of
from tsnekit.runtime.wording import option

# A sample fills a chunk, within these counts of rows: enough for its job, and no more than helps.
_KEPT_ROWS, _GUIDE_ROWS = (10_000, 200_000), (500, 20_000)


class Dask(Cpu):
    overlaps_stages = False  # a second thread that waited for the workers would not hear Ctrl-C

    def load(self, X: Any, metric: Metric, copied: bool, pca: int | None) -> Data:
        if not metric.can_scan:
            raise ValueError(
                f"Dask input cannot be searched with {option('metric', metric.name)}, only with euclidean, "
                "sqeuclidean, cosine, correlation, manhattan or chebyshev."
            )
        X = chunks.in_even_chunks(chunks.as_array(X))
        require_shape(X.shape, min_rows=2)
        memory.require(80 * len(X), f"Finding the repeats in {len(X):,} rows", "Fit a sample.")
        if dask_client() is None:
            advice = "Start a dask.distributed.Client, whose workers can spill to disk."
            memory.require(3 * (len(X) * 8 * pca if pca else X.nbytes), "Searching X in this process", advice)
        return Data(X, chunks.checked_fingerprints(X))

    def without_repeats(self, X: Matrix, distinct: DistinctRows, metric: Metric) -> Matrix:
        return chunks.without_repeats(X, distinct)

    def project(self, X: Matrix, components: int, seed: int) -> tuple[Projection, Matrix]:
        projection = fit_projection(X, components, seed)
        return projection, projected(X, projection)

    def graph(
        self, X: Matrix, metric: Metric, k: int, perplexity: Perplexity, seed: int
    ) -> tuple[Neighbors | None, Affinities]:
        return None, affinities_of(X, k, metric, perplexity, seed)

    def guide(self, X: Matrix, metric: Metric, dimensions: int, seed: int, held: bool) -> np.ndarray:
        rows = some_of(len(X), np.clip(chunks.rows_within(chunk_bytes() / 4, X), *_GUIDE_ROWS), seed)
        layout = task(pca_of, chunks.taken(X, rows), metric, dimensions, seed, held).persist()
        tasks = [task(lambda layout, block: layout(block), layout, block) for block, _ in chunks.blocks(X)]
        return np.concatenate(results("Start", tasks))

    def keep(self, data: Data, distinct: DistinctRows, copied: bool) -> Data:
        """The sample is read on first use."""
        X = data.values
        count = np.clip(chunks.rows_within(chunk_bytes(), X), *_KEPT_ROWS)
        rows = distinct.first[some_of(len(distinct.first), count, seed=0)]
        sample = chunks.stacked([chunks.taken(X, rows)], [len(rows)], X.shape[1:], X.dtype)
        return Data(sample, data.fingerprints, rows)

    def map_rows(
        self, answer: Callable[[Shared, Any, int], np.ndarray], shared: Shared, X: Any, like: np.ndarray
    ) -> Any:
        is_frame = hasattr(X, "columns")
        X = X if is_frame else chunks.as_array(X)
        sizes = [np.nan] * X.npartitions if is_frame else X.chunks[0]
        starts = np.nan_to_num(np.cumsum([0, *sizes])).astype(int).tolist()

        def answer_chunk(shared: Shared, block: Any, number: int, start: int) -> np.ndarray:
            try:
                return answer(shared, block, start).astype(like.dtype) if len(block) else like[:0]
            except ValueError as error:
                raise ValueError(f"In chunk {number}: {error}") from error

        # As a task of its own it goes to each worker once, which then builds one index for all its chunks.
        held, parts = task(copy.copy, shared), X.to_delayed() if is_frame else X.to_delayed().ravel()
        tasks = [task(answer_chunk, held, part, number, starts[number]) for number, part in enumerate(parts)]
        return chunks.stacked(tasks, sizes, like.shape[1:], like.dtype)
