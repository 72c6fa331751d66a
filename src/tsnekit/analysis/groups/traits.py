"""How each group differs from all other rows, in each of the user's columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.analysis.groups.descriptors import Descriptors, Kind

MOST_DESCRIBED = 200  # groups; the smaller ones beyond them only have numbers
_MOST_VALUES = 20_000_000  # about half a second's work; larger data is judged on a sample of each group
_LEAST_SAMPLE = 200  # rows of a group, which give a share to within 0.035
_ALL_UP_TO, _LEADERS = 100, 25  # of more columns, a profile keeps each group's leading ones
_MOST_COMPARED = 300  # columns; in more, no one column sets a region of noise apart


@dataclass(frozen=True)
class Sample:
    """The rows on which some descriptors are judged, each standing for `weights` rows."""

    source: Descriptors
    rows: np.ndarray
    weights: np.ndarray
    values: Any
    names: list[str]
    bounds: np.ndarray  # a value above its column's is high, positive or present
    is_patterned: np.ndarray

    @classmethod
    def of(cls, source: Descriptors, fine: np.ndarray, seed: int) -> "Sample":
        fine = np.minimum(fine, MOST_DESCRIBED)
        sizes = np.bincount(fine)
        each = max(_LEAST_SAMPLE, _MOST_VALUES / max(source.width, 1) / len(sizes))
        chance = (
            np.minimum(each / sizes, 1) if len(fine) * source.width > _MOST_VALUES else np.ones(len(sizes))
        )
        rows = np.flatnonzero(np.random.default_rng(seed).random(len(fine)) < chance[fine])
        weights = (sizes / np.maximum(np.bincount(fine[rows], minlength=len(sizes)), 1))[fine[rows]]
        values, names = source.read(rows)
        bounds, is_patterned = np.zeros(len(names)), np.ones(len(names), bool)
        if source.kind in (Kind.NUMBERS, Kind.MARKERS) or not sparse.issparse(values):
            values = np.asarray(values.toarray() if sparse.issparse(values) else values)
            values = values.astype(np.result_type(values, np.float32), copy=False)
            typical = values[np.searchsorted(weights.cumsum(), np.linspace(0.5, len(fine) - 0.5, 2000))]
            is_patterned = _are_patterned(typical, min(len(fine), len(typical)))
            bounds = _middles(typical) if source.kind is not Kind.WORDS else bounds
            if source.kind is Kind.GENES:  # where a gene can be absent, that is what counts
                bounds = np.where((typical == 0).any(axis=0), 0, bounds)
        else:
            values = sparse.csr_array(values, dtype=np.float32)
        sample = cls(source, rows, weights, values, names, bounds, is_patterned)
        return sample._with_gates(fine) if source.kind is Kind.MARKERS else sample

    def _with_gates(self, fine: np.ndarray) -> "Sample":
        """A marker's gate lies midway between the groups that have it and those that do not."""
        means, weights = Traits.of(self, fine).mean, np.sqrt(np.bincount(fine))[:MOST_DESCRIBED, None]
        means = np.where(np.isnan(means), self.bounds, means)
        gates = (means.min(axis=0) + means.max(axis=0)) / 2
        for _ in range(10):
            sides = weights * (means > gates), weights * (means <= gates)
            centers = [
                ((side * means).sum(axis=0) + 1e-9 * gates) / (side.sum(axis=0) + 1e-9) for side in sides
            ]
            gates = (centers[0] + centers[1]) / 2
        return replace(self, bounds=gates)


@dataclass(frozen=True)
class Traits:
    """Tables with a row for each group and a column for each name. "Others" are all rows outside it."""

    kind: Kind
    column: str
    scale: str
    names: list[str]
    mean: np.ndarray
    others_mean: np.ndarray
    effect: np.ndarray  # the difference of the two, over the root of their mean variance
    share: np.ndarray  # of the rows that are high, positive or have it
    others_share: np.ndarray

    @classmethod
    def of(cls, sample: Sample, labels: np.ndarray) -> "Traits":
        groups, values, source = np.minimum(labels[sample.rows], MOST_DESCRIBED), sample.values, sample.source
        shape = min(labels.max(), MOST_DESCRIBED) + 1, len(groups)
        members = sparse.csr_array((sample.weights, (groups, np.arange(len(groups)))), shape)
        if sparse.issparse(values):
            origin, known = np.zeros(1), members.sum(axis=1)[:, None]
            sums = [(members @ part).toarray() for part in (values, values * values, values > 0)]
        else:
            # Squares are summed about the middle, or those of dates and the like would cancel.
            origin, is_known = sample.bounds, np.isfinite(values)
            offsets = np.where(is_known, values - origin, 0)
            known, *sums = (members @ part for part in (is_known, offsets, offsets**2, offsets > 0))

        def own_and_others(total: np.ndarray) -> list[np.ndarray]:
            pairs = (total, known), (total.sum(axis=0) - total, known.sum(axis=0) - known)
            return [(part / np.where(count > 1e-6, count, np.nan))[:MOST_DESCRIBED] for part, count in pairs]

        (mean, others), (square, others_square), shares = map(own_and_others, sums)
        variance = (square - mean**2 + others_square - others**2) / 2
        # The floor keeps an effect finite where neither side varies.
        spread = np.sqrt(np.maximum(variance, 1e-4 * (mean - others) ** 2))
        effect = np.nan_to_num((mean - others) / np.where(spread > 1e-9 * np.abs(mean), spread, np.inf))
        return cls(
            source.kind,
            source.column,
            source.scale,
            sample.names,
            mean + origin,
            others + origin,
            effect,
            *shares,
        )

    @property
    def strength(self) -> np.ndarray:
        """For ranking: how well each column picks a group out. What is rare counts only by its presence."""
        if self.kind in (Kind.NUMBERS, Kind.MARKERS):
            return np.abs(self.effect)
        return np.nan_to_num(self.share - self.others_share) + 0.15 * self.effect.clip(-3, 3)

    def leading(self) -> "Traits":
        if len(self.names) <= _ALL_UP_TO:
            return self
        kept = np.unique(np.argsort(-self.strength, axis=1, kind="stable")[:, :_LEADERS])
        tables = {name: table[:, kept] for name, table in vars(self).items() if isinstance(table, np.ndarray)}
        return replace(self, names=[self.names[i] for i in kept], **tables)  # type: ignore[arg-type]


def _middles(typical: np.ndarray) -> np.ndarray:
    """Each column's median; or, if nothing lies above that, the next lower value."""
    ranked = np.sort(np.where(np.isfinite(typical), typical, np.nan), axis=0).astype(np.float64)
    known, columns = np.isfinite(ranked).sum(axis=0), np.arange(ranked.shape[1])
    median, top = (ranked[np.maximum(place, 0), columns] for place in ((known - 1) // 2, known - 1))
    lower = ranked[np.maximum((ranked < median).sum(axis=0) - 1, 0), columns]
    return np.nan_to_num(np.where(median < top, median, lower))


def _are_patterned(typical: np.ndarray, n_rows: int) -> np.ndarray:
    """Which columns vary with another. Any cut through independent ones has a high side and a low side."""
    if typical.shape[1] > _MOST_COMPARED:
        return np.ones(typical.shape[1], bool)
    middles = _middles(typical)
    signs = np.where(np.isfinite(typical), np.where(typical > middles, 1.0, -1.0), 0)
    signs -= signs.mean(axis=0)
    signs /= np.maximum(np.linalg.norm(signs, axis=0), 1e-9)
    agreement = np.abs(signs.T @ signs - np.eye(len(middles)))
    return agreement.max(axis=1, initial=0) > max(0.15, 4.5 / np.sqrt(n_rows))
