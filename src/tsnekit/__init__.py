"""Fast t-SNE. Names resolve on first use, so that importing the package loads nothing heavy."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "TSNE",
    "Choices",
    "ParametricTSNE",
    "ReadOptions",
    "audit",
    "compare",
    "datasets",
    "embed",
    "find_groups",
    "graph",
    "layout",
    "load",
    "near_duplicates",
    "page",
    "plot",
    "plot_grid",
    "prepare_table",
    "quality",
    "read_table",
    "suspect_labels",
    "tl",
]

# Editors and type checkers read the first branch, and Python runs the second. A test holds them equal.
if TYPE_CHECKING:
    from tsnekit import datasets, graph, layout, quality, tl
    from tsnekit.analysis.audit import audit
    from tsnekit.analysis.groups.find import find_groups
    from tsnekit.analysis.groups.second_look import near_duplicates, suspect_labels
    from tsnekit.estimators.parametric import ParametricTSNE
    from tsnekit.estimators.tsne import TSNE, load
    from tsnekit.io.read import read_table
    from tsnekit.io.table import ReadOptions
    from tsnekit.prepare.plan import Choices
    from tsnekit.prepare.plan import prepare as _prepare
    from tsnekit.view.figure import plot
    from tsnekit.view.page import page
    from tsnekit.view.panels import plot_grid
    from tsnekit.workflows.compare import compare
    from tsnekit.workflows.embed import embed

    prepare_table = _prepare  # `tsnekit.prepare` is the package that holds it
    __version__: str
else:
    _HOMES = {
        "TSNE": "estimators.tsne:TSNE",
        "Choices": "prepare.plan:Choices",
        "ParametricTSNE": "estimators.parametric:ParametricTSNE",
        "ReadOptions": "io.table:ReadOptions",
        "audit": "analysis.audit:audit",
        "compare": "workflows.compare:compare",
        "embed": "workflows.embed:embed",
        "find_groups": "analysis.groups.find:find_groups",
        "load": "estimators.tsne:load",
        "near_duplicates": "analysis.groups.second_look:near_duplicates",
        "page": "view.page:page",
        "plot": "view.figure:plot",
        "plot_grid": "view.panels:plot_grid",
        "prepare_table": "prepare.plan:prepare",
        "read_table": "io.read:read_table",
        "suspect_labels": "analysis.groups.second_look:suspect_labels",
    }

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            module, attribute = _HOMES[name].split(":")
            return getattr(import_module(f"{__name__}.{module}"), attribute)
        if name in __all__:
            return import_module(f"{__name__}.{name}")
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
