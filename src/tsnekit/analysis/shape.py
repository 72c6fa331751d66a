"""The data's overall shape: far rows that the map hides, and flatness that needs no t-SNE."""

import warnings

import numpy as np
from scipy.spatial.distance import cdist

from tsnekit.analysis.evidence import Evidence
from tsnekit.analysis.findings import Finding
from tsnekit.layout.start import classical_mds
from tsnekit.quality.neighborhoods import from_ranks
from tsnekit.quality.points import Points
from tsnekit.runtime import parallel

_LANDMARKS = 15
_FAR, _EXTREME = 4.0, 30.0  # times the remoteness that four rows in five stay within
_FAR_SHARE = 0.01  # smooth data with long tails has fewer far rows than this
_SHRUNK = 2.5
_FLAT_VARIANCE, _FLAT_TRUST, _TRUST_SLACK = 0.8, 0.97, 0.015
_K = 5


def outliers_hidden(evidence: Evidence) -> Finding:
    rows, landmarks = evidence.rows(100_000), evidence.rows(_LANDMARKS)
    true, seen = (_remoteness(points, rows, landmarks) for points in (evidence.data, evidence.mapped.map))
    hidden = (true > _FAR) & (true > _SHRUNK * seen)
    if not hidden.any():
        return Finding.of("outliers-hidden", "The map draws no far row close to the rest.", 0.0, False)
    worst = np.where(hidden, true, 0).argmax()
    measurement = (
        f"{hidden.sum():,} of {len(rows):,} rows are over {_FAR:g} times as remote as the bulk, and far less "
        f"in the map. The farthest, {evidence.name(rows[worst])}, is {true[worst]:,.1f} times as "
        f"remote in the data, and {seen[worst]:,.1f} times in the map."
    )
    share = float(hidden.mean())
    fired = (share >= _FAR_SHARE and hidden.sum() > 1) or true[worst] > _EXTREME
    return Finding.of("outliers-hidden", measurement, share, fired)


def _remoteness(points: Points, rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Each row's median distance to a few others, as a multiple of what four rows in five stay within."""
    distances = points.distances_to(landmarks)
    pieces = parallel.pieces(len(rows), 2**18 * len(points) / points.query_cost)
    with warnings.catch_warnings():  # on several threads, scikit-learn's checks can leave the filters swapped
        medians = parallel.each(lambda some: np.sort(distances(rows[some]))[:, _LANDMARKS // 2], pieces)
    lengths = points.lengths(np.concatenate(medians))
    return lengths / (np.quantile(lengths, 0.8) or np.inf)


def linear_suffices(evidence: Evidence) -> Finding:
    """Classical scaling of the sample's distances is PCA, and serves sparse rows and any metric as well."""
    projection, kept = classical_mds(evidence.true_lengths, evidence.mapped.map.X.shape[1], evidence.seed)
    measurement = f"A linear projection keeps {kept:.0%} of the variance"
    if kept < _FLAT_VARIANCE:
        return Finding.of("linear-suffices", f"{measurement}.", kept, False)
    # Variance alone would call any far-apart groups flat, whatever the projection does within them.
    linear, mapped = (
        _trust(evidence, seen) for seen in (cdist(projection, projection), evidence.seen_lengths)
    )
    measurement += f", with a trustworthiness of {linear:.3f} against the map's {mapped:.3f}."
    return Finding.of("linear-suffices", measurement, kept, linear >= max(_FLAT_TRUST, mapped - _TRUST_SLACK))


def _trust(evidence: Evidence, seen: np.ndarray) -> float:
    partners = (seen + np.diag(np.full(len(seen), np.inf))).argpartition(_K, axis=1)[:, :_K]
    ranks = (evidence.true_order[:, None] == partners[:, :, None]).argmax(axis=2) + 1
    return float(from_ranks(ranks, len(seen)).mean())
