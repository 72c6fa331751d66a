"""Parquet files."""

from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet

from tsnekit.io.columns import build_table
from tsnekit.io.folders import files_in
from tsnekit.io.table import ROW_NAME, Declared, ReadOptions, Source, Table
from tsnekit.runtime.memory import require


def read_parquet(source: Source, options: ReadOptions) -> Table:
    """A file, or a folder of parts such as Spark writes."""
    with ExitStack() as stack:
        parts = files_in(source) if isinstance(source, Path) and source.is_dir() else [source]
        files = [stack.enter_context(pyarrow.parquet.ParquetFile(part)) for part in parts]
        groups = (file.metadata.row_group(i) for file in files for i in range(file.num_row_groups))
        n_values = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
        require(16 * n_values, "Reading this file", "Save the features as .npy, which is read in blocks.")
        return table_from_arrow(pyarrow.concat_tables(file.read() for file in files), options)


def table_from_arrow(data: pyarrow.Table, options: ReadOptions) -> Table:
    names = [ROW_NAME if name == "__index_level_0__" else name for name in data.column_names]
    from_pandas = data.schema.pandas_metadata or {"columns": [], "index_columns": []}
    declared: dict[str, Declared] = {
        c["name"]: "categories" for c in from_pandas["columns"] if c["pandas_type"] == "categorical"
    }
    declared |= {name: "row names" for name in from_pandas["index_columns"] if isinstance(name, str)}
    return build_table(zip(names, data.columns, strict=True), data.num_rows, options, declared=declared)
