"""Names for parts of a map that have no borders."""

from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from tsnekit.view.coded import one_per_row
from tsnekit.view.drawn import DrawnPoints, label_anchors

_MOST_REGIONS = 60  # more find no room


class Region(NamedTuple):
    point: int  # the drawn point in its middle
    name: str


def regions_of(regions: ArrayLike | None, points: DrawnPoints) -> list[Region]:
    """From a name for each row, or None. The largest first, without those that lie mixed with others."""
    if regions is None:
        return []
    names = one_per_row(regions, points.n_rows, "regions").iloc[points.rows]
    largest = names.value_counts().index[:_MOST_REGIONS]
    codes = pd.Index(list(largest)).get_indexer(names)
    codes[codes < 0] = len(largest)
    anchors = label_anchors(points.positions, codes, len(largest))
    return [Region(anchor.point, str(largest[code])) for code, anchor in anchors.items()]
