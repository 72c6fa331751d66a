"""A class for each row, as a fit keeps it for new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.distinct import DistinctRows

NO_LABEL = -1


@dataclass(frozen=True, eq=False)
class Labels:
    codes: np.ndarray  # places in `names`, or NO_LABEL
    names: list[str]

    @classmethod
    def of(cls, values: Any, n_rows: int) -> "Labels":
        """Of any sequence. None, NaN and empty text are no label."""
        import pandas as pd

        if not isinstance(values, cls):
            if np.ndim(values) != 1:
                raise ValueError(
                    f"Labels must be one value for each row, but have the shape {np.shape(values)}."
                )
            codes, found = pd.factorize(pd.Series(values).convert_dtypes(), sort=True)
            values = cls.merged(codes, [str(name) for name in found])
        if len(values.codes) != n_rows:
            raise ValueError(f"There are {len(values.codes):,} labels for {n_rows:,} rows.")
        return values

    @classmethod
    def merged(cls, codes: np.ndarray, names: list[str]) -> "Labels":
        """From names that may repeat, or be empty."""
        places = {name: place for place, name in enumerate(dict.fromkeys(filter(None, names)))}
        return cls(
            np.array([places.get(name, NO_LABEL) for name in [*names, ""]], np.int32)[codes], list(places)
        )

    def spelt(self, codes: np.ndarray | None = None, absent: str | None = None) -> np.ndarray:
        return np.array([*self.names, absent], object)[self.codes if codes is None else codes]

    def counts(self, groups: np.ndarray, n_groups: int) -> sparse.csr_array:
        """How many rows of each group have each label."""
        known = self.codes != NO_LABEL
        places = groups[known], self.codes[known]
        return sparse.csr_array((np.ones(known.sum()), places), (n_groups, max(1, len(self.names))))

    def shares(self, distinct: DistinctRows) -> sparse.csr_array:
        """For each distinct row, the share of each label among its copies."""
        counts = self.counts(distinct.inverse, len(distinct.first))
        return (sparse.diags_array(1 / np.maximum(counts.sum(axis=1), 1)) @ counts).tocsr()
