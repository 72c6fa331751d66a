"""A fitted `TSNE` as a file, and back. docs/saved-format.md describes the format."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.estimators.parameters import checked_settings, shaping_parameters
from tsnekit.estimators.reference import Reference
from tsnekit.estimators.tsne import TSNE
from tsnekit.graph.neighbors import checked_for_metric
from tsnekit.graph.perplexity import as_perplexities
from tsnekit.graph.principal import Projection
from tsnekit.graph.rows import Matrix
from tsnekit.io.archive import read_archive, write_archive
from tsnekit.runtime.card import to_host

KIND, VERSION = "tsnekit map", 1

_RESULTS = {
    "kl_divergence": float,
    "n_iter": int,
    "learning_rate": float,
    "neighbor_recall": float,
    "outcome": str,
}


def save(model: TSNE, path: Path) -> None:
    reference = model.reference_
    parameters, data = dict(reference.parameters), to_host(reference.data)
    if callable(parameters["metric"]):
        raise ValueError(
            "A model whose metric is a function cannot be saved, because the file holds no code. Fit on that "
            "function's distances with metric='precomputed', or pickle the model."
        )
    if isinstance(parameters["random_state"], np.random.RandomState):
        parameters["random_state"] = None
    if not isinstance(parameters["init"], str):
        parameters["init"] = np.asarray(parameters["init"], np.float64)
    if sparse.issparse(data):
        data = {"values": data.data, "indices": data.indices, "indptr": data.indptr, "shape": data.shape}
    contents = {
        "parameters": parameters,
        "results": {name: getattr(model, f"{name}_") for name in _RESULTS},
        "perplexity": reference.perplexity,
        "feature_names": model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None,
        "embedding": reference.embedding,
        "data": data,
        "projection": reference.projection and asdict(reference.projection),
        "recipe": model.recipe_ and asdict(model.recipe_),
    }
    write_archive(path, KIND, VERSION, contents)


def load(path: str | PathLike[str]) -> TSNE:
    """Open a map that `TSNE.save` or `tsnekit embed --model` wrote. No code in the file is run."""
    contents = read_archive(Path(path), KIND, VERSION)
    try:
        return _model(contents)
    except (KeyError, AttributeError, TypeError, ValueError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} is not a valid {KIND}: {cause}.") from error


def _model(contents: dict[str, Any]) -> TSNE:
    """Kernels check no bounds, so every shape and index is checked here."""
    if unknown := contents["parameters"].keys() - TSNE().get_params().keys():
        raise ValueError(f"it sets {', '.join(sorted(unknown))}, which may come from a newer tsnekit")
    # Someone else's file must not say, for one, where a later fit writes its checkpoint.
    model = TSNE(**shaping_parameters(TSNE(**contents["parameters"])))
    checked_settings(model)
    data = checked_for_metric(_matrix(contents["data"]), model.metric)
    (n, width), projection = data.shape, contents["projection"]

    model.embedding_ = _shaped(
        "the embedding", contents["embedding"], n, model.n_components, dtype=np.float32
    )
    _require(np.abs(model.embedding_).max() < 1e15, "the embedding is too wide")
    model.perplexity_ = contents["perplexity"]
    _require(as_perplexities(model.perplexity_).max() < n, "the perplexity is not below the number of rows")
    for name, kind in _RESULTS.items():
        setattr(model, f"{name}_", kind(contents["results"][name]))
    model.n_features_in_ = width
    if (names := contents["feature_names"]) is not None:
        _require(_are_names(names) and len(names) == width, "the feature names do not match the data")
        model.feature_names_in_ = np.array(names, object)
    if projection is not None:
        _require(model.pca and model.pca < width, "it has a projection that pca does not ask for")
        projection = Projection(
            _shaped("the projection's centre", projection["center"], 0 if sparse.issparse(data) else width),
            _shaped("the projection", projection["axes"], width, max(1, np.shape(projection["axes"])[-1])),
        )
    model.recipe_ = None if contents["recipe"] is None else _recipe(contents["recipe"], width)
    model.reference_ = Reference.of(model, data, projection)
    return model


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


def _recipe(stored: dict[str, Any], width: int) -> Any:
    from tsnekit.prepare.recipe import Recipe  # it loads pyarrow

    recipe = Recipe(**stored)
    _require(
        all(map(_are_names, (recipe.columns, recipe.na, recipe.spillover_columns))), "names must be text"
    )
    count, spilt = len(recipe.columns), len(recipe.spillover_columns)
    shapes = dict.fromkeys(("medians", "center", "spread"), (count,)) | dict.fromkeys(
        ("cofactor", "depth"), ()
    )
    for name, shape in (shapes | {"components": (width, count), "spillover": (spilt, spilt)}).items():
        if (value := getattr(recipe, name)) is not None:
            _shaped(f"the recipe's {name}", value, *shape)
    _require(recipe.components is not None or count == width, "the recipe's columns do not match the data")
    is_centered = recipe.components is not None or recipe.spread is not None
    _require(is_centered == (recipe.center is not None), "the recipe's scaling is incomplete")
    return recipe


def _shaped(name: str, value: Any, *shape: int, dtype: type = np.float64) -> np.ndarray:
    _require(np.shape(value) == shape, f"{name} has the shape {np.shape(value)}, not {shape}")
    _require(np.isfinite(value).all(), f"{name} is not finite")
    return np.asarray(value, dtype)


def _are_names(names: Any) -> bool:
    return isinstance(names, list) and all(isinstance(name, str) for name in names)


def _require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
