"""The stages on a GPU. Its data is always the fit's own copy of X."""

from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

import cupy
import numpy as np

from tsnekit.backends.cpu import Cpu, require_few_pairs
from tsnekit.backends.cuda import affinities, descent, launch, placement, repulsion
from tsnekit.backends.cuda.data import checked_copy, row_hashes
from tsnekit.backends.cuda.search import ENTRIES_PER_BLOCK, GpuIndex
from tsnekit.backends.protocol import Data
from tsnekit.graph.distinct import DistinctRows
from tsnekit.graph.index import Index
from tsnekit.graph.metric import Metric
from tsnekit.graph.perplexity import Perplexity
from tsnekit.graph.records import Affinities, Neighbors
from tsnekit.graph.rows import Matrix
from tsnekit.layout.loops import Loops
from tsnekit.layout.settings import Settings
from tsnekit.runtime.gpu import is_on_gpu, is_tensor

GPU_LOOPS = Loops(
    cupy, affinities.conditional_probabilities, affinities.symmetrize, descent.extent, descent.attract,
    repulsion.repel, descent.move_adaptively, descent.move_classically, descent.anchor_sums,
    descent.mean_stretch, placement.fixed_map, placement.place,
)  # fmt: skip


class Gpu(Cpu):
    loops, overlaps_stages = GPU_LOOPS, False

    def session(self) -> AbstractContextManager[None]:
        return launch.session()

    def load(self, X: Any, metric: Metric, copied: bool, pca: int | None) -> Data:
        return Data(checked_copy(X, min_rows=2))

    def hashes(self, X: Matrix) -> np.ndarray:
        return row_hashes(X)

    def require_room(self, data: Data, metric: Metric, n: int, k: int, kept: int, settings: Settings) -> None:
        if settings.needs_exact_forces or settings.n_components != 2:
            require_few_pairs(n, "On the GPU, larger maps need two dimensions and the default method.")
        # The search holds the points twice, and their neighbours. Then P is made, renumbered and merged.
        held = max(8 * data.values.shape[1] + 8 * k, 12 * k + 8 * kept, 44 * kept) + 100
        launch.require_memory(n * held + 80 * min(n * k, ENTRIES_PER_BLOCK), f"a map of {n:,} rows")

    def without_repeats(self, X: Matrix, distinct: DistinctRows, metric: Metric) -> Matrix:
        return distinct.take(X)

    def graph(
        self, X: Matrix, metric: Metric, k: int, perplexity: Perplexity, seed: int
    ) -> tuple[Neighbors | None, Affinities]:
        return None, affinities.calibrate(GpuIndex(X, metric, seed).knn_graph(k), perplexity)

    def keep(self, data: Data, distinct: DistinctRows, copied: bool) -> Data:
        return data

    def in_form_of(self, X: Any, result: np.ndarray) -> Any:
        if not is_on_gpu(X):
            return result
        return (
            import_module("torch").from_dlpack(cupy.asarray(result)) if is_tensor(X) else cupy.asarray(result)
        )

    def checked(self, X: Any, metric: Metric, first_row: int) -> Matrix:
        return checked_copy(X, min_rows=1)

    def fetch(self, X: Matrix) -> Matrix:
        return X if is_on_gpu(X) else checked_copy(X, min_rows=1)

    def index(self, X: Matrix, metric: Metric) -> Index:
        return GpuIndex(X, metric)
