"""The audit of a file's map, in the file's rows and the command's words."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from tsnekit.prepare.plan import Prepared
from tsnekit.trust.report import Report

_PARAMETER = re.compile(r"\b([a-z]+_[a-z]+|optimizer)\b(=)?")


def audit_of(prepared: Prepared, model: Any, full: bool) -> Report:
    """Rows count from 1, as on the page, and the advice names flags."""
    from tsnekit.trust.audit import audit  # it loads scikit-learn's clustering, which is slow

    features = prepared.features
    report = audit(features.values, model, full, row_names=np.flatnonzero(features.has_values) + 1)
    findings = [replace(finding, advice=_PARAMETER.sub(_flag, finding.advice)) for finding in report.findings]
    return replace(report, findings=findings)


def _flag(parameter: re.Match[str]) -> str:
    return f"--{parameter[1].replace('_', '-')}{' ' if parameter[2] else ''}"


def finding_lines(report: Report) -> list[str]:
    lines = [report.headline]
    for finding in report.findings:
        lines += [
            f"  {finding.code}: {finding.message}",
            f"    {finding.measurement}",
            f"    {finding.advice}",
        ]
    return lines
