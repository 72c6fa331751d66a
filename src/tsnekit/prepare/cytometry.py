"""Chooses a cytometry file's markers, their compensation and their scale."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tsnekit.io.detectors import parse_detector
from tsnekit.io.table import Channel, Table, listed, unique_names
from tsnekit.prepare.channels import has_stain, is_mass, is_unmixed, roles_in
from tsnekit.prepare.cofactors import (
    MASS_COFACTOR,
    Cofactors,
    are_faint,
    flow_cofactors,
    given_cofactors,
    look_transformed,
)

Read = Callable[[list[str]], np.ndarray]
"""Gives a table's named columns as a new array, with a row for each event."""

_SAMPLE = 100_000  # Enough events to measure a spread to two digits.
_FEWEST_TO_JUDGE = 100  # Fewer events may all be faint by chance.


@dataclass(frozen=True)
class MarkerTransform:
    """From a cytometer's channels to the values that are mapped. Fields are JSON values or arrays."""

    markers: list[str]
    spillover_columns: list[str] = field(default_factory=list)
    spillover: np.ndarray | None = None
    """The first file's matrix. It serves for later tables that have none of their own."""
    compensate: bool = True
    cofactors: list[float] | None = None
    """One for each marker. 0 leaves a marker as it is."""
    detectors: dict[str, str] | None = None
    """By which `inputs` are known in files that name them otherwise. None in maps of version 1."""
    came_transformed: bool = False
    log_amplified: list[str] = field(default_factory=list)

    @classmethod
    def of_version1(
        cls, markers: list[str], spillover_columns: list[str], spillover: np.ndarray | None, cofactor: float
    ) -> "MarkerTransform":
        return cls(markers, spillover_columns, spillover, True, [cofactor] * len(markers))

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys([*self.markers, *self.spillover_columns]))

    def columns_in(self, table: Table) -> list[str]:
        """The table's column for each marker. One that it lacks keeps the marker's name."""
        return self._found(self.markers, table)

    def apply(self, table: Table, read: Read) -> np.ndarray:
        if self.detectors is not None and table.cytometry and table.n_rows >= _FEWEST_TO_JUDGE:
            self._refuse_other_scale(table)
        values = self._compensated(table, read)
        if self.cofactors:
            cofactors = np.array(self.cofactors, values.dtype)
            np.divide(values, cofactors, out=values, where=cofactors > 0)
            np.arcsinh(values, out=values, where=cofactors > 0)
        return values

    def scale_name(self, marker: str) -> str:
        """For a legend."""
        return "arcsinh" if self.cofactors and self.cofactors[self.markers.index(marker)] else ""

    def steps(self) -> list[str]:
        steps = []
        detectors = [parse_detector((self.detectors or {}).get(name, "")) for name in self.markers]
        if self.came_transformed and not all(self.cofactors or [0]):
            steps.append("the markers are already transformed, so they are left as they are")
        elif self.spillover is not None and not np.array_equal(self.spillover, np.eye(len(self.spillover))):
            steps.append("the file's compensation")
        elif self.compensate and any(detector.compensated for detector in detectors):
            steps.append("the file's compensated channels")
        groups = defaultdict(list)
        for marker, cofactor in zip(self.markers, self.cofactors or (), strict=False):
            groups[cofactor].append(marker)
        if len(groups) == 1 and (cofactor := next(iter(groups))):
            arcsinh = f"arcsinh with cofactor {cofactor:,g}"
        else:
            ordered = sorted((c for c in groups if c), key=lambda c: -len(groups[c]))
            arcsinh = listed((f"{c:,g} ({listed(groups[c], 4)})" for c in ordered), 12)
            arcsinh = arcsinh and f"arcsinh with cofactors {arcsinh}"
        if self.log_amplified == self.markers:
            return [*steps, f"a log scale, as amplified: {arcsinh}"]
        return [*steps, arcsinh] if arcsinh else steps

    def _compensated(self, table: Table, read: Read) -> np.ndarray:
        names = self.columns_in(table)
        # A cytometer's file knows best how its own channels spill over.
        if table.cytometry and table.cytometry.spillover is not None:
            spilt, spillover = table.cytometry.spillover_columns, table.cytometry.spillover
        else:
            spilt, spillover = self._found(self.spillover_columns, table), self.spillover  # type: ignore[assignment]
        if spillover is None or not self.compensate or not self._needs(names, spilt, table):
            return read(names)
        wanted = list(dict.fromkeys([*names, *spilt]))
        values = read(wanted)
        places = [wanted.index(name) for name in spilt]
        # Row by row, because the rounding of a matrix product depends on its size.
        rows = np.ascontiguousarray(values[:, places])[:, None]
        values[:, places] = (rows @ np.linalg.inv(spillover))[:, 0]
        return values[:, [wanted.index(name) for name in names]]

    def _needs(self, names: list[str], spilt: list[str], table: Table) -> bool:
        """Whether the matrix bears on these columns, and no program has applied it to them yet."""
        if self.detectors is None:
            return True
        channels = _channels(table)
        covered = [channels.get(name, Channel(name)) for name in names if name in spilt]
        return bool(covered) and not any(parse_detector(channel.detector).compensated for channel in covered)

    def _found(self, names: list[str], table: Table) -> list[str]:
        channels = _channels(table)
        if self.detectors is None:
            # Version 1 numbered the channels that share a stain in the file's order.
            old = unique_names(channel.stain or channel.detector for channel in channels.values())
            renamed = dict(zip(old, channels, strict=True)) if table.cytometry else {}
            return [renamed.get(name, name) for name in names]
        return [_column_for(name, self.detectors[name], channels, self.compensate) for name in names]

    def _refuse_other_scale(self, table: Table) -> None:
        if self.came_transformed:
            differs = not _is_transformed(table, leeway=10)
        else:
            # Where the cofactors are small, raw values are too.
            differs = float(np.median(self.cofactors or 0)) >= MASS_COFACTOR and _is_transformed(table)
        if differs:
            kinds = ["raw", "already transformed"]
            raise ValueError(
                f"The map was made from markers that were {kinds[self.came_transformed]}, and this file's "
                f"are {kinds[not self.came_transformed]}. Give a file that was exported in the same way."
            )


def choose_transform(
    table: Table, markers: list[str], cofactor: Cofactors = (), compensate: bool = True, arcsinh: bool = True
) -> MarkerTransform:
    """What the file calls for, except where `cofactor` (such as "150" or "CD3=500") says otherwise."""
    file = table.cytometry
    assert file
    channels = [file.channels[name] for name in markers]
    given = given_cofactors(cofactor, {n: (n, c.detector) for n, c in zip(markers, channels, strict=True)})

    read = partial(_sample, table)
    came_transformed = _is_transformed(table)
    is_log = np.array([channel.log_floor is not None for channel in channels])
    done = are_faint(read(markers)) & came_transformed & [name not in given for name in markers]
    detectors = {name: file.channels[name].detector for name in (*markers, *file.spillover_columns)}
    plan = MarkerTransform(markers, compensate=compensate and not done.any(), detectors=detectors)
    plan = replace(plan, came_transformed=came_transformed)
    if plan.compensate and plan._needs(markers, file.spillover_columns, table):
        plan = replace(plan, spillover_columns=file.spillover_columns, spillover=file.spillover)
    is_raw = not all(parse_detector(c.detector).compensated or is_unmixed(c) for c in channels)
    if plan.compensate and file.spillover_fault and is_raw:
        warnings.warn(f"Not compensated: the file's {file.spillover_fault}.", stacklevel=2)
    if not arcsinh:
        return plan

    if is_mass(file):
        usual = [MASS_COFACTOR] * len(markers)
    else:
        # Programs that rewrite a file set each range to its channel's largest value, which scatter reaches.
        scatter = [file.channels[name] for name, role in roles_in(file).items() if role == "scatter"]
        values = plan._compensated(table, read)
        top = max(channel.range for channel in channels + scatter) or float(np.nanmax(abs(values))) or 1
        usual = flow_cofactors(values, channels, top)
    return replace(
        plan,
        cofactors=[given.get(name, 0.0 if done[i] else usual[i]) for i, name in enumerate(markers)],
        log_amplified=[name for i, name in enumerate(markers) if is_log[i] and name not in given],
    )


def channel_roles(table: Table) -> dict[str, str]:
    """Why each channel is no marker; "" for a marker."""
    return roles_in(table.cytometry) if table.cytometry else {}


def marker_aliases(table: Table) -> list[tuple[str, str]]:
    """Each column beside another name that it answers to."""
    channels = table.cytometry.channels if table.cytometry else {}
    return [(name, channel.detector) for name, channel in channels.items()]


def _sample(table: Table, names: list[str]) -> np.ndarray:
    step = table.n_rows // _SAMPLE + 1
    return np.column_stack([np.asarray(table.columns[name].numbers)[::step] for name in names])


def _is_transformed(table: Table, leeway: float = 1) -> bool:
    """Judged by all the file's markers, whichever of them are mapped, after dividing them by `leeway`."""
    channels = _channels(table)
    markers = [name for name, role in channel_roles(table).items() if not role]
    if not markers or any(channels[name].log_floor for name in markers):
        return False
    return look_transformed(_sample(table, markers) / leeway)


def _channels(table: Table) -> dict[str, Channel]:
    """A table that is no FCS file has only its names to go by. FlowJo writes them as "Comp-PE-A :: CD4"."""
    if table.cytometry:
        return dict(table.cytometry.channels)
    parts = {name: name.partition("::") for name in table.columns}
    return {name: Channel(detector.strip(), stain.strip()) for name, (detector, _, stain) in parts.items()}


def _column_for(marker: str, detector: str, channels: dict[str, Channel], compensated: bool) -> str:
    """The column with the marker's name or stain; else its detector, unless that now has another stain."""
    wanted = parse_detector(detector)
    is_named = has_stain(Channel(detector, marker))

    def merit(name: str) -> tuple[bool, ...]:
        channel = channels[name]
        own = parse_detector(channel.detector)
        same_name = marker.casefold() in (name.casefold(), channel.stain.casefold())
        same_detector = own[:2] == wanted[:2]
        is_twin = same_detector and marker.casefold() == f"{channel.stain} ({detector})".casefold()
        fits = same_name or is_twin or (same_detector and not (is_named and has_stain(channel)))
        return (
            fits,
            same_detector,
            own.pulse == wanted.pulse,
            own.compensated == (compensated and wanted.compensated),
        )

    best = max(channels, key=merit, default=None)
    return best if best is not None and merit(best)[0] else marker
