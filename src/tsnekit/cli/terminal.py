"""How commands speak: notes and warnings on standard error, and each error in one line."""

import atexit
import gc
import logging
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

import click

from tsnekit.runtime import wording

Result = TypeVar("Result")


def say(*lines: str) -> None:
    for line in lines:
        click.echo(_one_line(line), err=True)


def speaker(quiet: bool) -> Callable[..., None]:
    return _keep_quiet if quiet else say


def use_threads(n_jobs: int | None) -> None:
    """Holds all that the running command does from here on, reading and writing too, to so many threads."""
    from tsnekit.io.read import arrow_threads
    from tsnekit.runtime import parallel

    context = click.get_current_context()
    context.with_resource(parallel.threads(n_jobs))
    context.with_resource(arrow_threads(parallel.thread_count()))


def compile_ahead(parameters: dict[str, Any]) -> None:
    """On a first run, puts a spare core to work on the layout's kernels. The sooner, the more it saves."""
    from tsnekit.layout import rehearsal
    from tsnekit.runtime import parallel

    # With --jobs, no core is spare.
    if (
        parameters.get("n_jobs") is None
        and parameters.get("device") in (None, "cpu")
        and parallel.cores() > 1
    ):
        click.get_current_context().with_resource(rehearsal.beside(parameters.get("n_components") or 2))


def while_numba_loads(work: Callable[[], Result], quiet: bool) -> Result:
    """The first kernel takes a tenth of a second to load, which another thread spends while Arrow reads."""
    import numpy as np

    from tsnekit.graph.distinct import row_hashes
    from tsnekit.runtime import jit, parallel

    if jit.awaits_compiling(row_hashes):  # a bad file should be told at once
        return work()
    with notices(quiet):
        return parallel.run([work, lambda: row_hashes(np.zeros((1, 1)))])[0]


def name_of(source: Path | IO[bytes]) -> str:
    return (source.name or source.resolve().name) if isinstance(source, Path) else "standard input"


def _keep_quiet(*lines: str) -> None:
    """Stands in for `say` under --quiet."""


class PlainErrors(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        # On Windows, click would put file names in place of even a quoted pattern, such as --columns "CD*".
        return super().main(*arguments, windows_expand_args=False, **keywords)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _plain_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if sys.platform == "linux" and "pyarrow" not in sys.modules:
            # Arrow's own allocator keeps what the reading has freed, where NumPy cannot use it again.
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        flags = {
            parameter.name: parameter
            for command in self.commands.values()
            for parameter in command.params
            if isinstance(parameter, click.Option)
        }
        spellings = {name: (_long_form(flag.opts), flag.secondary_opts) for name, flag in flags.items()}
        in_flags = wording.using(option=partial(_as_flag, spellings))
        with _plain_errors(), _rare_collections(), warnings.catch_warnings(), in_flags:
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            return super().invoke(ctx)


def _long_form(spellings: list[str]) -> str:
    return next(spelling for spelling in spellings if spelling.startswith("--"))


def _as_flag(spellings: dict[str, tuple[str, list[str]]], name: str, value: Any) -> str:
    """`spellings` has, by the name that a flag sets, its long form and the one that turns it off."""
    if name not in spellings:
        return wording.Wording().option(name, value)
    flag, negations = spellings[name]
    if isinstance(value, bool | None):
        return negations[0] if value is False and negations else flag
    texts = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"{flag} {shlex.quote(str(text))}" for text in texts)


@contextmanager
def notices(quiet: bool) -> Iterator[None]:
    """Under --quiet, holds back what libraries log, such as the notice that kernels are compiling."""
    logging.disable(logging.WARNING if quiet else logging.NOTSET)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Sweeping the libraries' many lasting objects, during import and at exit, would take a second."""
    atexit.register(gc.freeze)
    usual = gc.get_threshold()
    gc.set_threshold(5_000_000)
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # All objects now count as old, or the next new one would set off a sweep of them.
        gc.set_threshold(*usual)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise
    except click.UsageError as error:
        # Without its context, click leaves out the lines on usage.
        raise click.UsageError(_one_line(error.format_message())) from None
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        raise click.ClickException(_one_line(cause)) from None
    except (ValueError, MemoryError, ImportError) as error:
        raise click.ClickException(_one_line(str(error) or "Out of memory.")) from None


def _one_line(text: str) -> str:
    """A file's own line breaks and escape codes must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
