"""Every output is written here, so that a failure or a kill never leaves half a file."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a draft with the same suffix, which replaces `path` if the block ends without an error."""
    target = path.resolve()
    draft = _new_draft(target, path.suffix)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Fails now if `atomic_write(path)` would fail later."""
    try:
        target = path.resolve()
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise ValueError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'protected'}.")
        _new_draft(target, path.suffix).unlink()
    except FileNotFoundError:
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.") from None
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from None


def _new_draft(target: Path, suffix: str) -> Path:
    draft = target.with_name(f".tsnekit-{secrets.token_hex(6)}{suffix}")
    draft.touch(exist_ok=False)
    return draft
