"""The same data fitted again, from other starts and at other perplexities."""

from itertools import combinations

import numpy as np

from tsnekit.quality.layouts import align, procrustes
from tsnekit.runtime import progress
from tsnekit.trust.evidence import Evidence
from tsnekit.trust.findings import Finding

STARTS = 6
_PERPLEXITY_STEP = 3
_DIFFERENT = 0.05  # a Procrustes distance; maps that look alike lie under 0.02


def from_random_starts(evidence: Evidence) -> dict[str, np.ndarray]:
    changes = {
        f"random start {start + 1}": {"init": "random", "random_state": evidence.seed + start}
        for start in range(STARTS)
    }
    return _aligned_refits(evidence, "Other starts", changes)


def at_other_perplexities(evidence: Evidence) -> dict[str, np.ndarray]:
    own, most = evidence.perplexity, (len(evidence.mapping) - 1) // 2
    others = {round(own / _PERPLEXITY_STEP), min(round(own * _PERPLEXITY_STEP), most)} - {0, own}
    if own < 10:  # the lower one would only break up further
        others = {min(perplexity, most) for perplexity in (round(own * _PERPLEXITY_STEP), 30)} - {0, own}
    changes = {
        f"perplexity {perplexity}": {"perplexity": perplexity, "random_state": evidence.seed}
        for perplexity in sorted(others)
    }
    return _aligned_refits(evidence, "Perplexities", changes)


def _aligned_refits(evidence: Evidence, title: str, changes: dict[str, dict]) -> dict[str, np.ndarray]:
    advance, maps = progress.bar(title, len(changes)), {}
    for name, change in changes.items():
        maps[name] = align(evidence.refit(**change).embedding_, evidence.model.embedding_)
        advance()
    return maps


def unstable(evidence: Evidence, starts: dict[str, np.ndarray]) -> Finding:
    maps = [evidence.mapping.distinct.take(Y) for Y in starts.values()]
    distances = [procrustes(a, b) for a, b in combinations(maps, 2)]
    measurement = (
        f"Maps from {len(maps)} random starts lie up to {max(distances):.2f} apart (median "
        f"{np.median(distances):.2f}) by Procrustes distance, where 0 is the same map and 1 an unrelated one."
    )
    return Finding("unstable", measurement, float(max(distances)), max(distances) > _DIFFERENT)
