"""tsnekit compare"""

from pathlib import Path
from typing import IO, Any

import click

from tsnekit.cli import options, terminal
from tsnekit.cli.sections import Sectioned

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


@click.command(cls=Sectioned)
@click.option("-o", "--output", "table", type=options.NEW_FILE, help="The scores and times: .csv or .tsv.")
@click.option("--png", "figure", type=options.NEW_FILE, help="The grid of maps: .png, .svg or .pdf.")
@click.option("--methods", metavar="NAMES", help="Only these, such as tsne,pca,umap.  [default: all nine]")
@click.option("--max-rows", type=int, metavar="N", help="Give no method more than a sample of N rows.")
@options.reading
@options.choosing
@click.option("--metric", metavar="NAME", help="Distance.  [default: cosine for vectors, else euclidean]")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="[default: 0]")
@options.jobs
@options.quiet
def compare(source: Path | IO[bytes], methods: str | None, quiet: bool, **flags: Any) -> None:
    """Put t-SNE beside eight other methods.

    They are PCA, kernel PCA, MDS, Isomap, LLE, UMAP, PaCMAP and an autoencoder. The table of scores and times
    is printed. Without --png, cells.csv gives the grid of maps in cells.compare.png.
    """
    import pyarrow as pa

    from tsnekit.analysis.trials import methods_named
    from tsnekit.io.atomic import atomic_write
    from tsnekit.io.read import read_table
    from tsnekit.io.table import ReadOptions
    from tsnekit.io.write import write_delimited
    from tsnekit.prepare.plan import prepare
    from tsnekit.prepare.selection import Choices
    from tsnekit.workflows.compare import compare
    from tsnekit.workflows.outputs import Outputs, beside
    from tsnekit.workflows.pictures import result_color
    from tsnekit.workflows.result import Result

    say = terminal.speaker(quiet)
    reading, choices = options.take(ReadOptions, flags), options.take(Choices, flags)
    names = [method.name for method in methods_named(None if methods is None else methods.split(","))]
    scores, figure = flags["table"], flags["figure"] or beside(source, ".compare.png")
    if scores and scores.suffix.lower() not in _SEPARATORS:
        raise ValueError(f"Cannot write {scores}: the name must end in .csv or .tsv.")
    Outputs(scores, figure=figure).check([source, reading.metadata])

    terminal.use_threads(flags["n_jobs"])
    table = read_table(source, reading)
    title = terminal.name_of(source)
    say(*table.describe(title))
    prepared = prepare(table, choices, flags["metric"])
    say(*prepared.notes)
    with terminal.notices(quiet):
        comparison = compare(
            prepared.features.values,
            methods=names,
            metric=prepared.metric,
            max_rows=flags["max_rows"],
            random_state=flags["seed"],
            verbose=not quiet,
        )
    for line in str(comparison).splitlines():
        click.echo(line)
    if not comparison.maps:
        raise ValueError("Every method failed.")
    if scores:
        with atomic_write(scores) as draft, draft.open("wb") as file:
            write_delimited(
                pa.table(comparison.table.reset_index()), file, _SEPARATORS[scores.suffix.lower()]
            )
        say(f"Wrote {scores}")
    color = result_color(Result(title, prepared, None, next(iter(comparison.maps.values())), None, {}, {}))
    with atomic_write(figure) as draft:
        mapped = None if color is None else color[prepared.features.has_values]
        comparison.figure(mapped, title=title).savefig(draft)
    say(f"Wrote {figure}")
