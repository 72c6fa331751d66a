"""A checkpoint of version 1 belongs to the features that release 0.1 made, and not to today's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tsnekit.io.archive import read_archive
from tsnekit.io.read import read_table
from tsnekit.io.table import ReadOptions, Source, Table
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.selection import Choices

Read = Callable[[Source, ReadOptions], Table]
Prepare = Callable[[Table, Choices, str | None], Prepared]


def steps_for(checkpoint: Path | None) -> tuple[Read, Prepare]:
    """How to read and prepare a file, so that a run that was begun with `checkpoint` can go on."""
    if checkpoint and checkpoint.exists():
        from tsnekit.pipeline.checkpoint import KIND, VERSION
        from tsnekit.prepare.version1 import prepare_as_version1

        if read_archive(checkpoint, KIND, VERSION)["version"] == 1:
            return read_as_version1, prepare_as_version1
    return read_table, prepare


def read_as_version1(source: Source, options: ReadOptions) -> Table:
    """Every table as it stands, and of an .h5ad `X_pca` or else `X`."""
    options = replace(options, plain=True)
    if options.use is None and isinstance(source, Path) and source.suffix.lower() == ".h5ad":
        with suppress(ValueError):
            return read_table(source, replace(options, use="X_pca"))
        options = replace(options, use="X")
    return read_table(source, options)
