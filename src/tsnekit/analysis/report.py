"""The result of an audit."""

import textwrap
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tsnekit.analysis.evidence import Evidence
from tsnekit.analysis.findings import Finding
from tsnekit.analysis.groups.held import Held
from tsnekit.analysis.groups.record import Groups
from tsnekit.quality.neighborhoods import shared_share
from tsnekit.runtime import parallel


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What `audit` found. Print it to read it.

    Attributes
    ----------
    findings : list of Finding
        The checks that fired, gravest first, each with its `code`, `message`, `measurement`, `value` and
        `advice`.
    passed : list of Finding
        The other checks that ran.
    skipped : dict
        By its code, why each of the rest could not run.
    maps : dict
        After a full audit, the map and the refits, turned to lie over it.
    groups : Groups or None
        Those that were given, or that a full audit found.
    held : Held or None
        After a full audit, by their numbers: the `groups` that stayed together in all refits, the
        `adjacencies` of this map that all refits share, and its `chance_adjacencies`.

    Examples
    --------
    >>> import tsnekit
    >>> X = tsnekit.datasets.blobs().X
    >>> tsnekit.audit(X, tsnekit.TSNE(random_state=0).fit(X)).headline
    'Audit: no findings from the 10 checks that ran; 1 could not.'
    """

    findings: list[Finding]
    passed: list[Finding]
    skipped: dict[str, str]
    maps: dict[str, np.ndarray]
    groups: Groups | None
    held: Held | None
    _evidence: Evidence
    _n_jobs: int | None = field(default=None)

    @property
    def codes(self) -> list[str]:
        """Those of the findings."""
        return [finding.code for finding in self.findings]

    @property
    def headline(self) -> str:
        """The numbers of findings, and of checks that did and did not run."""
        found, ran = len(self.findings), len(self.findings) + len(self.passed)
        if not ran:
            return "Audit: no check could run."
        findings, checks = f"{found or 'no'} finding{'s' * (found != 1)}", f"{ran} check{'s' * (ran != 1)}"
        if not self.skipped:
            return f"Audit: {findings} from {checks}."
        return f"Audit: {findings} from the {checks} that ran; {len(self.skipped)} could not."

    @property
    def not_checked(self) -> list[str]:
        """A line for each reason in `skipped`."""
        return [
            f"Not checked: {', '.join(code for code, why in self.skipped.items() if why == reason)}. {reason}"
            for reason in dict.fromkeys(self.skipped.values())
        ]

    @property
    def neighbors(self) -> np.ndarray:
        """For each row, the row numbers of its ten nearest distinct rows in the data; −1 for none."""
        true, distinct = self._neighborhoods[0], self._evidence.mapped.distinct
        return np.where(true < 0, -1, distinct.first[true])[distinct.inverse]

    @property
    def reliability(self) -> np.ndarray:
        """For each row, the share of its `neighbors` that are among its ten nearest in the map."""
        return self._neighborhoods[1][self._evidence.mapped.distinct.inverse]

    @cached_property
    def _neighborhoods(self) -> tuple[np.ndarray, np.ndarray]:
        if len(self._evidence.mapped) == 1:
            return np.full((1, 1), -1), np.ones(1)
        with parallel.threads(self._n_jobs):
            true = self._evidence.true_neighbors
            return true, shared_share(true, self._evidence.map_neighbors)

    def __repr__(self) -> str:
        lines = [self.headline]
        for finding in self.findings:
            lines += ["", _wrapped(f"{finding.code}: {finding.message}", "")]
            lines += [_wrapped(f"Measured: {finding.measurement}"), _wrapped(finding.advice)]
        lines.append("")
        lines += [
            _wrapped(f"{heading}: {text}.", "")
            for heading, text in (self.held.sentences() if self.held else {}).items()
        ]
        if self.passed:
            lines.append(_wrapped(f"Passed: {', '.join(finding.code for finding in self.passed)}.", ""))
        return "\n".join([*lines, *(_wrapped(line, "") for line in self.not_checked)])


def _wrapped(text: str, indent: str = "  ") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent="    ", break_on_hyphens=False)
