"""From Parquet files to a folder of Parquet files with their map, on Dask's workers."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tsnekit.backends.dask import chunks
from tsnekit.backends.dask.parts import Part, new_folder
from tsnekit.backends.dask.tasks import chunk_bytes, kept, results, task
from tsnekit.io.atomic import atomic_write
from tsnekit.io.parquet import table_from_arrow
from tsnekit.io.table import ReadOptions, Table, unique_names
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.place import place
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import Job, from_keywords
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.recipe import Recipe
from tsnekit.prepare.roles import Roles
from tsnekit.runtime import memory, wording
from tsnekit.runtime.seeds import some_of
from tsnekit.workflows.embed import describe_settings
from tsnekit.workflows.result import Result

_LEAST_PREVIEW, _MOST_PREVIEW = 5_000, 100_000


@dataclass(frozen=True)
class Dataset:
    parts: Sequence[Part]
    schema: pa.Schema
    options: ReadOptions

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def sample(
        self, count: int | None, seed: int, prepare: Callable[[Table], Prepared]
    ) -> tuple[np.ndarray, Prepared]:
        """Random rows, and their features. By default, enough to choose the features by and to draw."""
        row_bytes = max(part.n_bytes / part.n_rows for part in self.parts)
        count = count or int(np.clip(chunk_bytes() / row_bytes, _LEAST_PREVIEW, _MOST_PREVIEW))
        count = min(count, self.n_rows)
        advice = f"Give a smaller {wording.option('sample')}."
        memory.require(4 * count * row_bytes, f"A sample of {count:,} rows", advice)
        rows = some_of(self.n_rows, count, seed)
        sizes = [part.n_rows for part in self.parts]
        shares = zip(self.parts, chunks.by_chunk(rows, sizes), strict=True)
        schema = task(pa.schema, self.schema)
        tables = results("Sampling", [task(_take, part, schema, at) for part, at in shares if len(at)])

        def name_row(row: int) -> str:
            places = zip(self.parts, chunks.by_chunk(rows[[row]], sizes), strict=True)
            return next(part.name_row(at[0]) for part, at in places if len(at))

        with wording.using(row=name_row):
            return rows, prepare(table_from_arrow(pa.concat_tables(tables).combine_chunks(), self.options))

    def each(self, function: Callable[..., Any], prepared: Prepared, *columns: Sequence[Any]) -> list[Any]:
        """A task for each part: `function(the part, prepared like the sample, *its item of each column)`."""
        shared = task(_Preparation, self.schema, self.options, prepared.recipe, prepared.carried)
        return [task(_on_part, function, shared, *items) for items in zip(self.parts, *columns, strict=True)]


def embed_all(
    data: Dataset, rows: np.ndarray, preview: Prepared, *, title: str, **parameters: Any
) -> tuple[np.ndarray, Result]:
    """Fit every row. Returns their coordinates, and a result that shows the `rows` of the preview."""
    parameters = {"metric": preview.metric, "random_state": 0, **parameters}
    width, dtype = preview.features.values.shape[1], np.result_type(preview.features.values, np.float32)
    features = kept(*data.each(lambda part: replace(part.features, measured=None), preview))
    has_values = results("Reading", [part.has_values for part in features])
    values = [task(lambda part: np.asarray(part.values, dtype).reshape(-1, width), part) for part in features]
    X = chunks.stacked(values, [int(has.sum()) for has in has_values], (width,), dtype)
    mapped = fit(X, *from_keywords(parameters))

    coordinates = np.full((data.n_rows, mapped.settings.n_components), np.nan, np.float32)
    coordinates[np.concatenate(has_values)] = mapped.embedding
    shown = coordinates[rows[preview.features.has_values]]
    settings = describe_settings(preview, mapped, parameters) | {"Rows shown": f"{len(shown):,}"}
    scores = {"KL divergence": f"{mapped.kl_divergence:.3f}"}
    return coordinates, Result(title, preview, mapped, shown, None, settings, scores)


def write_coordinates(data: Dataset, prepared: Prepared, coordinates: np.ndarray, folder: Path) -> None:
    def write(part: Prepared, path: Path, Y: np.ndarray) -> None:
        _write(part, Y[part.features.has_values], path)

    shares = np.split(coordinates, np.cumsum([part.n_rows for part in data.parts])[:-1])
    with new_folder(folder, len(data.parts)) as paths:
        results("Writing", data.each(write, prepared, paths, shares))


def place_and_write(data: Dataset, sample: Result, folder: Path) -> None:
    """The rows of the sample get their fitted places, and the others are placed among them."""

    def write(part: Prepared, path: Path, mapped: Fit) -> None:
        X = part.features.values
        _write(part, place(mapped, X, Job(), is_prepared=True) if len(X) else mapped.embedding[:0], path)

    with new_folder(folder, len(data.parts)) as paths:
        results(
            "Placing", data.each(write, sample.prepared, paths, [task(copy.copy, sample.fit)] * len(paths))
        )


@dataclass(frozen=True)
class _Preparation:
    schema: pa.Schema
    options: ReadOptions
    recipe: Recipe
    carried: Roles

    def of(self, part: Part) -> Prepared:
        table, recipe = table_from_arrow(part.read(self.schema), self.options), self.recipe
        if recipe.matrix is not None and table.matrix is None:  # every vector of this part is missing
            features = recipe.scale(recipe.fill(np.full((part.n_rows, len(recipe.columns)), np.nan)))
        else:
            features = recipe.apply(table, may_be_empty=True)
        return Prepared(table, recipe, features, self.carried)


def _take(part: Part, schema: pa.Schema, rows: np.ndarray) -> pa.Table:
    return part.read(schema).take(rows)


def _on_part(function: Callable[..., Any], preparation: _Preparation, part: Part, *arguments: Any) -> Any:
    named = []

    def name_row(row: int) -> str:
        named.append(row)
        return part.name_row(row)

    try:
        with wording.using(row=name_row):
            prepared = preparation.of(part)
    except ValueError as error:
        if named:  # with its row, the message has named the file
            raise
        raise ValueError(f"{part.path}: {error}") from error
    return function(prepared, *arguments)


def _write(part: Prepared, Y: np.ndarray, path: Path) -> None:
    table = Result("", part, None, Y, None, {}, {}).table()
    if not part.features.n_imputed.any():  # another part may have this column, and all must agree
        zeros = pa.array(part.features.n_imputed, pa.int32(), mask=~part.features.has_values)
        table = table.append_column(unique_names([*part.carried, "imputed"])[-1], zeros)
    with atomic_write(path) as draft:
        pq.write_table(table, draft)
