"""How messages name options and rows.

The library knows an option only by its name in Python, and a row by its place among those that it was given.
Each interface has its own words for both, and sets them here for all that it calls.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any


def _as_keyword(name: str, value: Any) -> str:
    return name if value is None else f"{name}={value!r}"


def _from_one(index: int) -> str:
    return f"row {index + 1}"


@dataclass(frozen=True)
class Wording:
    option: Callable[[str, Any], str] = _as_keyword
    row: Callable[[int], str] = _from_one


_current: ContextVar[Wording] = ContextVar("wording", default=Wording())  # noqa: B039  (it is frozen)


def option(name: str, value: Any = None) -> str:
    """A parameter or field as the user would give it: `scale='none'` in Python, a flag in the command."""
    return _current.get().option(name, value)


def row(index: int) -> str:
    """A table's row, from its index: "row 5", or "row 5 of part-2.parquet" where the table is a piece."""
    return _current.get().row(int(index))


def current() -> Wording:
    """To carry the wording to another process."""
    return _current.get()


@contextmanager
def using(**words: Callable[..., str]) -> Iterator[None]:
    """Takes fields of `Wording`. The others stay as they are."""
    token = _current.set(replace(_current.get(), **words))
    try:
        yield
    finally:
        _current.reset(token)
