"""Whether the map shows anything at all."""

import numpy as np

from tsnekit.analysis.evidence import Evidence
from tsnekit.analysis.findings import Finding
from tsnekit.layout.start import classical_mds
from tsnekit.quality.neighborhoods import from_ranks

_SPECK = 0.02  # of the map's width: a dozen pixels of a figure
_FEW_DOTS = 30  # of a pixel or two each
_SCORED = 200  # rows at most; they give trustworthiness to about 0.02
_LEAST_TRUST = 0.7  # chance gives 0.5, and default maps of real data 0.8 or more


def collapsed(evidence: Evidence) -> Finding:
    """To a dot, a few dots or a line."""
    Y, run = evidence.mapped.map.X, evidence.known_run
    width = float(np.ptp(Y, axis=0).max()) or 1.0
    some = Y[evidence.rows(5000)].astype(np.float64)
    some -= np.median(some, axis=0)
    core, radius = np.quantile(np.linalg.norm(some, axis=1), [0.5, 0.9])
    bulk = min(2 * radius / width, 1)
    if bulk < _SPECK:
        return Finding.of("collapsed", f"Nine points in ten span {bulk:.1%} of the map's width.", bulk, True)
    # At a perplexity near the number of rows, all are meant to be alike.
    if run and run.settings.kernel == "student" and core < 0.5 and 3 * evidence.perplexities.max() < len(Y):
        measurement = f"Half the points lie within {core:.2g} of its middle, where 1 still counts as near."
        return Finding.of("collapsed", measurement, core, True)
    counts = np.sort(np.unique(np.rint(some / (width * _SPECK / 8)), axis=0, return_counts=True)[1])[::-1]
    if (dots := np.searchsorted(counts.cumsum(), 0.9 * len(some)) + 1) <= min(_FEW_DOTS, len(some) / 20):
        return Finding.of(
            "collapsed", f"Nine points in ten are drawn in just {dots} places.", int(dots), True
        )
    thinness = _thinness(some)
    # Groups along a line make a thin map with good reason.
    if thinness < _SPECK / 4 and not evidence.mapped.data.metric.is_graph:
        true = _thinness(classical_mds(evidence.true_lengths, 2, evidence.seed)[0])
        measurement = f"The map is {thinness:.1%} as wide as it is long, and the data {true:.0%}."
        return Finding.of("collapsed", measurement, thinness, true > 5 * _SPECK)
    return Finding.of("collapsed", f"Nine points in ten span {bulk:.0%} of the map's width.", bulk, False)


def _thinness(points: np.ndarray) -> float:
    """The spread along the second principal axis over that along the first; 1 for a map of one dimension."""
    spreads = np.linalg.svdvals(points - points.mean(axis=0))
    return float(spreads[1] / (spreads[0] or np.inf)) if len(spreads) > 1 else 1.0


def neighbors_lost(evidence: Evidence) -> Finding:
    """A partner's rank among all rows is estimated from its rank in the sample."""
    data, n, stride = evidence.data, len(evidence.mapped), len(evidence.sample) // _SCORED + 1
    rows, rivals = evidence.sample[::stride], evidence.true_lengths[::stride]
    partners = evidence.map_neighbors[rows, :5]
    lengths = data.lengths(data.distances_to(partners.ravel())(rows)).reshape(len(rows), *partners.shape)
    nearer = (rivals[:, None] < lengths[range(len(rows)), range(len(rows)), :, None]).mean(axis=2)
    trust = float(from_ranks(nearer * n, n).mean())
    measurement = f"Trustworthiness is {trust:.2f}, where 0.5 is chance and 1 is perfect."
    return Finding.of("neighbors-lost", measurement, trust, trust < _LEAST_TRUST)
