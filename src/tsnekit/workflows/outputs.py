"""The files that a job writes: checked before the work, and written after it."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from tsnekit.io.atomic import atomic_write, check_writable
from tsnekit.io.read import files_of, stem_of
from tsnekit.io.table import Source, counted, listed
from tsnekit.io.write import write_delimited
from tsnekit.pipeline.saved import write_fit
from tsnekit.runtime.extras import import_extra
from tsnekit.runtime.wording import option
from tsnekit.workflows.groups import NAMES_AS_SHOWN
from tsnekit.workflows.listings import duplicates_table, profile_table, suspects_table
from tsnekit.workflows.pictures import (
    PageContents,
    color_name,
    profile_figure,
    refits_figure,
    result_figure,
    result_page,
)
from tsnekit.workflows.result import Result

STANDARD_OUTPUT = Path("-")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".npy", ".h5ad")
LIST_SUFFIXES = TABLE_SUFFIXES[:3]
PAGE_SUFFIXES = (".html", ".htm")
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Outputs:
    table: Path | None = None
    page: Path | None = None
    figure: Path | None = None
    refits: Path | None = None  # the maps of a full audit
    model: Path | None = None
    profile: Path | None = None
    suspects: Path | None = None
    duplicates: Path | None = None
    checkpoint: Path | None = None  # written by the fit itself, under any suffix

    def with_refits(self, source: Source) -> "Outputs":
        """map.refits.png beside map.html, or beside whichever other output there is."""
        named = [path for path in (self.page, self.figure, self.table) if path and path != STANDARD_OUTPUT]
        return replace(
            self, refits=(named[0] if named else beside(source, ".tsne.csv")).with_suffix(".refits.png")
        )

    def check(self, inputs: Iterable[Source | str | None]) -> None:
        """Refuses a path that cannot be written, or that is an input or another output under any name."""
        files = (files_of(Path(source)) if isinstance(source, Path | str) else [source] for source in inputs)
        read = [status for source in chain.from_iterable(files) if (status := _status(source))]
        wanted = ((self.table, TABLE_SUFFIXES), (self.page, PAGE_SUFFIXES), (self.figure, FIGURE_SUFFIXES))
        extras = ((self.refits, FIGURE_SUFFIXES), (self.model, (".tsne",)), (self.checkpoint, ()))
        lists = (
            (self.profile, LIST_SUFFIXES + FIGURE_SUFFIXES),
            (self.suspects, LIST_SUFFIXES),
            (self.duplicates, LIST_SUFFIXES),
        )
        taken = set()
        for path, suffixes in (*wanted, *extras, *lists):
            if path is None or (path == STANDARD_OUTPUT and suffixes == TABLE_SUFFIXES):
                continue
            if (status := _status(path)) and any(os.path.samestat(status, other) for other in read):
                raise ValueError(f"Cannot write {path}: it is an input. Choose another name.")
            if (target := os.path.realpath(path)) in taken:
                raise ValueError(f"Cannot write {path}: another output goes there. Choose another name.")
            taken.add(target)
            if suffixes and path.suffix.lower() not in suffixes:
                raise ValueError(f"Cannot write {path}: the name must end in {', '.join(suffixes)}.")
            if path.suffix.lower() == ".h5ad":
                import_extra("anndata", "Writing .h5ad")
            check_writable(path)


def default_outputs(source: Source) -> Outputs:
    return Outputs(beside(source, ".tsne.csv"), beside(source, ".tsne.html"))


def beside(source: Source, ending: str) -> Path:
    """Such as cells.tsne.csv beside cells.csv.gz; here, if that folder is read-only."""
    path = source if isinstance(source, Path) and (source.is_file() or source.is_dir()) else Path("stdin")
    path = path.resolve() if path.name in ("", "..") else path
    # The mode is looked at too, because root may write anywhere. Windows marks even Documents as read-only.
    is_open = os.name == "nt" or path.parent.stat().st_mode & 0o222
    folder = path.parent if is_open and os.access(path.parent, os.W_OK) else Path()
    return folder / f"{stem_of(path)}{ending}"


def write_outputs(
    result: Result, outputs: Outputs, contents: PageContents, source: Source | None = None
) -> Iterator[str]:
    """Writes the files one by one, the coordinates first, and yields a line on each."""
    if outputs.table:
        write_table(result, outputs.table, source)
        if outputs.table != STANDARD_OUTPUT:
            has_components = outputs.table.suffix.lower() == ".h5ad" and len(result.arrays()) > 1
            yield f"Wrote {outputs.table}" + ", with the components beside the map in obsm." * has_components
    if outputs.model and result.fit:
        write_fit(result.fit, outputs.model)
        yield f"Wrote {outputs.model}, for tsnekit place. It holds the features of every row{_kept(result)}"
    yield from _write_lists(result, outputs)
    among = list(result.prepared.carried) if outputs.figure else contents.carried
    name = color_name(result, among) if outputs.figure or outputs.page else None
    if name and name not in result.prepared.color:
        yield f"Colour: {name}." + f" ({option('color')} chooses another.)" * (
            result.clusters is None or result.has_names
        )
    if name and name in result.prepared.shown_colors and (scale := result.prepared.shown_colors[name].scale):
        yield f"Colour: {name}, on the {scale} scale."
    if outputs.figure:
        with atomic_write(outputs.figure) as draft:
            result_figure(result).savefig(draft)
        yield f"Wrote {outputs.figure}"
    if outputs.refits and result.report and result.report.maps:
        with atomic_write(outputs.refits) as draft:
            refits_figure(result).savefig(draft)
        yield f"Wrote {outputs.refits}: the audit's refits, side by side."
    if outputs.page:
        result_page(result, contents).save(outputs.page)
        yield contents.describe(audited=result.report is not None)
        yield f"Wrote {outputs.page}: open it in a browser."


def write_table(result: Result, path: Path, source: Source | None = None) -> None:
    """The suffix names the format. An .h5ad made from an .h5ad `source` keeps all that it held."""
    if path == STANDARD_OUTPUT:
        write_delimited(result.table(), sys.stdout.buffer)
        return
    suffix = path.suffix.lower()
    with atomic_write(path) as draft:
        if suffix == ".h5ad":
            from tsnekit.io.write_h5ad import write_h5ad

            original = source if isinstance(source, Path) and source.suffix.lower() == suffix else None
            write_h5ad(draft, result.arrays(), result.carried(), result.added(), original)
            return
        if suffix == ".npy":
            with draft.open("wb") as file:
                np.save(file, result.coordinates())
        else:
            _write_plain(result.table(), draft, suffix)


def _write_plain(table: pa.Table, path: Path, suffix: str) -> None:
    with path.open("wb") as file:
        if suffix == ".parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(table, file)
        else:
            write_delimited(table, file, "\t" if suffix == ".tsv" else ",")


def _write_lists(result: Result, outputs: Outputs) -> Iterator[str]:
    def write(table: pa.Table, path: Path) -> pa.Table:
        with atomic_write(path) as draft:
            _write_plain(table, draft, path.suffix.lower())
        return table

    if outputs.profile:
        if outputs.profile.suffix.lower() in FIGURE_SUFFIXES:
            with atomic_write(outputs.profile) as draft:
                profile_figure(result).savefig(draft)
        else:
            write(profile_table(result), outputs.profile)
        yield f"Wrote {outputs.profile}: what defines each group."
    if outputs.suspects and result.naming:
        rows = counted(len(write(suspects_table(result), outputs.suspects)), "row")
        yield f"Wrote {outputs.suspects}: {rows} whose neighbours have another {result.naming.label()}."
    if outputs.duplicates:
        table = write(duplicates_table(result), outputs.duplicates)
        conflicts = sum(table["conflict"].to_pylist()) if result.naming and result.naming.label() else 0
        ending = f", {conflicts:,} of them with labels that conflict." if conflicts else "."
        yield f"Wrote {outputs.duplicates}: {counted(len(table), 'row')} that others nearly repeat{ending}"


def _kept(result: Result) -> str:
    fit, groups = result.fit, result.groups
    if fit is None or fit.groups is None:
        return "."
    text = f", with its group{f' and {listed(fit.labels)}' * bool(fit.labels)}."
    if groups and groups.names != fit.groups.names:
        asking = option("labels", [NAMES_AS_SHOWN])
        text += f" Its names of groups have no words from carried columns, unless you give {asking}."
    return text


def _status(source: Source | None) -> os.stat_result | None:
    with suppress(OSError):
        if source is not None:
            return os.stat(source if isinstance(source, Path) else source.fileno())
    return None
