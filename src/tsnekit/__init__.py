"""Fast t-SNE. Names resolve on first use, so that importing the package loads nothing heavy."""

from importlib import import_module
from typing import Any

_HOMES = {
    "TSNE": "estimators.tsne",
    "ParametricTSNE": "estimators.parametric",
    "load": "estimators.tsne",
    "page": "view.page",
    "audit": "analysis.audit",
    "compare": "workflows.compare",
    "plot": "view.figure",
    "plot_grid": "view.panels",
}
_MODULES = {name: name for name in ("datasets", "graph", "layout", "quality", "tl")}

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
