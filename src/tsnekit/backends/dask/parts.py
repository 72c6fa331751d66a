"""Parquet files that all workers can reach: read as parts that a task can hold, and written as a folder."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from dask.utils import natural_sort_key

from tsnekit.backends.dask.tasks import chunk_bytes
from tsnekit.io.atomic import check_writable, draft_beside
from tsnekit.io.table import listed

_SUFFIXES = (".parquet", ".pq")
_MANIFEST = "_tsnekit"  # names the files that we wrote; Parquet readers skip names with an underscore


@dataclass(frozen=True)
class Part:
    path: Path
    row_groups: list[int]
    first_row: int  # in its file
    n_rows: int
    n_bytes: int  # in memory, roughly
    labels: dict[str, str]  # from folders such as year=2020

    def read(self, schema: pa.Schema) -> pa.Table:
        try:
            with pq.ParquetFile(self.path) as file:
                table = file.read_row_groups(self.row_groups, use_threads=False)
            table = table.select(schema.names).cast(schema)
        except (OSError, pa.ArrowException) as error:
            raise OSError(f"A worker cannot read {self.path} ({error}).") from error
        for name, label in self.labels.items():
            table = table.append_column(name, pa.repeat(label, len(table)).dictionary_encode())
        return table

    def name_row(self, row: int) -> str:
        return f"row {self.first_row + row + 1} of {self.path}"


def fixed_start(pattern: Path) -> Path:
    """The file or folder that a pattern names before its first wildcard."""
    if pattern.exists():
        return pattern
    return Path(*takewhile(lambda name: not set(name) & set("*?["), pattern.parts))


def find_files(pattern: Path) -> list[Path]:
    """The files that a pattern or a folder stands for, with part2 before part10."""
    files: list[Path] = []
    for match in [pattern] if pattern.exists() else map(Path, glob.glob(str(pattern), recursive=True)):
        inside = glob.glob("**", root_dir=match, recursive=True) if match.is_dir() else [""]
        files += [match / name for name in inside if not any(s.startswith("_") for s in Path(name).parts)]
    files = [file for file in set(files) if file.suffix.lower() in _SUFFIXES and file.is_file()]
    if not files:
        raise ValueError(
            f"{pattern} names no Parquet file. Dask reads here only {' and '.join(_SUFFIXES)} files."
        )
    return sorted(files, key=lambda file: natural_sort_key(str(file)))


def split_into_parts(files: Sequence[Path], root: Path) -> tuple[list[Part], pa.Schema]:
    """Runs of row groups, and the types that hold the columns of all files."""
    parts, schemas, first_names = [], [], None
    for file in files:
        try:
            metadata = pq.read_metadata(file)
        except pa.ArrowException as error:
            raise ValueError(f"{file}: Not a readable Parquet file ({error}).") from error
        schemas.append(schema := metadata.schema.to_arrow_schema())
        pairs = [unquote(name).split("=", 1) for name in file.relative_to(root).parent.parts if "=" in name]
        labels = {name: label for name, label in pairs if name not in schema.names}
        first_names = first_names or {*schema.names, *labels}
        if odd := first_names ^ {*schema.names, *labels}:
            raise ValueError(f"{file} and {files[0]} differ in their columns: {listed(sorted(odd))}.")

        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        rows = np.cumsum([0, *(group.num_rows for group in groups)]).tolist()
        sizes = [max(group.total_byte_size, 8 * group.num_rows * group.num_columns) for group in groups]
        for _, run in groupby(range(len(groups)), (np.cumsum(sizes) // (chunk_bytes() // 4)).__getitem__):
            numbers = list(run)
            if count := rows[numbers[-1] + 1] - rows[numbers[0]]:
                n_bytes = sum(sizes[number] for number in numbers)
                parts.append(Part(file.absolute(), numbers, rows[numbers[0]], count, n_bytes, labels))
    try:
        return parts, pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"The files disagree on the type of a column. {error}") from error


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Fails now if `new_folder` would fail later, or would replace anything but an earlier output."""
    target = folder.resolve()
    if any(file.resolve().is_relative_to(target) for file in inputs):
        raise ValueError(f"Cannot write {folder}: it is or holds an input. Choose another name.")
    if not target.exists():
        return check_writable(folder)
    manifest = target / _MANIFEST
    ours = {_MANIFEST, *manifest.read_text("utf-8").split()} if manifest.exists() else set()
    if not target.is_dir() or {path.name for path in target.iterdir()} - ours:
        raise ValueError(f"Cannot write the folder {folder}: other data has that name. Choose another.")
    with draft_beside(target) as workshop:
        check_writable(workshop)


@contextmanager
def new_folder(folder: Path, count: int) -> Iterator[list[Path]]:
    """Yields a path for each part. They become `folder` together, if the block ends without an error."""
    target = folder.resolve()
    names = [f"part-{i:0{max(5, len(str(count)))}}.parquet" for i in range(count)]
    with draft_beside(target) as workshop:
        (draft := workshop / "new").mkdir(parents=True)
        yield [draft / name for name in names]
        written = {path.name for path in draft.iterdir()}
        if set(names) - written:
            raise ValueError(
                f"What the workers wrote is not in {target.parent}. They must share that folder."
            )
        for stray in written - set(names):  # from a worker that died as it wrote
            (draft / stray).unlink(missing_ok=True)
        (draft / _MANIFEST).write_text("\n".join(names), "utf-8")
        check_folder(folder, [])  # files may have come there during the run
        if target.exists():
            target.rename(workshop / "old")
        draft.rename(target)
