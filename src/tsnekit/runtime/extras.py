"""Optional packages, imported when first needed."""

from importlib import import_module
from types import ModuleType


class MissingExtraError(ImportError):
    """An optional package is not installed. The message gives the command that installs it."""


def import_extra(module: str, purpose: str, packages: str | None = None) -> ModuleType:
    """Import `module`, or say that `purpose` needs `packages` (by default, the module's own name)."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        command = f"python -m pip install {packages or module}"
        raise MissingExtraError(f"{purpose} needs {error.name}. Install it with: {command}") from error
