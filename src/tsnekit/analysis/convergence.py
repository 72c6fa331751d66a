"""Whether the optimiser did its job."""

import math

import numpy as np

from tsnekit.analysis.evidence import Evidence
from tsnekit.analysis.findings import Finding, NotApplicable
from tsnekit.layout.settings import Settings

_MARGIN = 0.25  # of KL, over that of a map with all points in one place
_MORE_STEPS = 30
_LEAST_FALL, _LEAST_SHARE = 0.02, 0.05  # of KL; settled maps fall by under 0.01 or 2 %
_LEAST_SHARE_IF_ANCHORED = 0.2  # letting go of the anchors alone gains up to 13 %, at low perplexities
_CHEAP_SEARCH = 7e7  # multiplications; beyond this the audit would cost over half a default fit
_LONGEST_SPACING = 3.0  # between nearest points in a settled map, in the kernel's units


def diverged(evidence: Evidence) -> Finding:
    run, data = evidence.run, evidence.mapped.data
    kl = run.kl_divergence
    if run.outcome == "diverged" or not math.isfinite(kl):
        return Finding.of("diverged", f"The map overflowed after step {run.steps}.", math.inf, True)
    if _is_repaired(run.settings):
        return Finding.of("diverged", "The map stayed finite.", kl, False)
    # A map with all points in one place has a uniform Q, and P's entropy is at least log(n × perplexity).
    choices = min(
        evidence.perplexities.min(), np.diff(data.X.indptr).min() if data.metric.is_graph else math.inf
    )
    no_map = max(0, math.log(max(len(data) - 1, 1) / max(choices, 1)))
    measurement = f"KL is {kl:.3g}; with all points in one place it would be at most {no_map:.3g}."
    return Finding.of("diverged", measurement, kl, kl > no_map + _MARGIN)


def not_converged(evidence: Evidence) -> Finding:
    """Takes a few more steps with the default optimiser, and sees how far KL falls."""
    run, mapped = evidence.run, evidence.mapped
    if diverged(evidence).fired:
        return Finding.of("not-converged", "The run ended on a map that is worse than none.", 1.0, True)
    if _ran_default_schedule(evidence):
        if _is_repaired(run.settings):
            raise NotApplicable("The default optimiser ran its whole schedule, and KL was not its only aim.")
        if len(mapped) * mapped.data.query_cost > _CHEAP_SEARCH:
            raise NotApplicable("The default optimiser ran its whole schedule; more steps need a new search.")
    polished = evidence.refit(
        evidence.X,
        init=_within_reach(evidence)[mapped.distinct.inverse],
        max_iter=_MORE_STEPS,
        optimizer="auto",
        learning_rate="auto",
        early_exaggeration=max(1, run.settings.exaggeration),
        random_state=evidence.seed,
    )
    before, after = run.kl_divergence, polished.kl_divergence
    share = (before - after) / max(before, 1e-9)
    measurement = f"{_MORE_STEPS} more steps take KL from {before:.3f} to {after:.3f}."
    is_anchored = _ran_default_schedule(evidence) and run.settings.separation_for(len(mapped))
    least = _LEAST_SHARE_IF_ANCHORED if is_anchored else _LEAST_SHARE
    return Finding.of("not-converged", measurement, share, before - after > _LEAST_FALL and share > least)


def _is_repaired(settings: Settings) -> bool:
    """A repair gives up some KL on purpose."""
    return bool(settings.global_weight or settings.density_weight)


def _ran_default_schedule(evidence: Evidence) -> bool:
    settings, has_ended = evidence.run.settings, evidence.run.outcome in ("finished", "converged")
    return has_ended and not settings.is_classic and settings.max_iter >= Settings.max_iter


def _within_reach(evidence: Evidence) -> np.ndarray:
    """The map, drawn in if overshooting steps have flung it farther than a few steps can come back."""
    Y = evidence.mapped.map.X - np.median(evidence.mapped.map.X, axis=0)
    radii = np.linalg.norm(Y, axis=1, keepdims=True)
    Y = Y / np.maximum(radii / (2 * np.quantile(radii, 0.9) or np.inf), 1)
    rows = evidence.rows(300)
    spacing = np.median(np.linalg.norm(Y[evidence.mapped.map.nearest(rows, 1)[:, 0]] - Y[rows], axis=1))
    return Y / spacing if spacing > _LONGEST_SPACING else Y
