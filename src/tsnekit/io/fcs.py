"""Flow and mass cytometry files."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsnekit.io.columns import build_table
from tsnekit.io.table import Channel, Cytometry, ReadOptions, Source, Table, unique_names
from tsnekit.runtime.extras import import_extra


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
    table = build_table(zip(names, events.T, strict=True), len(events), options)
    spilt, spillover = _spillover(data.text, detectors)
    channels = dict(zip(names, map(Channel, detectors, stains), strict=True))
    keywords = {f"${key.upper()}": value for key, value in data.text.items()}
    cytometry = Cytometry(channels, keywords, [names[i] for i in spilt], spillover)
    notes = ["The file holds several data sets; reading the first."] * bool(int(data.text.get("nextdata", 0)))
    return replace(table, cytometry=cytometry, notes=tuple(notes))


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
