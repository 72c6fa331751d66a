"""A fit as a file, and back. docs/saved-format.md describes the format."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.backends.protocol import Data
from tsnekit.graph.checks import checked, is_dask
from tsnekit.graph.perplexity import as_perplexities
from tsnekit.graph.principal import Projection
from tsnekit.graph.rows import Matrix
from tsnekit.io.archive import read_archive, write_archive
from tsnekit.pipeline.labels import NO_LABEL, Labels
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import FitSettings, Job, from_keywords
from tsnekit.runtime.gpu import to_host

KIND, VERSION = "tsnekit map", 2


def write_fit(fit: Fit, path: Path) -> None:
    if is_dask(fit.data.values):
        raise ValueError(
            "A map of Dask input cannot be saved, because the file would have to hold all its rows. Keep "
            "embedding_ with numpy.save, or fit a sample in memory and save that."
        )
    parameters, data, projection = dict(vars(fit.asked)), to_host(fit.data.values), fit.projection
    if callable(parameters["metric"]):
        raise ValueError(
            "A model whose metric is a function cannot be saved, because the file holds no code. Fit on that "
            "function's distances with metric='precomputed', or pickle the model."
        )
    if isinstance(parameters["random_state"], np.random.RandomState | np.random.Generator):
        parameters["random_state"] = None
    if not isinstance(parameters["init"], str):
        parameters["init"] = np.asarray(parameters["init"], np.float64)
    if sparse.issparse(data):
        data = {"values": data.data, "indices": data.indices, "indptr": data.indptr, "shape": data.shape}
    contents = {
        "parameters": parameters,
        "results": {
            "kl_divergence": fit.kl_divergence,
            "n_iter": max(fit.steps - 1, 0),
            "learning_rate": fit.learning_rate,
            "neighbor_recall": fit.neighbor_recall,
            "outcome": fit.outcome,
        },
        "perplexity": fit.settings.perplexity,
        "feature_names": fit.feature_names,
        "embedding": fit.embedding,
        "data": data,
        "projection": projection and {"center": projection.center, "axes": projection.axes},
        "recipe": None,
        "groups": fit.groups and vars(fit.groups),
        "labels": [{"column": column, **vars(labels)} for column, labels in fit.labels.items()],
    }
    if fit.recipe is not None:
        from tsnekit.prepare.stored import to_stored  # it loads pyarrow

        contents["recipe"] = to_stored(fit.recipe)
    write_archive(path, KIND, VERSION, contents)


def read_fit(path: Path) -> Fit:
    contents = read_archive(path, KIND, VERSION)
    try:
        return _fit(contents)
    except (KeyError, AttributeError, TypeError, ValueError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} is not a valid {KIND}: {cause}.") from error


def _fit(contents: dict[str, Any]) -> Fit:
    """Kernels check no bounds, so every shape and index is checked here."""
    parameters, results = contents["parameters"], contents["results"]
    if unknown := parameters.keys() - {field.name for field in (*fields(FitSettings), *fields(Job))}:
        raise ValueError(f"it sets {', '.join(sorted(unknown))}, which may come from a newer tsnekit")
    if contents["version"] == 1:
        parameters = parameters | {"separation": 0}
    # Someone else's file must not say, for one, where a later fit writes its checkpoint.
    asked, _ = from_keywords(parameters)
    data = checked(_matrix(contents["data"]), asked.distance)
    (n, width), projection, recipe = data.shape, contents["projection"], contents["recipe"]
    _require(n == width or not asked.distance.is_precomputed, "the distances are not square")

    embedding = _shaped("the embedding", contents["embedding"], n, asked.n_components, dtype=np.float32)
    _require(np.abs(embedding).max() < 1e15, "the embedding is too wide")
    _require(
        as_perplexities(contents["perplexity"]).max() < n, "the perplexity is not below the number of rows"
    )
    if (names := contents["feature_names"]) is not None:
        are_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
        _require(are_names and len(names) == width, "the feature names do not match the data")
    if projection is not None:
        _require(asked.pca and asked.pca < width, "it has a projection that pca does not ask for")
        projection = Projection(
            _shaped("the projection's centre", projection["center"], 0 if sparse.issparse(data) else width),
            _shaped("the projection", projection["axes"], width, max(1, np.shape(projection["axes"])[-1])),
        )
    if recipe is not None:
        from tsnekit.prepare.stored import from_stored

        recipe = from_stored(recipe, width, contents["version"])
    return Fit(
        asked=asked,
        settings=replace(asked, perplexity=contents["perplexity"]),
        embedding=embedding,
        kl_divergence=float(results["kl_divergence"]),
        steps=int(results["n_iter"]) + 1,
        outcome=str(results["outcome"]),
        neighbor_recall=float(results["neighbor_recall"]),
        learning_rate=float(results["learning_rate"]),
        data=Data(data),
        projection=projection,
        feature_names=names,
        recipe=recipe,
        groups=_labels(contents["groups"], n, least=0) if contents.get("groups") else None,
        labels={str(stored["column"]): _labels(stored, n, NO_LABEL) for stored in contents.get("labels", ())},
    )


def _labels(stored: dict[str, Any], n: int, least: int) -> Labels:
    codes, names = _shaped("a column of labels", stored["codes"], n, dtype=np.int64), stored["names"]
    _require(isinstance(names, list) and all(isinstance(name, str) for name in names), "labels must be text")
    _require(codes.min() >= least and 0 <= codes.max() < len(names), "the labels do not match their names")
    return Labels(codes.astype(np.int32), names)


def _matrix(stored: Any) -> Matrix:
    if not isinstance(stored, dict):
        return stored
    _require(
        all(stored[name].dtype.kind == "i" for name in ("indices", "indptr")), "indices must be integers"
    )
    matrix = sparse.csr_array((stored["values"], stored["indices"], stored["indptr"]), tuple(stored["shape"]))
    _require((np.diff(matrix.indptr) >= 0).all(), "the rows' offsets must rise")
    matrix.check_format(full_check=True)
    return matrix


def _shaped(name: str, value: Any, *shape: int, dtype: type = np.float64) -> np.ndarray:
    _require(np.shape(value) == shape, f"{name} has the shape {np.shape(value)}, not {shape}")
    _require(np.isfinite(value).all(), f"{name} is not finite")
    return np.asarray(value, dtype)


def _require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
