"""The one way in: any supported file becomes a Table."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

import pyarrow as pa

from tsnekit.io.streams import name_of, rereadable, suffix_of, unzipped
from tsnekit.io.table import ReadOptions, Source, Table

_TEXT = ("text", "read_any_text")
# Module and function by suffix, so that a format's libraries load only for its files.
_STREAMED = {
    **dict.fromkeys(("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".gct", ".counts"), _TEXT),
    **dict.fromkeys((".vec", ".emb"), ("word_vectors", "read_word_vectors")),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), ("json_lines", "read_json_lines")),
    ".eigenvec": ("eigenvec", "read_eigenvec"),
    ".mtx": ("matrix_market", "read_matrix_market"),
}
_READERS = {
    **_STREAMED,
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), ("excel", "read_excel")),
    **dict.fromkeys((".parquet", ".pq"), ("parquet", "read_parquet")),
    ".npy": ("arrays", "read_npy"),
    ".npz": ("arrays", "read_npz"),
    ".h5ad": ("h5ad", "read_h5ad"),
    ".h5": ("cell_ranger", "read_h5"),
    **dict.fromkeys((".fcs", ".lmd"), ("fcs", "read_fcs")),
}
_ORIENT_THEMSELVES = ("text", "matrix_market", "cell_ranger")
SUFFIXES = (*filter(None, _READERS), ".gz")


def read_table(source: Source | str | PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a file of any supported format, with a row for each point to map.

    Parameters
    ----------
    source : str, path or binary stream
        A file, a folder from Cell Ranger or Spark, or a stream such as an upload. The suffix of its name
        tells the format, also inside a final .gz. Without a suffix it is text.
    options : ReadOptions, optional
        Settles what the file leaves open, such as its decimal mark or which of its arrays to read.

    Returns
    -------
    Table
        `columns` has each named column, and `matrix` the array, vectors or gene expression if the file holds
        any. `notes` says what the reader worked out.

    Raises
    ------
    ValueError
        If the file is damaged, or can be read in more than one way. The message names the cause, and the
        option that settles it.

    Examples
    --------
    >>> import io
    >>> table = read_table(io.BytesIO(b"name;height\\nAda;1,62\\nBo;1,8\\n"))
    >>> table.n_rows, list(table.columns)
    (2, ['name', 'height'])
    >>> table.columns["height"].numbers
    array([1.62, 1.8 ])
    >>> table.notes
    ('Fields are separated by semicolons.', 'Numbers have decimal commas.')
    """
    from tsnekit.runtime import parallel

    options = options or ReadOptions()
    with parallel.threads(), arrow_threads(parallel.thread_count()):
        table = _read(_as_source(source), options)
        if options.metadata is not None:
            from tsnekit.io.metadata import with_metadata

            table = with_metadata(table, _as_source(options.metadata), options.encoding)
    return table


def stem_of(path: Path) -> str:
    """The name without its format: "blood" for blood.csv.gz, and a folder's own name."""
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name).stem


def files_of(path: Path) -> list[Path]:
    """The files that reading `path` may open."""
    from tsnekit.io.folders import companions, files_in

    files = files_in(path) if path.is_dir() else [path]
    beside = (companions(file) for file in files if suffix_of(file) == ".mtx")
    return [*files, *(file for pair in beside for file in pair if file)]


def _as_source(source: Source | str | PathLike[str]) -> Source:
    return rereadable(Path(source) if isinstance(source, str | PathLike) else source)


def _read(source: Source, options: ReadOptions) -> Table:
    if isinstance(source, Path) and source.is_dir():
        from tsnekit.io.folders import files_in

        if suffix_of(matrix := files_in(source)[0]) != ".parquet":
            found = _read(matrix, options)
            return replace(found, notes=(f"Reading {matrix.relative_to(source)}.", *found.notes))
    name = name_of(source)
    is_zipped = name.lower().endswith(".gz")
    suffix = ".parquet" if isinstance(source, Path) and source.is_dir() else suffix_of(source)
    if suffix not in _READERS and not is_zipped:
        raise ValueError(f"{name}: cannot read {suffix} files, only {', '.join(SUFFIXES)}.")
    module, function = _READERS.get(suffix, _TEXT)
    reader = getattr(import_module(f"tsnekit.io.{module}"), function)
    try:
        needs_all = is_zipped and suffix in _READERS and suffix not in _STREAMED
        table: Table = reader(unzipped(source) if needs_all else source, options)
        if module not in _ORIENT_THEMSELVES:
            from tsnekit.io.orientation import oriented

            table = oriented(table, options)
    except (MemoryError, ImportError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:  # Each format's library has exceptions of its own for a damaged file.
        cause = (
            str(error) if type(error) is ValueError else f"Not a readable {suffix or 'text'} file ({error})."
        )
        raise ValueError(f"{name}: {cause}" if name else cause) from error
    return table


_arrow_lock = threading.Lock()
_arrow_counts: list[int] = []


@contextmanager
def arrow_threads(count: int) -> Iterator[None]:
    """Arrow has one pool for the whole process. The last reader to end gives it back as it was."""
    with _arrow_lock:
        _arrow_counts.append(pa.cpu_count())
        pa.set_cpu_count(count)
    try:
        yield
    finally:
        with _arrow_lock:
            pa.set_cpu_count(_arrow_counts.pop())
