"""Tools for AnnData, named as in `scanpy.tl`."""

import sys
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tsnekit.graph import Affinities
from tsnekit.graph.perplexity import Perplexity
from tsnekit.pipeline.fit import fit, fit_affinities
from tsnekit.pipeline.settings import FitSettings, Job, from_keywords
from tsnekit.runtime.extras import import_extra

__all__ = ["tsne"]

_MOST_VARIABLES = 50  # scanpy's default for mapping X itself, and its number of components
_PCA_KEYS = "X_pca", "pca"  # in the order in which scanpy looks for them


class _Slot(NamedTuple):
    """Where an AnnData holds a matrix."""

    part: str  # "X", "layers" or "obsm"
    key: str = ""


def tsne(
    adata: Any,
    n_pcs: int | None = None,
    *,
    n_components: int = 2,
    use: Any = None,
    perplexity: Perplexity | str = 30,
    metric: Any = "euclidean",
    early_exaggeration: float = 12,
    learning_rate: float | str = "auto",
    rng: Any = ...,
    use_fast_tsne: bool = False,
    n_jobs: int | None = None,
    out: Any = False,
    use_rep: str | None = None,
    random_state: Any = ...,
    key_added: str | None = None,
    copy: bool = False,
    use_graph: bool = False,
    neighbors_key: str | None = None,
    **parameters: Any,
) -> Any:
    """Map the cells of an AnnData, in place of `scanpy.tl.tsne`.

    Parameters
    ----------
    adata : AnnData
        It gains `obsm["X_tsne"]` and `uns["tsne"]`, unless `out` or `key_added` says otherwise.
    n_pcs : int, optional
        Map only this many columns of the entry of `obsm`. 0 maps X.
    n_components, perplexity, metric, early_exaggeration, learning_rate, n_jobs
        As in `TSNE`.
    use : str or accessor, optional
        The matrix to map: "X", "layers.KEY", "obsm.KEY", or the same from `anndata.acc.A`. The default is X
        if it has at most 50 variables, and otherwise its principal components.
    rng : seed, Generator or None, optional
        Whatever `numpy.random.default_rng` takes; None is a new seed each time. Left out, the seed is 0.
    use_fast_tsne : bool, default=False
        Has no effect.
    out : bool, str or accessor, default=False
        True returns the map instead of storing it. "obsm.KEY" or `A.obsm[KEY]` stores it under that key.
    use_rep : str, optional
        The older form of `use`: a key of `obsm`, or "X".
    random_state : int, RandomState or None, optional
        The older form of `rng`.
    key_added : str, optional
        The older form of `out`: the key in `obsm` and in `uns`.
    copy : bool, default=False
        Change a copy of `adata`, and return it.
    use_graph : bool, default=False
        Take the connectivities of `scanpy.pp.neighbors` as P. `perplexity` and `metric` then play no part.
    neighbors_key : str, optional
        The same, for a graph under this key.
    **parameters
        Other parameters of `TSNE`.

    Returns
    -------
    None, array or AnnData
        The map with `out=True`, and the changed copy with `copy=True`.

    Examples
    --------
    >>> import tsnekit
    >>> from anndata import AnnData
    >>> adata = AnnData(tsnekit.datasets.blobs(100).X)
    >>> tsnekit.tl.tsne(adata)
    >>> adata.obsm["X_tsne"].shape
    (100, 2)
    """
    if copy and out is True:
        raise ValueError("copy=True cannot go with out=True, which leaves adata as it is.")
    source, key = _source(adata, use, use_rep), _key(out, key_added)
    shared: dict[str, Any] = {
        "n_components": n_components,
        "early_exaggeration": early_exaggeration,
        "learning_rate": learning_rate,
        "n_jobs": n_jobs,
    }
    used: dict[str, Any] = {"perplexity": perplexity, "metric": metric}
    settings, job = from_keywords(used | shared | parameters | {"random_state": _seed(rng, random_state)})
    adata = adata.copy() if copy else adata
    if use_graph or neighbors_key is not None:
        used = {"neighbors_key": neighbors_key or "neighbors"}
        Y = _map_of_graph(adata, used["neighbors_key"], settings, job, source, n_pcs)
    else:
        Y = fit(_matrix(adata, source or _usual_source(adata, n_pcs), n_pcs), settings, job).embedding
    if out is True:
        return Y
    if source:
        used["layer" if source.part == "layers" else "use_rep"] = source.key or "X"
    # Only plain values, so that the object can still be written to a file.
    params = used | shared | parameters
    adata.obsm[key or "X_tsne"] = Y
    adata.uns[key or "tsne"] = {
        "params": {
            name: value for name, value in params.items() if np.isscalar(value) or isinstance(value, list)
        }
    }
    return adata if copy else None


def _slot(accessor: Any) -> _Slot | None:
    """From an accessor or its text, if it names a matrix with a row for each cell."""
    if isinstance(accessor, str):
        part, _, key = accessor.partition(".")
        return _Slot(part, key) if accessor == "X" or (key and part in ("layers", "obsm")) else None
    # Whoever holds an accessor has imported this module, which older versions of anndata lack.
    if module := sys.modules.get("anndata.acc"):
        if isinstance(accessor, module.LayerAcc):
            return _Slot("X") if accessor.k is None else _Slot("layers", accessor.k)
        if isinstance(accessor, module.MultiAcc) and accessor.dim == "obs":
            return _Slot("obsm", accessor.k)
    return None


def _source(adata: Any, use: Any, use_rep: Any) -> _Slot | None:
    if use is not None and use_rep is not None:
        raise TypeError("Give use or use_rep, not both.")
    if isinstance(use_rep, str):
        return _Slot("X") if use_rep == "X" and "X" not in adata.obsm else _Slot("obsm", use_rep)
    use = use_rep if use is None else use
    if (source := _slot(use)) is None and use is not None:
        raise ValueError(f"use must be 'X', 'layers.KEY', 'obsm.KEY' or such an accessor, not {use!r}.")
    return source


def _key(out: Any, key_added: str | None) -> str | None:
    if isinstance(out, bool):
        # From scanpy 1.13, a preset may change the usual key.
        preset = getattr(getattr(sys.modules.get("scanpy"), "settings", None), "preset", None)
        return key_added or (preset and preset.tsne.key_added)
    if key_added is not None:
        raise TypeError("Give out or key_added, not both.")
    if (slot := _slot(out)) is None or slot.part != "obsm":
        raise TypeError(f"out must be True, False, 'obsm.KEY' or such an accessor, not {out!r}.")
    return slot.key


def _seed(rng: Any, random_state: Any) -> Any:
    if rng is ...:
        return 0 if random_state is ... else random_state
    if random_state is not ...:
        raise TypeError("Give rng or random_state, not both.")
    # A number gives the same map under either name.
    return rng if isinstance(rng, Integral) and 0 <= int(rng) < 2**32 else np.random.default_rng(rng)


def _principal_components(adata: Any) -> _Slot | None:
    return next((_Slot("obsm", key) for key in _PCA_KEYS if key in adata.obsm), None)


def _usual_source(adata: Any, n_pcs: int | None) -> _Slot:
    """The matrix that scanpy would choose."""
    if n_pcs == 0 or adata.n_vars <= _MOST_VARIABLES:
        return _Slot("X")
    if _principal_components(adata) is None:
        warnings.warn(
            f"There is no X_pca, so scanpy.pp.pca adds one. To map all {adata.n_vars:,} variables, give "
            "use='X'.",
            stacklevel=3,
        )
        import_extra("scanpy", "Adding X_pca").pp.pca(adata, n_comps=n_pcs)
    return _principal_components(adata) or _Slot("obsm", "X_pca")


def _matrix(adata: Any, source: _Slot, n_pcs: int | None) -> Any:
    held = getattr(adata, source.part)
    if held is None:
        raise ValueError("This AnnData has no X. Name an entry of obsm, as in use='obsm.X_pca'.")
    if source.part != "X" and source.key not in held:
        keys = ", ".join(filter(None, held)) or "nothing"
        raise ValueError(f"There is no {source.key!r} in {source.part}, which holds: {keys}.")
    X = held if source.part == "X" else held[source.key]
    if source.part != "obsm":
        return X.to_memory() if hasattr(X, "to_memory") else X
    if n_pcs is not None and not 0 < n_pcs <= X.shape[1]:
        raise ValueError(f"n_pcs is {n_pcs}, and {source.key} has {X.shape[1]} columns.")
    return (X if sparse.issparse(X) else np.asarray(X))[:, :n_pcs]


def _map_of_graph(
    adata: Any, key: str, settings: FitSettings, job: Job, source: _Slot | None, n_pcs: int | None
) -> np.ndarray:
    entry = adata.uns.get(key, {})
    name = entry.get(
        "connectivities_key", "connectivities" if key == "neighbors" else f"{key}_connectivities"
    )
    if name not in adata.obsp:
        raise ValueError(f"There is no neighbour graph {key!r}. Run scanpy.pp.neighbors first.")
    # The start comes from what the graph was made of. Another layout could undo a batch correction.
    made_from, X = entry.get("params", {}), None
    if "params" in entry and "layer" not in made_from:
        source = source or _source(adata, None, made_from.get("use_rep")) or _principal_components(adata)
        if source and source.part == "obsm" and source.key in adata.obsm:
            X = _matrix(adata, source, n_pcs or made_from.get("n_pcs") or None)
    settings = replace(settings, metric="euclidean", metric_params=None)
    return fit_affinities(Affinities.from_matrix(adata.obsp[name]), X, settings, job).embedding
