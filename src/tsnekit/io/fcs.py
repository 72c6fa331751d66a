"""Flow and mass cytometry files as tables: their channels on a linear scale, and their spillover."""

import re
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa

from tsnekit.io.detectors import parse_detector
from tsnekit.io.fcs_segments import DataSet, data_sets, read_events
from tsnekit.io.streams import open_binary
from tsnekit.io.table import Channel, Column, Cytometry, ReadOptions, Source, Table, listed, unique_names
from tsnekit.runtime import parallel
from tsnekit.runtime.wording import option

_SPILLOVER_KEYS = ("$SPILLOVER", "SPILLOVER", "SPILL", "$SPILL", "$COMP")
_LOG_STEPS = 4096  # The finest converter behind a logarithmic amplifier has 12 bits.


def read_fcs(source: Source, options: ReadOptions) -> Table:
    """With `plain`, every keyword is taken at its word, which is how maps of version 1 were made."""
    with open_binary(source) as file:
        data_set, notes = _choose_data_set(data_sets(file), options)
        events = read_events(file, data_set)
    scaled = parallel.each(
        lambda n: _on_linear_scale(data_set, n, events[n - 1], options.plain), data_set.channels
    )
    names = _column_names([channel for channel, _ in scaled], options.plain)
    channels = {name: channel for name, (channel, _) in zip(names, scaled, strict=True)}
    columns = {
        name: Column(pa.array(values), values) for name, (_, values) in zip(names, scaled, strict=True)
    }
    cytometry = _with_spillover(Cytometry(channels, data_set.keywords), options.plain)
    return Table(len(events[0]), columns, cytometry=cytometry, notes=tuple(notes))


def _choose_data_set(found: list[DataSet], options: ReadOptions) -> tuple[DataSet, list[str]]:
    """Beckman Coulter stores a tube twice: at 10 bits and compensated, then raw and at full resolution."""
    counts = [int(data_set.number("$TOT", 0)) for data_set in found]
    finest = [max(data_set.number(f"$P{n}B", 0) for n in data_set.channels) for data_set in found]
    use = options.use
    is_pair = len(found) == 2 and counts[0] == counts[1] and finest[0] < finest[1]
    sizes = listed(f"{i + 1} ({count:,} events)" for i, count in enumerate(counts))
    if use is not None and use not in (str(i + 1) for i in range(len(found))):
        raise ValueError(f"{option('use', use)}: no such data set. The file has: {sizes}")
    place = int(use) - 1 if use else int(is_pair and not options.plain)
    chosen = _with_panel_of(found[0], found[1]) if is_pair and place else found[place]
    if use or len(found) == 1:
        return chosen, []
    which = "the second, which is at full resolution" if place else "the first"
    return chosen, [
        f"Of {len(found)} data sets, reading {which}. ({option('use')} chooses another: {sizes}.)"
    ]


def _with_panel_of(first: DataSet, second: DataSet) -> DataSet:
    """The second data set of an .lmd, with the stains and the spillover that only the first one records."""

    def bases(data_set: DataSet) -> dict[int, str]:
        names = {n: parse_detector(data_set.keywords.get(f"$P{n}N", "")) for n in data_set.channels}
        return {n: detector.base for n, detector in names.items() if detector.pulse in ("", "area")}

    keywords = dict(second.keywords)
    stains = {
        base: stain
        for n, base in bases(first).items()
        if parse_detector(stain := first.keywords.get(f"$P{n}S", base)).base != base
    }
    own = bases(second)
    keywords |= {f"$P{n}S": stains[base] for n, base in own.items() if base in stains}
    numbered = {n: int(base[2:]) for n, base in own.items() if re.fullmatch(r"fl\d+", base)}
    if "$DFC1TO2" in first.keywords and not keywords.keys() & set(_SPILLOVER_KEYS):
        # $DFCiTOj is the percentage of FLi that FLj sees.
        pairs = product(numbered.values(), repeat=2)
        shares = [1 if i == j else first.number(f"$DFC{i}TO{j}", 0) / 100 for i, j in pairs]
        keywords["$SPILLOVER"] = ",".join(map(str, [len(numbered), *numbered, *shares]))
    return replace(second, keywords=keywords)


def _on_linear_scale(
    data_set: DataSet, n: int, stored: np.ndarray, plain: bool
) -> tuple[Channel, np.ndarray]:
    """The standard's "scale values": without the amplifier's logarithm and gain, and with time in seconds."""
    keywords = data_set.keywords
    detector = keywords.get(f"$P{n}N", f"P{n}")
    top, gain = data_set.number(f"$P{n}R", 0), data_set.number(f"$P{n}G", 1) or 1
    decades, floor = [*map(float, re.findall(r"[\d.]+", keywords.get(f"$P{n}E", ""))), 0, 0][:2]
    values = stored.astype(np.float64)
    # Floats are linear whatever $PnE says, unless a program merely copied the amplifier's steps into them.
    is_log = decades > 0 and top > 0
    if is_log and stored.dtype.kind == "f" and not plain:
        is_log = top <= _LOG_STEPS and bool(np.isin(values, np.arange(top + 1)).all())
    if is_log:
        floor = floor or 1  # "4,0" is a common slip for "4,1".
        values, top = 10 ** (decades * values / top) * floor, 10**decades * floor
    if detector.lower() == "time":
        values, gain = values * data_set.number("$TIMESTEP", 1), 1
    if gain != 1:
        values /= gain
    channel = Channel(
        detector,
        keywords.get(f"$P{n}S", ""),
        top / gain,
        floor / gain if is_log else None,
        keywords.get(f"$P{n}TYPE", ""),
        keywords.get(f"$P{n}FEATURE", ""),
    )
    return channel, values.astype(np.float32)


def _column_names(channels: list[Channel], plain: bool) -> list[str]:
    """The stain, else the detector. Of channels that share a stain, the compensated area keeps it."""
    names = [channel.stain or channel.detector for channel in channels]
    if plain:
        return unique_names(names)
    detectors = [parse_detector(channel.detector) for channel in channels]
    order = sorted(
        range(len(names)), key=lambda i: (not detectors[i].compensated, detectors[i].pulse != "area")
    )
    seen: Counter[str] = Counter()
    for i in order:
        seen[names[i]] += 1
        if seen[names[i]] > 1 and names[i] != channels[i].detector:
            names[i] = f"{names[i]} ({channels[i].detector})"
    return unique_names(names)


def _with_spillover(cytometry: Cytometry, plain: bool) -> Cytometry:
    """The first matrix that can be used, or else why the first one cannot."""
    faults = []
    for key in _SPILLOVER_KEYS:
        fields = [field.strip() for field in cytometry.keywords.get(key, "0").rstrip(", ").split(",")]
        if fields == ["0"] or (plain and key == "$COMP"):
            continue
        try:
            columns, matrix = _spillover(fields, cytometry)
            return replace(cytometry, spillover_columns=columns, spillover=matrix)
        except ValueError as fault:
            faults.append(f"{key} {fault}")
    return replace(cytometry, spillover_fault=faults[0] if faults else "")


def _spillover(fields: list[str], cytometry: Cytometry) -> tuple[list[str], np.ndarray]:
    """The columns that a keyword's matrix covers, and the matrix."""
    channels = cytometry.channels
    n = int(fields[0]) if fields[0].isdigit() else 0
    if len(fields) == 1 + n:
        raise ValueError("names its channels, but holds no matrix")
    if len(fields) not in (1 + n * n, 1 + n + n * n):
        raise ValueError("is no square matrix")
    try:
        matrix = np.array(fields[-n * n :], float).reshape(n, n)
    except ValueError:
        raise ValueError("holds words among its numbers") from None
    if len(fields) == 1 + n * n:
        # In FCS 3.0, a $COMP with zeros on its diagonal records what the electronics have already taken away.
        if n != len(channels) or (matrix.diagonal() != 1).any() or (matrix < 0).any():
            raise ValueError("does not say which channels it covers, or whether it has been applied")
        names = list(channels)
    else:
        loose = {parse_detector(channel.detector): name for name, channel in channels.items()}
        known = {name: name for name in channels} | {str(i + 1): name for i, name in enumerate(channels)}
        known |= {channel.detector: name for name, channel in channels.items()}
        names = [known.get(field) or loose.get(parse_detector(field), "") for field in fields[1 : n + 1]]
        if "" in names:
            raise ValueError(f"names {fields[1 + names.index('')]}, which is no channel")
    if len(set(names)) < n or not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < n:
        raise ValueError("cannot be inverted")
    return names, matrix
