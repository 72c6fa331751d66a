"""Puts measurements on one scale, so that neither one column nor a few rows decide the map."""

from dataclasses import dataclass

import numpy as np

from tsnekit.io.table import listed
from tsnekit.runtime.seeds import some_of

# Normal values pass it once in 16,000, so ordinary columns keep their z-scores.
LIMIT = 4.0
_SKEWED = 1.5  # without the outer 1 %, an exponential distribution has 1.7 and a half-normal one 0.9
_MOST_SAMPLED = 100_000
_LONG = 10  # columns; in fewer, a smooth run of spreads may be chance


@dataclass(frozen=True)
class ZScores:
    center: np.ndarray
    spread: np.ndarray
    cofactors: np.ndarray | None = None
    """A column with a positive one first becomes arcsinh(x / cofactor): a logarithm that can take zero."""
    limit: float | None = None
    """Beyond it, scores grow only by their logarithm."""

    @classmethod
    def plain(cls, values: np.ndarray) -> "ZScores":
        varies = values.max(axis=0) > values.min(axis=0)
        spread = np.where(varies, values.std(axis=0, ddof=1, dtype=np.float64), 1)
        return cls(values.mean(axis=0, dtype=np.float64), spread)

    @classmethod
    def robust(cls, values: np.ndarray) -> "ZScores":
        """Skewed amounts get a log-like scale, and outliers neither set the spread nor lie far out."""
        cofactors = np.array([_cofactor(column) for column in sampled(values).T])
        bulk = _softened(values, cofactors)
        np.clip(bulk, *_fences(sampled(bulk)), out=bulk)
        plain = cls.plain(bulk)
        return cls(plain.center, plain.spread, cofactors, LIMIT)

    def apply(self, values: np.ndarray) -> np.ndarray:
        scores = _softened(values, self.cofactors)
        scores -= self.center
        scores /= self.spread
        if self.limit is not None:
            far = scores[is_far := (scores > self.limit) | (scores < -self.limit)]
            scores[is_far] = np.copysign(self.limit + np.log1p(abs(far) - self.limit), far)
        return scores

    def steps(self, names: list[str]) -> list[str]:
        skewed = [] if self.cofactors is None else [names[i] for i in np.flatnonzero(self.cofactors)]
        return [f"a log-like scale for the skewed {listed(skewed)}; then z-scores" if skewed else "z-scores"]


@dataclass(frozen=True)
class Ranks:
    """Each value's rank in its column, evenly spread with a variance of one. Equal values share a rank."""

    levels: list[np.ndarray]
    """Each column's distinct values, rising."""
    scores: list[np.ndarray]

    @classmethod
    def of(cls, values: np.ndarray) -> "Ranks":
        sample = sampled(values)
        distinct = [np.unique(column.astype(np.float64), return_counts=True) for column in sample.T]
        shares = [(np.cumsum(counts) - counts / 2) / len(sample) for _, counts in distinct]
        return cls([levels for levels, _ in distinct], [(share - 0.5) * np.sqrt(12) for share in shares])

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.array(
            [np.interp(*parts) for parts in zip(values.T, self.levels, self.scores, strict=True)]
        ).T

    def steps(self, names: list[str]) -> list[str]:
        return ["ranks"]


def sampled(values: np.ndarray, most: int = _MOST_SAMPLED) -> np.ndarray:
    """Random rows: every tenth could fall in step with a table's own rhythm."""
    return values if len(values) <= most else values[some_of(len(values), most, 0)]


def differ_in_spread(values: np.ndarray) -> bool:
    spreads = _spreads(values)
    return bool(spreads.max(initial=0) > 2 * spreads.min(initial=np.inf))


def have_far_values(values: np.ndarray) -> bool:
    """Whether a column is heavily skewed, or owes a tenth of its spread to outliers."""
    sample = sampled(values)
    bulk = sample.clip(*_fences(sample))
    return any(map(_cofactor, sample.T)) or bool((bulk.std(axis=0) < 0.9 * sample.std(axis=0)).any())


def are_skewed_amounts(values: np.ndarray) -> bool:
    """Whether most of up to 100 columns are skewed, as sales by month are. Pixels do not count."""
    sample = sampled(values, 5000)
    if sample.shape[1] > 10 * _LONG or _share_a_ceiling(sample):
        return False
    return np.count_nonzero([_cofactor(column) for column in sample.T]) > sample.shape[1] / 2


def are_one_array(values: np.ndarray, ratio: float = 2) -> bool:
    """Whether columns without telling names are in one unit, although some spread `ratio` times as far."""
    sample = sampled(values, max(1000, 2**20 // values.shape[1])).astype(np.float64)
    sample = sample[:, np.ptp(sample, axis=0) > 0]
    spreads = _spreads(sample)
    if len(spreads) < 2 or spreads.max() <= ratio * np.quantile(spreads, 0.25, method="lower"):
        return True
    variances = (spreads / spreads.max()) ** 2
    n_deciding = variances.sum() ** 2 / (variances**2).sum()  # the effective number of columns
    steps = spreads[1:] / spreads[:-1]
    is_centered = (abs(sample.mean(axis=0)) <= spreads).all() and (sample.min(axis=0) < 0).all()
    return bool(
        n_deciding > 2 * _LONG  # an embedding
        or (is_centered and (steps.max() < 1.5 or n_deciding > len(spreads) / 2))  # components
        or (len(spreads) >= _LONG and steps.max() < 2 and steps.min() > 1 / 2)  # a spectrum or a time course
        or _share_a_ceiling(sample)
    )


def _share_a_ceiling(values: np.ndarray) -> bool:
    """As pixels and ratings do."""
    return bool(np.count_nonzero(values.max(axis=0) == values.max()) > max(1, values.shape[1] / 4))


def _spreads(values: np.ndarray) -> np.ndarray:
    return values.std(axis=0, dtype=np.float64)[values.max(axis=0) > values.min(axis=0)]


def _fences(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Beyond them lie a column's outliers: 4.9 standard deviations out, for normal values."""
    low = np.quantile(values, 0.05, axis=0, method="higher").astype(np.float64)
    high = np.quantile(values, 0.95, axis=0, method="lower").astype(np.float64)
    # A column of nearly one value has no bulk to measure, and a handful of rows has no outliers.
    reach = np.where((high > low) & (len(values) >= 20), high - low, np.inf)
    return low - reach, high + reach


def _softened(values: np.ndarray, cofactors: np.ndarray | None) -> np.ndarray:
    softened = np.array(values, np.float64)
    for column, cofactor in enumerate(() if cofactors is None else cofactors):
        if cofactor:
            softened[:, column] = np.arcsinh(softened[:, column] / cofactor)
    return softened


def _cofactor(column: np.ndarray) -> float:
    """Where a heavily skewed amount turns from linear to logarithmic; 0 for any other column."""
    ordered = np.sort(column.astype(np.float64))
    tail = len(ordered) // 100 + 1
    bulk = ordered.clip(ordered[min(tail, len(ordered) - 1)], ordered[max(-tail - 1, -len(ordered))])
    if len(bulk) < 20 or np.count_nonzero(np.diff(bulk)) < 8:  # a few levels are a rating or a flag
        return 0.0
    if (skew := _skewness(bulk)) < _SKEWED:
        return 0.0
    # Chosen on 181 published tables, for keeping rows of one label together. Noise around zero, which the
    # mean and any negative values betray, must not be stretched into structure.
    noise = -5 * np.median(bulk[bulk < 0]) if bulk[0] < 0 else 0
    cofactor = max(np.quantile(abs(bulk[bulk != 0]), 0.25), abs(bulk).mean() / 4, noise)
    return float(cofactor) if abs(_skewness(np.arcsinh(bulk / cofactor))) < 0.75 * skew else 0.0


def _skewness(values: np.ndarray) -> float:
    scores = (values - values.mean()) / values.std()
    return float((scores * scores * scores).mean())
