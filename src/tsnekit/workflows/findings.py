"""The audit of a file's map, in the file's rows."""

import numpy as np

from tsnekit.analysis.audit import audit
from tsnekit.analysis.groups.record import Groups
from tsnekit.analysis.report import Report
from tsnekit.pipeline.labels import Labels
from tsnekit.pipeline.record import Fit
from tsnekit.prepare.prepared import Prepared
from tsnekit.quality.points import MappedData


def audit_of(
    prepared: Prepared, points: MappedData, fit: Fit, full: bool, labels: Labels | None, groups: Groups | None
) -> Report:
    """Rows count from 1, as on the page."""
    features = prepared.features
    return audit(
        points,
        fit,
        full,
        row_names=np.flatnonzero(features.has_values) + 1,
        labels=labels,
        groups=groups,
    )


def finding_lines(report: Report) -> list[str]:
    lines = [report.headline]
    for finding in report.findings:
        lines += [
            f"  {finding.code}: {finding.message}",
            f"    {finding.measurement}",
            f"    {finding.advice}",
        ]
    if report.held:
        lines += [f"  {heading}: {text}." for heading, text in report.held.sentences().items()]
    return [*lines, *(f"  {line}" for line in report.not_checked)]
