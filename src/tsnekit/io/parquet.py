"""Parquet files."""

from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet

from tsnekit.io.columns import build_table
from tsnekit.io.folders import files_in
from tsnekit.io.table import ROW_NAME, Declared, ReadOptions, Source, Table
from tsnekit.runtime.memory import require

_BATCH = 2**20  # values, or bytes of the file, that are worth one call to Arrow


def read_parquet(source: Source, options: ReadOptions) -> Table:
    """A file, or a folder of parts such as Spark writes."""
    with ExitStack() as stack:
        parts = files_in(source) if isinstance(source, Path) and source.is_dir() else [source]
        files = [stack.enter_context(_opened(part)) for part in parts]
        n_values = sum(map(_count_values, files))
        require(16 * n_values, "Reading this file", "Save the features as .npy, which is read in blocks.")
        return table_from_arrow(pyarrow.concat_tables(map(_read, files)), options)


def _opened(source: Source) -> pyarrow.parquet.ParquetFile:
    return pyarrow.parquet.ParquetFile(source, pre_buffer=False, buffer_size=_BATCH)


def _count_values(file: pyarrow.parquet.ParquetFile) -> int:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return sum(group.column(j).num_values for group in groups for j in range(group.num_columns))


def _read(file: pyarrow.parquet.ParquetFile) -> pyarrow.Table:
    """Long lists, read at once, would take five times their own size on the way."""
    rows, n_values = file.metadata.num_rows, _count_values(file)
    if n_values <= max(_BATCH, 2 * rows * file.metadata.num_columns):
        return file.read()
    return pyarrow.Table.from_batches(file.iter_batches(max(256, _BATCH * rows // n_values)))


def table_from_arrow(data: pyarrow.Table, options: ReadOptions) -> Table:
    names = [ROW_NAME if name == "__index_level_0__" else name for name in data.column_names]
    from_pandas = data.schema.pandas_metadata or {"columns": [], "index_columns": []}
    declared: dict[str, Declared] = {
        c["name"]: "categories" for c in from_pandas["columns"] if c["pandas_type"] == "categorical"
    }
    declared |= {name: "row names" for name in from_pandas["index_columns"] if isinstance(name, str)}
    return build_table(zip(names, data.columns, strict=True), data.num_rows, options, declared=declared)
