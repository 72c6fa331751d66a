"""The same data fitted again, from other starts and at other perplexities."""

from itertools import combinations

import numpy as np

from tsnekit.graph.perplexity import DEFAULT_PERPLEXITY
from tsnekit.quality.layouts import align, procrustes
from tsnekit.trust.evidence import Evidence
from tsnekit.trust.findings import Finding

STARTS = 6
_PERPLEXITY_STEP = 3
_DIFFERENT = 0.02  # a Procrustes distance, at which points move by a seventh of the map's radius


def from_random_starts(evidence: Evidence) -> dict[str, np.ndarray]:
    changes = {
        f"random start {start + 1}": {"init": "random", "random_state": evidence.seed + start}
        for start in range(STARTS)
    }
    return _aligned_refits(evidence, changes)


def at_other_perplexities(evidence: Evidence) -> dict[str, np.ndarray]:
    own, most = evidence.perplexity, (len(evidence.mapping) - 1) // 2
    # Below a low perplexity, the map would only break up further.
    wanted = own * _PERPLEXITY_STEP, own / _PERPLEXITY_STEP if own >= 10 else DEFAULT_PERPLEXITY
    others = {min(round(perplexity), most) for perplexity in wanted} - {0, own}
    changes = {
        f"perplexity {perplexity}": {"perplexity": perplexity, "random_state": evidence.seed}
        for perplexity in sorted(others)
    }
    return _aligned_refits(evidence, changes)


def _aligned_refits(evidence: Evidence, changes: dict[str, dict]) -> dict[str, np.ndarray]:
    own = evidence.model.embedding_
    return {name: align(evidence.refit(**change).embedding_, own) for name, change in changes.items()}


def unstable(evidence: Evidence, starts: dict[str, np.ndarray]) -> Finding:
    maps = [evidence.mapping.distinct.take(Y) for Y in starts.values()]
    distances = [procrustes(a, b) for a, b in combinations(maps, 2)]
    measurement = (
        f"Maps from {len(maps)} random starts lie up to {max(distances):.2f} apart (median "
        f"{np.median(distances):.2f}) by Procrustes distance, where 0 is the same map and 1 an unrelated one."
    )
    return Finding.of("unstable", measurement, float(max(distances)), max(distances) > _DIFFERENT)
