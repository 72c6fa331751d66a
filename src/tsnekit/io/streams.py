"""Opens a path or a stream, gzipped or not, as bytes or as text."""

import gzip
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from tsnekit.io.table import Source
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

_BYTES_PER_CHARACTER = 6  # The text, its entries, their numbers and the features, all held at once.
_PIECE_BYTES = 1 << 26


def name_of(source: Source) -> str:
    return Path(str(getattr(source, "name", ""))).name


def suffix_of(source: Source) -> str:
    """The suffix that tells the format, in lower case: the inner one of a .gz."""
    return Path(name_of(source).lower().removesuffix(".gz")).suffix


def rereadable(source: Source) -> Source:
    """Readers look at the head of a file before they choose how to read it, and a pipe allows no return."""
    if isinstance(source, Path):
        return source if source.is_file() or source.is_dir() else _named(source.read_bytes(), source.name)
    return source if source.seekable() and not source.tell() else _named(source.read(), name_of(source))


def unzipped(source: Source) -> Source:
    """In memory, for the formats that are read out of order."""
    with open_binary(source) as file:
        data = io.BytesIO()
        while data.write(file.read(_PIECE_BYTES)):
            require(data.tell(), "Unzipping this file", "Unzip it first.")
    data.name = name_of(source)
    data.seek(0)
    return data


@contextmanager
def open_binary(source: Source) -> Iterator[IO[bytes]]:
    """The unzipped bytes from their start. A caller's own stream stays open."""
    with ExitStack() as stack:
        file = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
        file.seek(0)
        is_zipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield stack.enter_context(gzip.open(file)) if is_zipped else file  # type: ignore[arg-type]


@contextmanager
def open_text(source: Source, encoding: str, newline: str | None = None) -> Iterator[IO[str]]:
    with open_binary(source) as file:
        text = io.TextIOWrapper(file, encoding, newline=newline)
        try:
            yield text
        except UnicodeError:
            raise ValueError(
                f"The file is not {encoding.removesuffix('-sig')} text. Name its encoding, such as "
                f"{option('encoding', 'cp1252')} (Excel on Windows) or {option('encoding', 'utf-16')} "
                "(Excel's Unicode text)."
            ) from None
        finally:
            text.detach()


def read_text(source: Source, encoding: str, newline: str | None = None) -> str:
    """All the text. Unless `newline` is given, every line ends in "\\n"."""
    advice = "Save the table as Parquet or .npy, which need less."
    if isinstance(source, Path):
        require(source.stat().st_size * _BYTES_PER_CHARACTER, "Reading this file", advice)
    pieces: list[str] = []
    with open_text(source, encoding, newline) as file:
        while piece := file.read(_PIECE_BYTES):
            pieces.append(piece)
            require(sum(map(len, pieces)) * (_BYTES_PER_CHARACTER - 1), "Reading this file", advice)
    return "".join(pieces)


def line_ending(source: Source, encoding: str) -> str:
    """For formats without quoting, where a carriage return inside a word must not end its line."""
    with open_text(source, encoding, newline="") as file:
        head = file.read(1 << 20)
    return "\r" if head.count("\r") > 2 * head.count("\n") else "\n"


def _named(data: bytes, name: str) -> IO[bytes]:
    stream = io.BytesIO(data)
    stream.name = name
    return stream
