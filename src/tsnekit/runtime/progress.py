"""Progress bars on standard error. Stages report to whichever display their caller opened."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tsnekit.runtime import parallel
from tsnekit.runtime.parallel import Item, Result

_display: ContextVar[Any] = ContextVar("display", default=None)


@contextmanager
def shown(visible: bool) -> Iterator[None]:
    if not visible or _display.get():
        yield
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description:<12}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, refresh_per_second=5, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def bar(title: str | None, total: int) -> Callable[..., None]:
    """Add a bar, unless it has no title, and return the function that advances it."""
    display = _display.get()
    if display is None or title is None:
        return lambda amount=1: None
    task = display.add_task(title, total=total)
    return lambda amount=1: display.update(task, advance=amount)


def each(title: str | None, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`parallel.each`, with a bar."""
    advance = bar(title, len(items))

    def counted(item: Item) -> Result:
        result = function(item)
        advance()
        return result

    return parallel.each(counted, items)
