"""The result of an audit."""

import textwrap
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tsnekit.analysis.findings import Finding
from tsnekit.quality.estimate import ALL_ROWS_UP_TO
from tsnekit.quality.neighborhoods import shared_share
from tsnekit.quality.points import MappedData
from tsnekit.runtime import parallel

_NEIGHBORS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    findings: list[Finding]  # the checks that fired, gravest first
    passed: list[Finding]
    skipped: dict[str, str]  # code -> why it had nothing to measure
    maps: dict[str, np.ndarray]  # after a full audit: the map, and the refits turned to lie over it
    _mapped: MappedData
    _n_jobs: int | None = field(default=None)

    @property
    def codes(self) -> list[str]:
        return [finding.code for finding in self.findings]

    @property
    def headline(self) -> str:
        found, run = len(self.findings), len(self.findings) + len(self.passed)
        return f"Audit: {found or 'no'} finding{'s' * (found != 1)} from {run} check{'s' * (run != 1)}."

    @property
    def neighbors(self) -> np.ndarray:
        """For each row, the row numbers of its ten nearest distinct rows in the data; −1 for none.

        The first use of this or of `reliability` searches all rows, as a fit does.
        """
        true, distinct = self._neighborhoods[0], self._mapped.distinct
        return np.where(true < 0, -1, distinct.first[true])[distinct.inverse]

    @property
    def reliability(self) -> np.ndarray:
        """For each row, the share of its `neighbors` that are among its ten nearest in the map."""
        return self._neighborhoods[1][self._mapped.distinct.inverse]

    @cached_property
    def _neighborhoods(self) -> tuple[np.ndarray, np.ndarray]:
        n = len(self._mapped)
        if n == 1:
            return np.full((1, 1), -1), np.ones(1)
        rows, k = np.arange(n), min(_NEIGHBORS, n - 1)
        with parallel.threads(self._n_jobs):
            true = self._mapped.data.nearest(rows, k, exact=n <= ALL_ROWS_UP_TO)
            return true, shared_share(true, self._mapped.map.nearest(rows, k))

    def __repr__(self) -> str:
        lines = [self.headline]
        for finding in self.findings:
            lines += ["", _wrapped(f"{finding.code}: {finding.message}", "")]
            lines += [_wrapped(f"Measured: {finding.measurement}"), _wrapped(f"Try: {finding.advice}")]
        lines.append("")
        if self.passed:
            lines.append(_wrapped(f"Passed: {', '.join(finding.code for finding in self.passed)}.", ""))
        for reason in dict.fromkeys(self.skipped.values()):
            codes = ", ".join(code for code, why in self.skipped.items() if why == reason)
            lines.append(_wrapped(f"Not checked: {codes}. {reason}", ""))
        return "\n".join(lines)


def _wrapped(text: str, indent: str = "  ") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent="    ", break_on_hyphens=False)
