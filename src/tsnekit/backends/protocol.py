"""What the pipeline asks of a back end: the stages that read the data, and the loops of the layout."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from tsnekit.graph.distinct import DistinctRows
from tsnekit.graph.index import Index
from tsnekit.graph.metric import Metric
from tsnekit.graph.perplexity import Perplexity
from tsnekit.graph.principal import Projection
from tsnekit.graph.records import Affinities, Neighbors
from tsnekit.graph.rows import Matrix
from tsnekit.layout.loops import Loops
from tsnekit.layout.settings import Settings

Shared = TypeVar("Shared")


@dataclass(frozen=True, eq=False)
class Data:
    """Checked rows, in the form in which a back end works on them."""

    values: Matrix
    # For rows that are not in this process, fingerprints stand in, and a fit keeps only a sample.
    fingerprints: np.ndarray | None = None
    sampled_rows: np.ndarray | None = None

    @property
    def keys(self) -> Matrix:
        """A row for each row of the data, equal where those are."""
        return self.values if self.fingerprints is None else self.fingerprints


class Backend(Protocol):
    loops: Loops
    overlaps_stages: bool  # whether two stages may run at once, on two threads

    def session(self) -> AbstractContextManager[None]:
        """All other calls are made within this."""

    def load(self, X: Any, metric: Metric, copied: bool, pca: int | None) -> Data:
        """Check a user's rows, and that there is room for them. `copied` says that `keep` will copy them."""

    def hashes(self, X: Matrix) -> np.ndarray:
        """As `graph.distinct.row_hashes`."""

    def require_room(self, data: Data, metric: Metric, n: int, k: int, kept: int, settings: Settings) -> None:
        """For a map of n distinct rows with k neighbours each, of which P keeps `kept`."""

    def without_repeats(self, X: Matrix, distinct: DistinctRows, metric: Metric) -> Matrix: ...

    def project(self, X: Matrix, components: int, seed: int) -> tuple[Projection, Matrix]: ...

    def graph(
        self, X: Matrix, metric: Metric, k: int, perplexity: Perplexity, seed: int
    ) -> tuple[Neighbors | None, Affinities]:
        """The neighbours, if they are in this process, and P."""

    def guide(self, X: Matrix, metric: Metric, dimensions: int, seed: int, held: bool) -> np.ndarray | None:
        """As `layout.start.large_scale_layout`."""

    def keep(self, data: Data, distinct: DistinctRows, copied: bool) -> Data:
        """What a fit holds on to, for new points."""

    def in_form_of(self, X: Any, result: np.ndarray) -> Any:
        """A result, as the kind of array that the user gave."""

    def map_rows(
        self, answer: Callable[[Shared, Any, int], np.ndarray], shared: Shared, X: Any, like: np.ndarray
    ) -> Any:
        """`answer(shared, rows, the first one's number)` for all of X. It gives rows like those of `like`."""

    def checked(self, X: Any, metric: Metric, first_row: int) -> Matrix:
        """`load`, for a block of new rows."""

    def fetch(self, X: Matrix) -> Matrix:
        """Rows that any back end kept, for `index`."""

    def index(self, X: Matrix, metric: Metric) -> Index: ...
