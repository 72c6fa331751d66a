"""The one way in: any supported file becomes a Table."""

from importlib import import_module
from pathlib import Path

from tsnekit.io.table import ReadOptions, Source, Table

# Module and function by suffix, so that a format's libraries load only for its files.
_READERS = {
    **dict.fromkeys(
        ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".gz"), ("delimited", "read_delimited")
    ),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), ("excel", "read_excel")),
    **dict.fromkeys((".parquet", ".pq"), ("parquet", "read_parquet")),
    ".npy": ("arrays", "read_npy"),
    ".npz": ("arrays", "read_npz"),
    ".h5ad": ("h5ad", "read_h5ad"),
    ".fcs": ("fcs", "read_fcs"),
}
SUFFIXES = tuple(filter(None, _READERS))


def read_table(source: Source | str, options: ReadOptions | None = None) -> Table:
    """Read a path, or a binary stream such as an upload. Its suffix tells the format; none means text."""
    options = options or ReadOptions()
    source = Path(source) if isinstance(source, str) else source
    name = Path(str(getattr(source, "name", "")))
    suffix = name.suffix.lower()
    if suffix not in _READERS:
        raise ValueError(f"{name.name}: cannot read {suffix} files, only {', '.join(SUFFIXES)}.")
    module, function = _READERS[suffix]
    reader = getattr(import_module(f"tsnekit.io.{module}"), function)
    try:
        table: Table = reader(source, options)
    except (MemoryError, ImportError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:  # Each format's library has exceptions of its own for a damaged file.
        cause = (
            str(error) if type(error) is ValueError else f"Not a readable {suffix or 'text'} file ({error})."
        )
        raise ValueError(f"{name.name}: {cause}" if name.name else cause) from error
    if options.metadata is not None:
        from tsnekit.io.metadata import with_metadata

        metadata = Path(options.metadata) if isinstance(options.metadata, str) else options.metadata
        table = with_metadata(table, metadata, options.encoding)
    return table


def stem_of(path: Path) -> str:
    """The name without its format: "blood" for blood.csv.gz, and a folder's own name."""
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name).stem


def files_of(path: Path) -> list[Path]:
    """The files that reading `path` may open."""
    return sorted(path.iterdir()) if path.is_dir() else [path]
