"""Every output is written here, so that a failure or a kill never leaves half a file."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# What a scheduler, `kill` or a closed terminal sends. By default they end Python without any clean-up.
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_drafts: set[Path] = set()


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a draft with the same suffix, which replaces `path` if the block ends without an error."""
    target = path.resolve()
    with draft_beside(target, path.suffix) as draft:
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        except OSError as error:
            # The user has never heard of the draft, and a failed write names no file at all.
            if error.filename is not None and str(draft) not in map(str, (error.filename, error.filename2)):
                raise
            cause = os.strerror(error.errno) if error.errno else f"Not written in full ({error})"
            raise OSError(error.errno, cause, str(path)) from error


@contextmanager
def draft_beside(target: Path, suffix: str = "") -> Iterator[Path]:
    """A hidden name for a file or folder, which is removed when the block or the process ends.

    A program's own signal handlers are left alone, and the default ones are back after the block.
    """
    draft = target.with_name(f".tsnekit-{secrets.token_hex(6)}{suffix}")
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDINGS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        _drafts.add(draft)
        for number in taken:
            signal.signal(number, _end_without_drafts)
        yield draft
    finally:
        _remove(draft)
        _drafts.discard(draft)
        for number in taken:
            if signal.getsignal(number) is _end_without_drafts:
                signal.signal(number, signal.SIG_DFL)


def check_writable(path: Path) -> None:
    """Fails now if `atomic_write(path)` would fail later."""
    try:
        target = path.resolve()
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise ValueError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'protected'}.")
        with draft_beside(target, path.suffix) as draft:
            draft.touch(exist_ok=False)
    except FileNotFoundError:
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.") from None
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from None


def _end_without_drafts(number: int, frame: object) -> None:
    for draft in list(_drafts):
        _remove(draft)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process survives its own signal.


def _remove(draft: Path) -> None:
    with suppress(OSError):
        if not draft.is_dir():
            return draft.unlink()
        # Other processes may still be adding files under the folder's own name.
        shutil.rmtree(draft.rename(f"{draft}-abandoned"), ignore_errors=True)
