"""What a row's neighbours say that its label is, and how often they are right."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tsnekit.pipeline.labels import NO_LABEL

VOTERS = 15
# A kind that the map has never seen lies between the known ones, and seldom far from them. Its rows are
# misfits: their neighbours disagree, and explain little of how they differ from the average row. Beyond these
# shares of the fitted rows, a row's confidence is halved, and then it is unknown. Chosen on worm neurons.
_ORDINARY = (0.935, 0.97)
_LEAST_MISFITS = (0.4, 0.5)  # where neighbours explain more, as between two digits, the vote alone tells


def votes(shares: sparse.csr_array, indices: np.ndarray, is_link: np.ndarray) -> sparse.csr_array:
    """Each label's share among each row's nearest labelled rows, the nearer ones counting for more."""
    is_voter = is_link & (np.diff(shares.indptr) > 0)[indices]
    rank = is_voter.cumsum(axis=1, dtype=np.float32)
    weights = (is_voter & (rank <= VOTERS)) / (rank + 1)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    ballots = sparse.csr_array((weights.ravel(), indices.ravel(), starts), (len(indices), shares.shape[0]))
    return ballots @ shares


def winners(tally: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the label with most votes, or NO_LABEL, and its share."""
    tally = tally.sorted_indices()
    rows = np.repeat(np.arange(tally.shape[0]), np.diff(tally.indptr))
    support, codes = np.zeros(tally.shape[0]), np.full(tally.shape[0], NO_LABEL)
    np.maximum.at(support, rows, tally.data)
    best = np.flatnonzero((tally.data == support[rows]) & (tally.data > 0))[::-1]
    codes[rows[best]] = tally.indices[best]
    return codes, support


@dataclass(frozen=True)
class Calibration:
    """Learnt from fitted rows, each predicted from the others."""

    supports: np.ndarray
    accuracies: np.ndarray
    misfits: np.ndarray  # at which a row is in doubt, and unknown

    @classmethod
    def of(cls, support: np.ndarray, is_right: np.ndarray, unexplained: np.ndarray) -> "Calibration":
        from scipy.optimize import isotonic_regression

        misfit = _misfit(support, unexplained)
        misfits = np.maximum(_LEAST_MISFITS, np.quantile(misfit, _ORDINARY))
        is_known = misfit <= misfits[1]
        levels, level = np.unique(support[is_known].round(2), return_inverse=True)
        counts, rights = np.bincount(level), np.bincount(level, is_right[is_known])
        starts = isotonic_regression(rights / counts, weights=counts).blocks[:-1]
        counts, rights, sums = (np.add.reduceat(part, starts) for part in (counts, rights, levels * counts))
        # One more row, half right, keeps a few lucky ones from promising certainty.
        return cls(sums / counts, np.maximum.accumulate((rights + 0.5) / (counts + 1)), misfits)

    def confidence(self, support: np.ndarray, unexplained: np.ndarray) -> np.ndarray:
        """Zero for an unknown row."""
        steps = [0.95 * self.misfits[0], *self.misfits]
        familiarity = np.interp(_misfit(support, unexplained), steps, [1, 0.5, 0.4], right=0)
        return np.interp(support, self.supports, self.accuracies) * familiarity * (support > 0)


def _misfit(support: np.ndarray, unexplained: np.ndarray) -> np.ndarray:
    return np.where(support < 0.999, unexplained / np.maximum(support, 1e-3), 0)
