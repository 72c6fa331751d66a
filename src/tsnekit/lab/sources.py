"""The data that a view asks for, with the Python lines that load the same."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from tsnekit import datasets
from tsnekit.io.columns import build_table
from tsnekit.io.read import read_table
from tsnekit.io.table import ReadOptions, StoredMatrix, Table
from tsnekit.lab.controls import MOST_ROWS, View
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.selection import Choices


@dataclass(frozen=True)
class Example:
    about: str
    controls: tuple[str, ...] = ("n", "seed")
    label: str = "group"


# By the name of their function in `datasets`.
EXAMPLES = {
    "routes": Example(
        "Twelve figures of invented routes, made from hidden factors such as size and time pressure.",
        ("n", "n_factors", "curvature", "noise", "special", "seed"),
        "special trip",
    ),
    "unequal_spreads": Example(
        "One group is ten times as wide as the other. Compare their sizes, then raise the density weight."
    ),
    "unequal_distances": Example(
        "Group 2 is ten times as far from the others as they are from each other. Compare the gaps, then "
        "raise the global weight."
    ),
    "gaussian_noise": Example(
        "One cloud of random numbers in ten dimensions. Any group in its map is false."
    ),
    "sheet": Example(
        "A flat square, turned in twenty dimensions. PCA shows it as it is, and t-SNE bends it."
    ),
    "digits": Example("1,797 handwritten digits of 64 pixels each, by Alpaydin and Kaynak.", (), "digit"),
}


@dataclass(frozen=True, eq=False)
class Source:
    title: str
    prepared: Prepared
    code: str  # defines X
    factors: np.ndarray | None = None

    @property
    def X(self) -> Any:
        return self.prepared.features.values

    @property
    def columns(self) -> list[str]:
        """Those that can colour the map."""
        return list(dict.fromkeys([*self.prepared.carried, *self.prepared.named_features]))

    @property
    def row_numbers(self) -> np.ndarray:
        """Where each row of X stands in the file, from 1."""
        return np.flatnonzero(self.prepared.features.has_values) + 1


@dataclass(frozen=True, eq=False)
class UserFile:
    path: Path
    table: Table
    reading: ReadOptions = field(default_factory=ReadOptions)
    choices: Choices = field(default_factory=Choices)

    @classmethod
    def read(cls, source: Path | IO[bytes], reading: ReadOptions, choices: Choices) -> "UserFile":
        path = source.resolve() if isinstance(source, Path) else Path(Path(source.name).name)
        table = read_table(source, reading)
        if table.n_rows > MOST_ROWS:
            raise ValueError(
                f"{path.name} has {table.n_rows:,} rows, and the lab takes {MOST_ROWS:,}. Tune on a sample, "
                "and map the whole file with tsnekit embed."
            )
        return cls(path, table, reading, choices)


def example_source(view: View, title: str) -> Source:
    name = view["data"]
    arguments = {"random_state" if key == "seed" else key: view[key] for key in EXAMPLES[name].controls}
    data = getattr(datasets, name)(**arguments)
    known = {}
    if data.labels is not None and data.labels.any():
        labels = np.where(data.labels, "yes", "no") if data.labels.dtype == bool else data.labels
        known[EXAMPLES[name].label] = labels
    if data.factors is not None:
        known |= {f"hidden factor {i}": factor for i, factor in enumerate(data.factors.T, 1)}
    matrix = StoredMatrix("X", data.X, list(datasets.ROUTE_COLUMNS) if name == "routes" else None)
    table = replace(build_table(known.items(), len(data.X), ReadOptions()), matrix=matrix)
    prepared = replace(prepare(table, Choices(scale="none")), color=list(known)[:1])
    code = f"X = tsnekit.datasets.{call(name, arguments)}.X"
    return Source(title, prepared, code, data.factors)


def file_source(file: UserFile, view: View) -> Source:
    choices = file.choices
    for name in ("exclude", "na"):
        if text := view[name].strip():
            choices = replace(choices, **{name: (*getattr(choices, name), text)})  # type: ignore[arg-type]
    if view["scale"] != "auto":
        choices = replace(choices, scale=view["scale"])
    prepared = prepare(file.table, choices, None if view["metric"] == "auto" else view["metric"])
    code = f"""\
from pathlib import Path

from tsnekit.io.read import read_table
from tsnekit.io.table import ReadOptions
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.selection import Choices

table = read_table({_literal(file.path)}, {_constructor(file.reading)})
X = prepare(table, {_constructor(choices)}).features.values"""
    return Source(file.path.name, prepared, code)


def call(function: str, arguments: dict[str, Any]) -> str:
    return f"{function}({', '.join(f'{name}={_literal(value)}' for name, value in arguments.items())})"


def _constructor(record: Any) -> str:
    given = {f.name: value for f in fields(record) if (value := getattr(record, f.name)) != f.default}
    return call(type(record).__name__, given)


def _literal(value: Any) -> str:
    return f"Path({str(value)!r})" if isinstance(value, Path) else repr(value)
