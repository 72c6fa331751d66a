"""A finished fit: its map, and what new points are placed against."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tsnekit.backends.protocol import Data
from tsnekit.graph.principal import Projection
from tsnekit.graph.records import Affinities, Neighbors
from tsnekit.pipeline.labels import Labels
from tsnekit.pipeline.settings import FitSettings
from tsnekit.runtime.gpu import to_host

if TYPE_CHECKING:
    from tsnekit.prepare.recipe import Recipe


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    asked: FitSettings
    settings: FitSettings  # the same, with the perplexity that was used
    embedding: np.ndarray  # a position for each row, repeats included
    kl_divergence: float
    steps: int
    outcome: str
    neighbor_recall: float
    learning_rate: float  # the classic optimiser's
    data: Data
    projection: Projection | None = None  # what `pca` did to the rows
    feature_names: list[str] | None = None
    recipe: "Recipe | None" = None  # how a table became the data
    # What new rows are told of themselves.
    groups: Labels | None = None
    labels: dict[str, Labels] = field(default_factory=dict)
    # These are of the distinct rows, and there only if the search ran in this process's own memory.
    nearest: Neighbors | None = None  # the first few, in order
    neighbors: Neighbors | None = None  # all of them, and P, if the fit was asked to keep its graph
    affinities: Affinities | None = None

    @cached_property
    def built(self) -> dict[Any, Any]:
        """What has been built from this fit, such as each device's index. It is never copied or stored."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        state = {part.name: getattr(self, part.name) for part in fields(self)}
        return state | {"data": replace(self.data, values=to_host(self.data.values))}
