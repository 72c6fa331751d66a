"""tsnekit compare"""

from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import click

from tsnekit.cli import options, terminal


@click.command()
@click.option("-o", "--output", "table", type=options.NEW_FILE, help="The scores and times: .csv or .tsv.")
@click.option("--png", "figure", type=options.NEW_FILE, help="The grid of maps: .png, .svg or .pdf.")
@click.option("--methods", metavar="NAMES", help="Only these, such as tsne,pca,umap.  [default: all nine]")
@click.option("--max-rows", type=int, metavar="N", help="Give no method more than a sample of N rows.")
@options.reading
@options.choosing
@click.option("--metric", metavar="NAME", help="Distance.  [default: cosine for vectors, else euclidean]")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="[default: 0]")
@options.quiet
def compare(source: Path | IO[bytes], methods: str | None, quiet: bool, **flags: Any) -> None:
    """Put t-SNE beside eight other methods.

    They are PCA, kernel PCA, MDS, Isomap, LLE, UMAP, PaCMAP and an autoencoder. The table of scores and times
    is printed. Without --png, cells.csv gives the grid of maps in cells.compare.png.
    """
