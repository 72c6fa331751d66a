"""tsnekit place"""

from pathlib import Path
from typing import IO, Any

import click

from tsnekit.cli import options, terminal
from tsnekit.cli.sections import Sectioned


@click.command(cls=Sectioned)
@click.argument("map_file", metavar="MAP", type=click.Path(True, dir_okay=False, path_type=Path))
@options.writing
@click.option("--title", metavar="TEXT", help="Heading of the page and the figure.  [default: FILE in MAP]")
@options.reading
@options.coloring
@options.missing
@options.device
@options.jobs
@options.quiet
def place(
    map_file: Path,
    source: Path | IO[bytes],
    page_columns: tuple[str, ...],
    title: str | None,
    device: str | None,
    n_jobs: int | None,
    quiet: bool,
    **flags: Any,
) -> None:
    """Place the rows of a file in a saved map.

    MAP comes from `tsnekit embed --model`. FILE's columns are matched by name, and scaled as the map's were.
    Without -o, --html or --png, new.csv gives new.placed.csv and the page new.placed.html.
    """
    from tsnekit.io.table import ReadOptions
    from tsnekit.pipeline.saved import read_fit
    from tsnekit.pipeline.settings import Job
    from tsnekit.prepare.selection import Choices
    from tsnekit.workflows.outputs import Outputs, beside, write_outputs
    from tsnekit.workflows.pictures import page_contents
    from tsnekit.workflows.place import place, prepare_new_rows, read_new_rows

    say = terminal.speaker(quiet)
    reading, choices = options.take(ReadOptions, flags), options.take(Choices, flags)
    outputs = options.take(Outputs, flags)
    if outputs == Outputs():
        outputs = Outputs(beside(source, ".placed.csv"), beside(source, ".placed.html"))
    outputs.check([map_file, source, reading.metadata])

    terminal.use_threads(n_jobs)
    fit, job = read_fit(map_file), Job(device=device or "cpu", n_jobs=n_jobs, verbose=not quiet)
    table = read_new_rows(source, reading, fit)
    name = terminal.name_of(source)
    say(*table.describe(name))
    prepared = prepare_new_rows(fit, table, choices)
    say(*prepared.notes)
    contents = page_contents(prepared, page_columns or None)
    with terminal.notices(quiet):
        title = f"{name} in {map_file.name}" if title is None else title
        result = place(fit, prepared, job, title=title)
        say(*result.lines())
        for line in write_outputs(result, outputs, contents, source):
            say(line)
