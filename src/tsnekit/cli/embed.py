"""tsnekit embed"""

from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import click

from tsnekit.cli import dask, options, terminal
from tsnekit.cli.sections import Sectioned


@click.command(cls=Sectioned)
@options.writing
@click.option("--title", metavar="TEXT", help="Heading of the page and the figure.  [default: FILE]")
@click.option("--model", type=options.NEW_FILE, help="Keep the map and its data for tsnekit place: .tsne.")
@options.reading
@options.choosing
@click.option(
    "--clusters",
    type=options.count_or_auto,
    metavar="auto|K",
    help="Add the groups and their names to the table, or K clusters by k-means.",
)
@click.option(
    "--profile",
    type=options.NEW_FILE,
    help="What defines each group: a table, or a heat map as .png, .svg or .pdf.",
)
@click.option(
    "--labels",
    multiple=True,
    metavar="NAMES",
    help="Columns of labels. The saved map keeps them, and place predicts them.",
)
@click.option("--suspects", type=options.NEW_FILE, help="List the rows whose neighbours have another label.")
@click.option("--duplicates", type=options.NEW_FILE, help="List the rows that nearly repeat another.")
@click.option(
    "--audit",
    type=click.Choice(["quick", "full", "off"]),
    default="quick",
    help="Check what the map distorts. full adds six refits.  [default: quick]",
)
@options.fitting
@dask.flags
@options.quiet
def embed(
    source: Path | IO[bytes],
    page_columns: tuple[str, ...],
    model: Path | None,
    checkpoint: Path | None,
    clusters: int | str | None,
    labels: tuple[str, ...],
    audit: str,
    scheduler: str | None,
    sample: int | None,
    quiet: bool,
    **flags: Any,
) -> None:
    """Map a file with t-SNE.

    FILE is CSV or TSV (also gzipped, or - for standard input), Excel, Parquet, JSON Lines, .npy, .npz, word
    vectors, .h5ad, .mtx, a 10x folder or .h5, or FCS.
    Without -o, --html or --png, cells.csv gives cells.tsne.csv and the page cells.tsne.html.
    With --scheduler or --sample, FILE is a folder of Parquet files or a quoted pattern, and -o a folder.
    """
    if not (scheduler or sample):
        terminal.compile_ahead(flags)

    from tsnekit.io.table import ReadOptions
    from tsnekit.prepare.selection import Choices
    from tsnekit.workflows.outputs import Outputs, default_outputs, write_outputs
    from tsnekit.workflows.pictures import page_contents
    from tsnekit.workflows.resume import steps_for

    say = terminal.speaker(quiet)
    reading, choices = options.take(ReadOptions, flags), options.take(Choices, flags)
    lists = {name: flags.pop(name) for name in ("profile", "suspects", "duplicates")}
    asked = options.take(Outputs, flags)
    outputs = default_outputs(source) if asked == Outputs() and not (scheduler or sample) else asked
    outputs = replace(outputs, model=model, checkpoint=checkpoint, **lists)
    parameters = {flag: value for flag, value in flags.items() if value is not None}
    parameters["checkpoint"] = checkpoint
    terminal.use_threads(parameters.get("n_jobs"))
    if scheduler or sample:
        if clusters or reading.metadata:
            raise ValueError("--clusters and --metadata cannot be used with --scheduler or --sample.")
        if given := [name for name, value in (lists | {"labels": labels}).items() if value]:
            raise ValueError(f"--{given[0]} cannot be used with --scheduler or --sample.")
        return dask.embed_with_dask(
            Path(str(source)), scheduler or "local", sample, reading, choices, outputs,
            page_columns, audit, quiet, parameters,
        )  # fmt: skip
    if audit == "full":
        outputs = outputs.with_refits(source)
    elif quiet and not outputs.page:
        audit = "off"  # nobody would see it
    outputs.check([source, reading.metadata])

    read, prepare = steps_for(checkpoint)
    table = terminal.while_numba_loads(lambda: read(source, reading), quiet)
    name = terminal.name_of(source)
    say(*table.describe(name))
    prepared = prepare(table, choices, parameters.pop("metric", None))
    say(*prepared.notes)
    contents = page_contents(prepared, page_columns or None)

    from tsnekit.workflows.embed import embed
    from tsnekit.workflows.findings import finding_lines
    from tsnekit.workflows.groups import Naming
    from tsnekit.workflows.listings import label_to_check

    if outputs.suspects:
        label_to_check(Naming.of(prepared, labels))
    # Groups take time, so they are found only if an output needs them.
    groups = True if outputs.profile or model else None if outputs.page or outputs.figure else False
    with terminal.notices(quiet):
        parameters |= {"groups": groups, "labels": labels, "page_columns": page_columns or None}
        parameters.setdefault("title", name)
        result = embed(prepared, clusters=clusters, audit=audit, verbose=int(not quiet), **parameters)
        say(*result.lines(), *result.group_lines())
        if result.report:
            say(*finding_lines(result.report))
        for line in write_outputs(result, outputs, contents, source):
            say(line)
        if outputs.page and not page_columns:
            say("Before you send it on, --page-columns can narrow what it holds.")
