"""Tools for AnnData, named as in `scanpy.tl`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph import Affinities
from tsnekit.pipeline.fit import fit, fit_affinities
from tsnekit.pipeline.settings import FitSettings, Job, from_keywords
from tsnekit.runtime.extras import import_extra

_MOST_VARIABLES = 50  # scanpy's default for mapping X itself, and its number of components


def tsne(
    adata: Any,
    n_pcs: int | None = None,
    *,
    use_rep: str | None = None,
    perplexity: Any = 30,
    metric: Any = "euclidean",
    early_exaggeration: float = 12,
    learning_rate: float | str = "auto",
    random_state: Any = 0,
    use_fast_tsne: bool = False,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
    use_graph: bool = False,
    neighbors_key: str | None = None,
    **parameters: Any,
) -> Any:
    """Stands in for `scanpy.tl.tsne`: sets `obsm["X_tsne"]` and `uns["tsne"]`, or both under `key_added`.

    With `use_graph`, or a `neighbors_key`, P is the connectivities of `scanpy.pp.neighbors`, normalised, and
    `perplexity` and `metric` play no part. Other keywords go to `TSNE`. `use_fast_tsne` has no effect.
    Returns a changed copy if `copy` is set, and otherwise None.
    """
    adata = adata.copy() if copy else adata
    shared: dict[str, Any] = {
        "early_exaggeration": early_exaggeration,
        "learning_rate": learning_rate,
        "n_jobs": n_jobs,
    }
    own = {"perplexity": perplexity, "metric": metric, "random_state": random_state}
    settings, job = from_keywords(own | shared | parameters)
    if use_graph or neighbors_key is not None:
        used: dict[str, Any] = {"neighbors_key": neighbors_key or "neighbors"}
        Y = _map_of_graph(adata, used["neighbors_key"], settings, job, use_rep, n_pcs)
    else:
        used = {"perplexity": perplexity, "metric": metric}
        Y = fit(_representation(adata, use_rep, n_pcs), settings, job).embedding
    # Only plain values, so that the object can still be written to a file.
    params = used | shared | {"use_rep": use_rep} | parameters
    adata.obsm[key_added or "X_tsne"] = Y
    adata.uns[key_added or "tsne"] = {
        "params": {
            name: value for name, value in params.items() if np.isscalar(value) or isinstance(value, list)
        }
    }
    return adata if copy else None


def _representation(adata: Any, use_rep: str | None, n_pcs: int | None) -> Any:
    """The matrix that scanpy would choose."""
    if use_rep is None and n_pcs != 0 and adata.n_vars > _MOST_VARIABLES:
        use_rep = "X_pca"
        if use_rep not in adata.obsm:
            warnings.warn(
                f"There is no X_pca, so scanpy.pp.pca adds one. To map all {adata.n_vars:,} variables, give "
                "use_rep='X'.",
                stacklevel=3,
            )
            import_extra("scanpy", "Adding X_pca").pp.pca(adata, n_comps=n_pcs)
    if use_rep is not None and use_rep in adata.obsm:
        X = adata.obsm[use_rep]
        if n_pcs is not None and not 0 < n_pcs <= X.shape[1]:
            raise ValueError(f"n_pcs is {n_pcs}, and {use_rep} has {X.shape[1]} columns.")
        return (X if sparse.issparse(X) else np.asarray(X))[:, :n_pcs]
    if use_rep not in (None, "X"):
        raise ValueError(
            f"There is no {use_rep!r} in obsm, which holds: {', '.join(adata.obsm) or 'nothing'}."
        )
    if adata.X is None:
        raise ValueError("This AnnData has no X. Name an entry of obsm with use_rep.")
    return adata.X.to_memory() if hasattr(adata.X, "to_memory") else adata.X


def _map_of_graph(
    adata: Any, key: str, settings: FitSettings, job: Job, use_rep: str | None, n_pcs: int | None
) -> np.ndarray:
    entry = adata.uns.get(key, {})
    name = entry.get(
        "connectivities_key", "connectivities" if key == "neighbors" else f"{key}_connectivities"
    )
    if name not in adata.obsp:
        raise ValueError(f"There is no neighbour graph {key!r}. Run scanpy.pp.neighbors first.")
    # The start comes from what the graph was made of. Another layout could undo a batch correction.
    made_from, X = entry.get("params", {}), None
    use_rep = use_rep or made_from.get("use_rep") or "X_pca"
    if "params" in entry and use_rep in adata.obsm:
        X = _representation(adata, use_rep, n_pcs or made_from.get("n_pcs") or None)
    settings = replace(settings, metric="euclidean", metric_params=None)
    return fit_affinities(Affinities.from_matrix(adata.obsp[name]), X, settings, job).embedding
