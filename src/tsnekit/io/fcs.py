"""Flow and mass cytometry files."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsnekit.io.columns import build_table
from tsnekit.io.table import Cytometry, ReadOptions, Source, Table, unique_names
from tsnekit.runtime.extras import import_extra

_ISOTOPE = re.compile(r"\(?[A-Z][a-z]?\d{2,3}\)?D[id]$")
_ACQUISITION = re.compile(
    r"(hdr-.*|time.*|(event|cell)[ _]?(length|#|count|num.*|id)|center|offset|width|residual|amplitude"
    r"|(pulse|trigger).*width|bead_?dist|bc_.*|mahalanobis.*"
    r"|(sample|file) ?_?(id|num.*)|(opt-?)?(t-?sne|umap).*)$",
    re.I,
)
_SCATTER = re.compile(r"([vbu]?(fsc?|ssc?)\d?)\b", re.I)
_QUALITY_CONTROL = re.compile(
    r"dna|bead|bckg|background|cisplatin|viab|live|dead|barcod|\bbc\d*\b|\beq\b", re.I
)


def read_fcs(source: Source, options: ReadOptions) -> Table:
    flowio = import_extra("flowio", "Reading .fcs")
    with source.open("rb") if isinstance(source, Path) else source as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Many instruments state the end of the data one byte late. Of several data sets, take the first.
        data = flowio.FlowData(file, ignore_offset_error=True, nextdata_offset=0)
    events = data.as_array(preprocess=True).astype(np.float32)
    detectors = [name.strip() for name in data.pnn_labels]
    stains = [name.strip() for name in data.pns_labels]
    names = unique_names(stain or detector for stain, detector in zip(stains, detectors, strict=True))
    mass = bool(re.search("cytof|helios|dvs", data.text.get("cyt", ""), re.I)) or any(
        map(_ISOTOPE.search, detectors)
    )

    table = build_table(zip(names, events.T, strict=True), len(events), options)
    roles = _roles(detectors, stains, mass)
    columns = {name: replace(table.columns[name], role=role) for name, role in zip(names, roles, strict=True)}
    channels, spillover = _spillover(data.text, detectors)
    cytometry = Cytometry(
        mass, dict(zip(names, detectors, strict=True)), [names[i] for i in channels], spillover
    )
    notes = ["The file holds several data sets; reading the first."] * bool(int(data.text.get("nextdata", 0)))
    return replace(table, columns=columns, cytometry=cytometry, notes=tuple(notes))


def _roles(detectors: list[str], stains: list[str], mass: bool) -> list[str]:
    """Why each channel is no marker; "" for a marker."""
    # A mass cytometer records every mass, and labels an unused one with its isotope alone.
    targets = [re.sub(r"^(\d{2,3}[A-Z][a-z]?|[A-Z][a-z]?\d{2,3}(Di)?)$", "", stain) for stain in stains]
    has_panel = mass and any(
        t for t, detector in zip(targets, detectors, strict=True) if _ISOTOPE.search(detector)
    )

    def role(detector: str, target: str) -> str:
        if _ACQUISITION.match(detector):
            return "acquisition"
        if _SCATTER.match(detector):
            return "scatter"
        if detector.endswith(("-H", "-W")) and f"{detector[:-2]}-A" in detectors:
            return "pulse shape"
        if mass and _QUALITY_CONTROL.search(f"{detector} {target}".replace("_", " ")):
            return "quality control"
        return "unstained" if has_panel and not target and _ISOTOPE.match(detector) else ""

    return [role(detector, target) for detector, target in zip(detectors, targets, strict=True)]


def _spillover(keywords: dict[str, str], detectors: list[str]) -> tuple[list[int], np.ndarray | None]:
    """The channels that the file's spillover matrix covers, and the matrix."""
    fields = [
        field.strip() for field in (keywords.get("spillover") or keywords.get("spill") or "0").split(",")
    ]
    n = int(fields[0] or 0)
    known = {str(i + 1): i for i in range(len(detectors))} | {name: i for i, name in enumerate(detectors)}
    if absent := [name for name in fields[1 : n + 1] if name not in known]:
        warnings.warn(
            f"Not compensated: the spillover matrix names {absent[0]}, which is no channel.", stacklevel=2
        )
    if absent or n == 0:
        return [], None
    return [known[name] for name in fields[1 : n + 1]], np.array(fields[n + 1 :], float).reshape(n, n)
