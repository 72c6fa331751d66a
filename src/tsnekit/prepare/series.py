"""Finds numbered series of columns, such as PC1 to PC50, which are one array written out."""

import re
from collections import defaultdict
from itertools import pairwise

LONG = 10

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_COMPONENTS = re.compile(r"(x?[_ ]?pca?|dim|dimension|comp|component|emb|embedding|latent)[_. -]?#")


def numbered_series(names: list[str]) -> list[list[str]]:
    """The series among the numeric columns `names` that alone should be the features."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in names:
        groups[_NUMBER.sub("#", name.lower())].append(name)
    runs = {pattern: group for pattern, group in groups.items() if _is_run(pattern, group)}
    if components := [group for pattern, group in runs.items() if _COMPONENTS.fullmatch(pattern)]:
        longest = max(components, key=len)
        if len(longest) >= LONG or 2 * len(longest) >= len(names):
            return [longest]
    chosen = [group for group in runs.values() if len(group) >= LONG or len(group) == len(names)]
    # KRT1 to KRT20 among a thousand other genes are no array.
    return chosen if 2 * sum(map(len, chosen)) >= len(names) else []


def are_components(names: list[str]) -> bool:
    """Whether the names say that the columns' spreads are meant: PC1, dim_2, emb3."""
    return all(_COMPONENTS.fullmatch(_NUMBER.sub("#", name.lower())) for name in names)


def _is_run(pattern: str, names: list[str]) -> bool:
    """Whether the numbers count up with few gaps, unlike those of CD3, CD8 and CD45."""
    if len(names) < 2 or "#" not in pattern:
        return False
    if pattern == "#" or pattern.count("#") > 1:
        return True
    numbers = sorted(float(_NUMBER.findall(name)[0]) for name in names)
    step = min(b - a for a, b in pairwise(numbers))
    return (step == 1 or len(names) >= LONG) and numbers[-1] - numbers[0] <= 1.25 * step * (len(names) - 1)
