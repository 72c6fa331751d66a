"""Gene expression as single-cell analysis prepares it: depth, log, variable genes, scaling, components."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
from scipy import linalg, sparse

from tsnekit.prepare.missing import row_blocks
from tsnekit.prepare.signs import is_whole
from tsnekit.runtime import parallel
from tsnekit.runtime.seeds import some_of

N_GENES = 3000  # as in Seurat's SCTransform; in shallow counts, 2,000 miss the markers of small types
N_COMPONENTS = 50
MOST_FITTED_CELLS = 50_000
_LARGEST_PANEL = 500  # genes, as in targeted and spatial assays
LARGEST_LOG = 30  # log2 of a billion
_MOST_Z = 10  # as in scanpy and Seurat, so that a gene seen in three cells does not make them an island
_MOST_FITTED_VALUES = 30_000_000  # of the chosen genes; deep counts need fewer cells
_LEAST_SIGNAL = 0.01  # so that every component is kept for other tools, and pure noise still has a map
_MOST_WEIGHT = 4  # times the median cell's, so that nearly empty cells do not take over
_BLOCK_VALUES = 1 << 20


class Level(StrEnum):
    """How far a matrix of expression has been processed."""

    COUNTS = "raw counts"
    NORMALIZED = "normalised expression"
    LOGS = "log-normalised expression"
    SCALED = "scaled expression"


def level_of(values: Any) -> Level:
    stored = values if isinstance(values, np.ndarray) else values.data[:, None]
    whole, largest = True, 0.0
    for rows in row_blocks(stored):
        block = stored[rows] if stored.dtype.kind == "f" else stored[rows] + 0.0
        if np.fmin.reduce(block, axis=None, initial=0) < 0:
            return Level.SCALED
        whole = whole and is_whole(block[block > 0])
        largest = np.fmax.reduce(block, axis=None, initial=largest)
    return Level.COUNTS if whole else Level.NORMALIZED if largest > LARGEST_LOG else Level.LOGS


@dataclass(frozen=True)
class Expression:
    """The steps run in the order of the fields. None skips a step."""

    level: Level | None
    """What the fitted values were, if that is known."""
    depth: float | None = None
    """Each cell is scaled to this total, and then takes log1p."""
    genes: np.ndarray | None = None
    """The positions of the variable genes, to which the next three fields belong."""
    ceilings: np.ndarray | None = None
    center: np.ndarray | None = None
    components: np.ndarray | None = None
    """A row for each, with the genes' scaling folded in, so that the matrix stays sparse."""
    shares: np.ndarray | None = None
    """Each gene's share of the fitted counts, which tells how much depth a file without it lacks."""

    @classmethod
    def fit(cls, values: Any, level: Level, normalize: bool) -> "Expression":
        steps = cls(level)
        if normalize:
            # In blocks, because SciPy would convert the whole matrix.
            parts = (values[rows].sum(axis=0, dtype=np.float64) for rows in _blocks(values, values.shape[0]))
            counts = np.asarray(sum(parts)).ravel()
            depth = usual_depth(row_totals(values), values.shape[1])
            # Small fractions that are normalised on request are no logarithms after all.
            steps = cls(None if level is Level.LOGS else level, depth, shares=counts / (counts.sum() or 1))
        if min(values.shape) <= N_COMPONENTS:
            return steps
        cells = some_of(values.shape[0], MOST_FITTED_CELLS, 0)
        with parallel.threads():
            return steps._with_components(values, cells)

    def apply(self, values: Any) -> Any:
        if self.components is None:
            return self.logs(values)
        assert self.center is not None
        # Without BLAS, whose rounding would differ once the recipe has been saved and loaded.
        axes, origin = self.components.T.copy(), np.multiply(self.components, self.center, order="C").sum(1)
        blocks = _blocks(values, values.shape[0]) or [slice(0)]
        return np.concatenate(parallel.each(lambda rows: self._chosen(values[rows]) @ axes - origin, blocks))

    def logs(self, values: Any, totals: np.ndarray | None = None) -> Any:
        """Sparse, because counts are mostly zero. Give the cells' `totals` if these are only some genes."""
        logs = sparse.csr_array(values.astype(np.float32))
        if self.depth is not None:
            if logs.data.min(initial=0) < 0:
                raise ValueError("Some values are negative, so they cannot be normalised as counts.")
            totals = row_totals(logs) if totals is None else totals
            logs.data *= np.repeat(self.depth / np.where(totals > 0, totals, 1), np.diff(logs.indptr))
            np.log1p(logs.data, out=logs.data)
        return logs

    def among(self, present: np.ndarray) -> "Expression":
        """For a file that has only the genes of this mask. The others count as being at their mean."""
        steps = self
        if self.shares is not None and self.depth is not None:
            steps = replace(self, depth=self.depth * self.shares[present].sum(), shares=None)
        if self.components is None or self.center is None:
            return steps
        kept = present if self.genes is None else present[self.genes]
        return replace(
            steps,
            genes=None if self.genes is None else (np.cumsum(present) - 1)[self.genes[kept]],
            ceilings=None if self.ceilings is None else self.ceilings[kept],
            center=self.center[kept],
            components=self.components[:, kept],
        )

    def steps(self, names: list[str]) -> list[str]:
        steps = [] if self.depth is None else [f"depth normalisation to {self.depth:,.0f}", "log1p"]
        if self.genes is not None:
            steps.append(f"z-scores of {len(self.genes):,} variable genes")
        return steps + ([] if self.components is None else [f"{len(self.components)} principal components"])

    def _chosen(self, values: Any) -> Any:
        logs = self.logs(values)
        if self.genes is not None:
            logs = logs[:, self.genes]
            logs.sort_indices()  # so that the order of a file's genes does not change the sums
        if self.ceilings is not None:
            np.minimum(logs.data, self.ceilings[logs.indices], out=logs.data)
        return logs

    def _with_components(self, values: Any, cells: np.ndarray) -> "Expression":
        blocks = [cells[rows] for rows in _blocks(values, len(cells))]
        n_expressing, mean, variance, *linear = _moments(lambda rows: self.logs(values[rows]), blocks)
        usable = np.flatnonzero((n_expressing >= 3) & (variance > 1e-9 * mean**2))
        if len(usable) < 2:
            return self
        genes = usable[_most_variable(*(moment[usable] for moment in linear))]
        spread = np.sqrt(variance[genes])
        steps = replace(self, genes=genes, ceilings=(mean[genes] + _MOST_Z * spread).astype(np.float32))
        inverse = sparse.diags_array((1 / spread).astype(np.float32))
        stride = int(n_expressing[genes].sum() // _MOST_FITTED_VALUES) + 1
        scaled = parallel.each(lambda rows: steps._chosen(values[rows[::stride]]) @ inverse, blocks)
        center, axes = _denoised_axes(scaled)
        return replace(
            steps, center=(center * spread).astype(np.float32), components=(axes / spread).astype(np.float32)
        )


def row_totals(counts: Any) -> np.ndarray:
    blocks = _blocks(counts, counts.shape[0])
    return np.concatenate([np.asarray(counts[rows].sum(axis=1, dtype=np.float64)).ravel() for rows in blocks])


def usual_depth(totals: np.ndarray, n_genes: int) -> float:
    """The customary 10,000, unless that would flatten deeper counts or turn a targeted panel into 0 and 1."""
    median = float(np.median(totals[totals > 0])) if (totals > 0).any() else 1.0
    return max(median, 10_000.0) if n_genes > _LARGEST_PANEL else median


def _blocks(values: Any, n_rows: int) -> list[slice]:
    """A sparse matrix's size is the number of values that it stores."""
    return parallel.pieces(n_rows, _BLOCK_VALUES * values.shape[0] / max(1, values.size))


def _moments(logs_of: Callable[[np.ndarray], Any], blocks: list[np.ndarray]) -> list[np.ndarray]:
    """For each gene: the cells that have it, then the mean and variance of its logs and of their antilogs."""

    def sums(rows: np.ndarray) -> list[np.ndarray]:
        matrix = logs_of(rows)
        genes, logs = matrix.indices.astype(np.intp), matrix.data.astype(np.float64)
        linear = np.expm1(logs)
        return [np.bincount(genes, w, matrix.shape[1]) for w in (logs > 0, logs, logs**2, linear, linear**2)]

    n_expressing, *totals = np.sum(parallel.each(sums, blocks), axis=0)
    log, log_square, linear, square = np.divide(totals, sum(map(len, blocks)))
    return [n_expressing, log, log_square - log**2, linear, square - linear**2]


def _most_variable(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The genes whose dispersion is highest among those of a like mean: scanpy's flavour "seurat"."""
    dispersion, level = np.log(variance / mean), np.log1p(mean)
    bins = np.digitize(level, np.linspace(level.min(), level.max(), 21)[1:-1])
    sizes = np.bincount(bins)[bins]
    excess = dispersion - np.bincount(bins, dispersion)[bins] / sizes
    usual = np.sqrt(np.bincount(bins, excess**2)[bins] / sizes)
    scores = np.divide(excess, usual, out=np.ones(len(mean)), where=usual > 0)
    return np.sort(np.argsort(-scores, kind="stable")[:N_GENES])


def _denoised_axes(blocks: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The mean of these sparse rows, and their leading axes, each shortened by its share of noise.

    The later components of counts are mostly sampling noise, and at full length they blur small cell types.
    Each cell has the same say in the axes. Otherwise the shallowest, whose noise is largest, get an axis
    each, and then lie far from all other cells.
    """
    n_cells, n_genes = sum(block.shape[0] for block in blocks), blocks[0].shape[1]
    mean = np.sum([block.sum(axis=0, dtype=np.float64) for block in blocks], axis=0) / n_cells
    squares = [block.power(2).sum(axis=1) - 2 * (block @ mean) + mean @ mean for block in blocks]
    usual = np.median(np.concatenate(squares))
    weights = [(usual / square.clip(usual / _MOST_WEIGHT)).astype(np.float32) for square in squares]
    weighed, total_weight = list(zip(blocks, weights, strict=True)), np.concatenate(weights).sum(dtype=float)
    center = np.sum([weight @ block for block, weight in weighed], axis=0, dtype=np.float64) / total_weight

    def covariance_times(basis: np.ndarray) -> np.ndarray:
        narrow, shift = np.ascontiguousarray(basis, np.float32), (center @ basis).astype(np.float32)
        parts = parallel.each(
            lambda pair: pair[0].T @ ((pair[0] @ narrow - shift) * pair[1][:, None]), weighed
        )
        return np.asarray(np.sum(parts, axis=0, dtype=np.float64)) / total_weight

    # Subspace iteration. The last axes converge slowly, but they are the ones that count least.
    product = np.random.default_rng(0).normal(size=(n_genes, min(n_genes, N_COMPONENTS + 30)))
    for _ in range(8):
        basis = linalg.qr(product, mode="economic")[0]
        product = covariance_times(basis)
    variances, turn = linalg.eigh(basis.T @ product)
    variances, axes = variances[::-1].clip(1e-12), (basis @ turn[:, ::-1]).T[:N_COMPONENTS]
    # Noise would end at the Marchenko-Pastur edge if it were normal. Below the edge there is still some
    # signal, down to the first axis that is left out, and the middle did best on deep and shallow counts.
    total = np.concatenate(weights) @ np.concatenate(squares) / total_weight - np.square(center - mean).sum()
    edge = total / n_genes * (1 + np.sqrt(n_genes / n_cells)) ** 2
    noise = min(edge, np.sqrt(edge * variances[min(N_COMPONENTS, len(variances) - 1)]))
    signal = (1 - noise / variances[: len(axes)]).clip(_LEAST_SIGNAL)
    signs = np.sign(axes[range(len(axes)), abs(axes).argmax(axis=1)])
    return mean, axes * (signs * np.sqrt(signal))[:, None]
