"""The same data fitted again, from other starts and at other perplexities."""

from itertools import combinations

import numpy as np

from tsnekit.analysis.evidence import Evidence
from tsnekit.analysis.findings import Finding
from tsnekit.graph.perplexity import DEFAULT_PERPLEXITY
from tsnekit.quality.layouts import align, procrustes

_STARTS = 4
_PERPLEXITY_STEP = 3
_DIFFERENT = 0.1  # a Procrustes distance; leaving rows out moves a map that has one shape by about 0.05
_STRONG_STAGE_FROM = 1000  # rows; so much exaggeration would press a smaller map into a line


def from_random_starts(evidence: Evidence) -> dict[str, np.ndarray]:
    """Each start goes without another quarter of the rows, which are NaN in its map.

    With all rows, a good optimiser often finds one folding again and again, although a few rows decide it.
    """
    mapped = evidence.mapped
    rows = evidence.rows(len(mapped))
    left_out = np.random.default_rng(evidence.seed).permutation(len(rows)) % _STARTS
    maps = {}
    for start in range(_STARTS):
        kept = rows[left_out != start]
        Y = np.full(mapped.map.X.shape, np.nan)
        Y[kept] = align(_annealed(evidence, kept, evidence.seed + start), mapped.map.X[kept])
        maps[f"random start {start + 1}"] = Y[mapped.distinct.inverse]
    return maps


def _annealed(evidence: Evidence, rows: np.ndarray, seed: int) -> np.ndarray:
    """Lowers the exaggeration in stages, so that a twist from a hasty start is not blamed on the data."""
    X, final = evidence.mapped.data.take(rows).X, evidence.run.settings.exaggeration
    common = {"optimizer": "auto", "learning_rate": "auto", "random_state": seed}
    if np.max(evidence.perplexities) > len(rows) / 2:
        common["perplexity"] = len(rows) / 2
    stages = [(12, 1000)] * (len(evidence.mapped) > _STRONG_STAGE_FROM) + [(3, 150), (final, 1000)]
    Y: str | np.ndarray = "random"
    earlier = 12.0
    for exaggeration, steps in stages:
        changes = {"exaggeration": exaggeration, "early_exaggeration": earlier, "max_iter": steps}
        Y, earlier = evidence.refit(X, init=Y, **changes, **common).embedding, exaggeration
    return np.asarray(Y)


def at_other_perplexities(evidence: Evidence) -> dict[str, np.ndarray]:
    own, most = evidence.perplexities.min(), (len(evidence.mapped) - 1) // 2
    # Below a low perplexity, the map would only break up further.
    wanted = own * _PERPLEXITY_STEP, own / _PERPLEXITY_STEP if own >= 10 else DEFAULT_PERPLEXITY
    return {
        f"perplexity {other}": align(
            evidence.refit(evidence.X, perplexity=other, random_state=evidence.seed).embedding,
            evidence.whole_map,
        )
        for other in sorted({min(round(perplexity), most) for perplexity in wanted} - {own})
    }


def unstable(evidence: Evidence, starts: dict[str, np.ndarray]) -> Finding:
    def apart(A: np.ndarray, B: np.ndarray) -> float:
        shared = np.isfinite(A + B).all(axis=1)
        return procrustes(A[shared], B[shared])

    maps = [evidence.mapped.distinct.take(Y) for Y in starts.values()]
    distance = np.mean([apart(*pair) for pair in combinations(maps, 2)])
    measurement = (
        f"{len(maps)} refits from random starts, each without a quarter of the rows, lie {distance:.2f} "
        "apart by Procrustes distance, where 0 is the same map and 1 an unrelated one."
    )
    if evidence.run.settings.starts_from(
        "random"
    ):  # then this map is one more such start, and may be the odd one
        own = np.mean([apart(evidence.mapped.map.X, Y) for Y in maps])
        distance, measurement = max(distance, own), f"{measurement} This map lies {own:.2f} from them."
    return Finding.of("unstable", measurement, float(distance), bool(distance > _DIFFERENT))
