"""tsnekit embed --scheduler"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tsnekit.cli import terminal

if TYPE_CHECKING:
    from tsnekit.io.table import ReadOptions
    from tsnekit.prepare.selection import Choices
    from tsnekit.workflows.outputs import Outputs


def flags(command: Callable[..., Any]) -> Callable[..., Any]:
    # Eager, because with either of them FILE may be a pattern or a folder.
    scheduler = click.option(
        "--scheduler",
        is_eager=True,
        metavar="ADDRESS",
        help="Map Parquet on this Dask cluster, or on 'local'.",
    )
    sample = click.option(
        "--sample",
        is_eager=True,
        type=click.IntRange(2),
        metavar="N",
        help="Fit N random rows, and let Dask place the rest.",
    )
    return scheduler(sample(command))


def embed_with_dask(
    pattern: Path,
    scheduler: str,
    sample: int | None,
    reading: "ReadOptions",
    choices: "Choices",
    outputs: "Outputs",
    page_columns: tuple[str, ...],
    audit: str,
    quiet: bool,
    parameters: dict[str, Any],
) -> None:
    from tsnekit.backends.dask.parts import check_folder, find_files, fixed_start, split_into_parts
    from tsnekit.backends.dask.tasks import connected
    from tsnekit.io.table import counted
    from tsnekit.runtime import progress
    from tsnekit.workflows import dask
    from tsnekit.workflows.embed import embed
    from tsnekit.workflows.findings import finding_lines
    from tsnekit.workflows.outputs import write_outputs
    from tsnekit.workflows.pictures import page_contents
    from tsnekit.workflows.resume import steps_for

    say = terminal.speaker(quiet)
    if not sample and (outputs.model or audit == "full"):
        raise ValueError(
            "--model and --audit full need the fitted rows on this machine. Give --sample N too."
        )
    _, prepare = steps_for(outputs.checkpoint)
    files, root = find_files(pattern), fixed_start(pattern)
    folder, outputs = _with_defaults(outputs, root, audit)
    outputs.check(files)
    if folder:
        check_folder(folder, files)
    data = dask.Dataset(*split_into_parts(files, root), reading)
    if data.n_rows < 2:
        raise ValueError(f"A map needs at least 2 rows, and {pattern} has {data.n_rows}.")
    say(f"Found {data.n_rows:,} rows in {counted(len(files), 'file')}.")

    with terminal.notices(quiet), connected(scheduler, parameters.get("n_jobs")):
        with progress.shown(not quiet):
            seed, metric = parameters.get("random_state", 0), parameters.pop("metric", None)
            rows, prepared = data.sample(sample, seed, lambda table: prepare(table, choices, metric))
        say(f"From a random sample of {len(rows):,} rows:", *prepared.notes)
        contents = page_contents(prepared, page_columns or None)
        parameters = {"title": str(pattern), "verbose": int(not quiet), **parameters}
        if sample:
            result = embed(prepared, audit=audit, page_columns=page_columns or None, **parameters)
        else:
            coordinates, result = dask.embed_all(data, rows, prepared, **parameters)
        say(*result.lines(), *result.group_lines())
        say(*(finding_lines(result.report) if result.report else ["This map was not audited."]))
        if folder and not sample:
            with progress.shown(not quiet):
                dask.write_coordinates(data, prepared, coordinates, folder)
        for line in write_outputs(result, outputs, contents):
            say(line)
        if len(rows) < data.n_rows and (outputs.page or outputs.figure):
            say(f"The picture shows the sample of {len(rows):,} rows.")
        if folder and sample:  # last, so that a bad row outside the sample does not cost the fit
            with progress.shown(not quiet):
                dask.place_and_write(data, result, folder)
        if folder:
            say(f"Wrote {folder}: all {data.n_rows:,} rows, in {counted(len(data.parts), 'Parquet file')}.")


def _with_defaults(outputs: "Outputs", root: Path, audit: str) -> tuple[Path | None, "Outputs"]:
    """The folder for the coordinates, and the other outputs. parts/*.parquet gives parts.tsne and a page."""
    from tsnekit.workflows.outputs import STANDARD_OUTPUT, TABLE_SUFFIXES

    if not (outputs.table or outputs.page or outputs.figure):
        base = root if root.name not in ("", "..") else Path(root.resolve().name)
        name = base.stem if root.is_file() else base.name
        outputs = replace(
            outputs, table=base.with_name(f"{name}.tsne"), page=base.with_name(f"{name}.tsne.html")
        )
    folder = outputs.table
    if folder == STANDARD_OUTPUT or (folder and folder.suffix.lower() in {*TABLE_SUFFIXES} - {".parquet"}):
        raise ValueError(f"Cannot write {folder}: with Dask, -o names a folder for Parquet files.")
    return folder, replace(outputs.with_refits(root) if audit == "full" else outputs, table=None)
