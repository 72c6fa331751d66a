"""The user's own data, in the forms from which groups get their names."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.pipeline.labels import NO_LABEL, Labels


class Kind(StrEnum):
    NUMBERS = "numbers"
    MARKERS = "markers"
    GENES = "genes"
    WORDS = "words"
    CATEGORIES = "categories"


@dataclass(frozen=True)
class Descriptors:
    """Named columns of one kind."""

    kind: Kind
    read: Callable[[np.ndarray], tuple[Any, list[str]]]
    """For some rising rows: their values, dense with NaN for gaps or else sparse, and the columns' names."""
    width: float
    """About how many values a row stores."""
    column: str = ""
    """The table's column that holds these words or categories."""
    scale: str = ""
    """That of the values, if they are not as the file has them."""

    @classmethod
    def of_matrix(cls, kind: Kind, values: Any, names: list[str]) -> "Descriptors":
        return cls(kind, lambda rows: (values[rows], names), values.size / values.shape[0])

    @classmethod
    def of_labels(cls, column: str, labels: Labels) -> "Descriptors":
        def read(rows: np.ndarray) -> tuple[Any, list[str]]:
            codes = labels.codes[rows]
            places = np.flatnonzero(codes != NO_LABEL), codes[codes != NO_LABEL]
            return sparse.csr_array(
                (np.ones(len(places[0])), places), (len(rows), len(labels.names))
            ), labels.names

        return cls(Kind.CATEGORIES, read, 1, column)
