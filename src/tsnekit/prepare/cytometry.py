"""Chooses a cytometry file's markers, their compensation and their scale."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tsnekit.io.table import Cytometry, Table

MASS_COFACTOR = 5.0
FLOW_COFACTOR = 150.0

_ISOTOPE = re.compile(r"\(?[A-Z][a-z]?\d{2,3}\)?D[id]$")
_ACQUISITION = re.compile(
    r"(hdr-.*|time.*|(event|entry)[ _]?(length|#|count|num.*|id)|center|offset|width|residual|amplitude"
    r"|(pulse|trigger).*width|bead_?dist|bc_.*|mahalanobis.*"
    r"|(sample|file) ?_?(id|num.*)|(opt-?)?(t-?sne|umap).*)$",
    re.I,
)
_SCATTER = re.compile(r"([vbu]?(fsc?|ssc?)\d?)\b", re.I)
_QUALITY_CONTROL = re.compile(
    r"dna|bead|bckg|background|cisplatin|viab|live|dead|barcod|\bbc\d*\b|\beq\b", re.I
)


@dataclass(frozen=True)
class MarkerTransform:
    """From a cytometer's channels to the values that are mapped. Fields are JSON values or arrays."""

    markers: list[str]
    spillover_columns: list[str] = field(default_factory=list)
    spillover: np.ndarray | None = None
    compensate: bool = True
    cofactors: list[float] | None = None

    @classmethod
    def of_version1(
        cls, markers: list[str], spillover_columns: list[str], spillover: np.ndarray | None, cofactor: float
    ) -> "MarkerTransform":
        return cls(markers, spillover_columns, spillover, True, [cofactor] * len(markers))

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys([*self.markers, *self.spillover_columns]))

    def apply(self, table: Table, read: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        # A cytometer's file knows best how its own channels spill over.
        own = table.cytometry if table.cytometry and table.cytometry.spillover is not None else self
        if own.spillover is None or not self.compensate:
            values = read(self.markers)
        else:
            names = list(dict.fromkeys([*self.markers, *own.spillover_columns]))
            values = read(names)
            spilt = [names.index(name) for name in own.spillover_columns]
            # Row by row, because the rounding of a matrix product depends on its size.
            rows = np.ascontiguousarray(values[:, spilt])[:, None]
            values[:, spilt] = (rows @ np.linalg.inv(own.spillover))[:, 0]
            values = values[:, : len(self.markers)]
        return np.arcsinh(values / np.array(self.cofactors, values.dtype)) if self.cofactors else values

    def scale_name(self, marker: str) -> str:
        return "arcsinh" if self.cofactors else ""

    def steps(self) -> list[str]:
        steps = ["the file's compensation"] * (self.spillover is not None)
        return steps + [f"arcsinh with cofactor {cofactor:g}" for cofactor in (self.cofactors or [])[:1]]


def choose_transform(
    table: Table,
    markers: list[str],
    cofactor: Sequence[str] = (),
    compensate: bool = True,
    arcsinh: bool = True,
) -> MarkerTransform:
    file = table.cytometry
    assert file
    value = float(cofactor[0]) if cofactor else MASS_COFACTOR if is_mass(file) else FLOW_COFACTOR
    columns, spillover = (file.spillover_columns, file.spillover) if compensate else ([], None)
    return MarkerTransform(
        markers, columns, spillover, compensate, [value] * len(markers) if arcsinh else None
    )


def is_mass(file: Cytometry) -> bool:
    named = re.search("cytof|helios|dvs", file.keywords.get("$CYT", ""), re.I)
    return bool(named) or any(_ISOTOPE.search(channel.detector) for channel in file.channels.values())


def marker_aliases(table: Table) -> list[tuple[str, str]]:
    """Each column beside another name that it answers to."""
    channels = table.cytometry.channels if table.cytometry else {}
    return [(name, channel.detector) for name, channel in channels.items()]


def channel_roles(table: Table) -> dict[str, str]:
    """Why each channel is no marker; "" for a marker."""
    assert table.cytometry
    channels = table.cytometry.channels
    detectors, stains = [c.detector for c in channels.values()], [c.stain for c in channels.values()]
    return dict(zip(channels, _roles(detectors, stains, is_mass(table.cytometry)), strict=True))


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
