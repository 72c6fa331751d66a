"""How hard an approximate search must try, and how well it did. The true neighbours of a sample tell both."""

import numpy as np

SAMPLE = 400  # rows whose neighbours are found exactly; they give the recall to about 0.01
NEAREST = 10  # recall is that of so many, which shape the map most
LIST_SIZE = 160  # rows in a list: shorter lists cost more to choose among than they save
_SAMPLE_ERROR = 0.015  # the effort aims this far above the goal, so that a second search is rare
_LEAST_PROBES = 6  # a row in a corner between lists needs those on all sides
_COMPARED_PER_NEIGHBOR = 8  # at least, or the farther of the k would be any rows at all


def recall_goal(rows: int) -> float:
    """The share of the ten nearest to find. In a huge input, the eleventh nearest is all but as near."""
    return 0.95 if rows <= 3_000_000 else 0.9


def sufficient(needed: np.ndarray, rows: int, share: float = 1.0) -> int:
    """The effort that meets the goal, from what each true neighbour of a sample needs, nearest first.

    A stage that comes before the search may use up only a `share` of the misses that the goal allows.
    """
    misses = 1 - recall_goal(rows)
    nearest = np.quantile(needed[:, :NEAREST], 1 - share * (misses - _SAMPLE_ERROR))
    # All k hold the rest of P's mass, and may miss three times as many.
    return int(np.ceil(max(nearest, np.quantile(needed, 1 - share * 3 * misses))))


def enough_probes(needed: np.ndarray, rows: int, lists: int, k: int) -> int:
    return max(sufficient(needed, rows), _LEAST_PROBES, -(-_COMPARED_PER_NEIGHBOR * k * lists // rows))


def most_probes(compared: int, rows: int, lists: int, k: int) -> int:
    """So that a row meets about `compared` others. Data without structure would need all of them."""
    return int(np.ceil(min(max(compared, 30 * k) / rows, 1) * lists))


def recall_of(found: np.ndarray, true: np.ndarray, slack: float = 1e-4) -> float:
    """From tables of distances, so that one of several equally near rows is as good as another."""
    found, true = (np.sort(distances, axis=1)[:, :NEAREST] for distances in (found, true))
    return float((found <= true[:, -1:] * (1 + slack)).mean())
