"""`TSNE`: scikit-learn's face on the pipeline."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tsnekit.backends import backend_for
from tsnekit.estimators.columns import check_names, note_names
from tsnekit.graph.checks import is_dask
from tsnekit.graph.metric import Metric
from tsnekit.graph.perplexity import Perplexity
from tsnekit.layout.fitting import Callback
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.labels import Labels
from tsnekit.pipeline.place import novelty, place, predict
from tsnekit.pipeline.predict import as_columns
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.saved import read_fit, write_fit
from tsnekit.pipeline.settings import Job, from_keywords

if TYPE_CHECKING:
    import pandas as pd

    from tsnekit.prepare.recipe import Recipe


class TSNE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """t-distributed stochastic neighbour embedding, with the interface of `sklearn.manifold.TSNE`.

    Parameters
    ----------
    n_components : int, default=2
        Dimensions of the map.
    perplexity : float, list of floats or "auto", default="auto"
        Roughly how many neighbours each row attends to. "auto" is 30, or less below 91 distinct rows.
        A list mixes several scales.
    early_exaggeration : float, default=12
        How much stronger the attraction is in the first steps.
    learning_rate : float or "auto", default="auto"
        In scikit-learn's convention. A number selects the classic optimiser.
    max_iter : int, default=1000
        The most steps to take. The default optimiser needs fewer, and shrinks its schedule to fit.
    n_iter_without_progress : int, default=300
        Stop when KL has not fallen for this many steps after the early phase.
    min_grad_norm : float, default=1e-7
        Stop when the gradient's norm falls to this.
    metric : str or callable, default="euclidean"
        Any that scikit-learn accepts. With "precomputed", X holds unsquared distances, dense or sparse.
    metric_params : dict, optional
        Keyword arguments for the metric.
    init : "pca", "spectral", "random" or array, default="pca"
        The start. Where there are no coordinates to take PCA of, "pca" means "spectral".
    verbose : int, default=0
        Show progress on standard error.
    random_state : int or RandomState, optional
        One seed gives the same bits for any `n_jobs`.
    method : "auto", "exact", "barnes_hut" or "fft", default="auto"
        How to find the repulsion. "exact" also uses all pairs for P.
    angle : float, default=0.5
        For the tree: 0 is exact, 1 is fastest.
    n_jobs : int, optional
        Threads. The default uses all cores.
    optimizer : "auto" or "classic", default="auto"
        "classic" has scikit-learn's gains, momentum and schedule.
    kernel : "student", "gaussian" or "sne", default="student"
        "gaussian" is symmetric SNE, and "sne" the original, normalised by row.
    dof : float or "auto", default="auto"
        Degrees of freedom of the Student kernel; fewer give heavier tails.
        "auto" is max(n_components − 1, 1).
    exaggeration : float, default=1
        How much stronger the attraction stays after the early phase.
    separation : float or "auto", default="auto"
        From 0 to 1: how much space to keep between groups. At 0, the last steps are plain t-SNE.
    global_weight : float, default=0
        From 0 to 1: how firmly the map is held to the data's large-scale layout.
    density_weight : float, default=0
        From 0 to 1: how closely a group's size in the map follows its spread in the data.
    pca : int, optional
        First reduce wider data to this many components (by truncated SVD when sparse).
    device : "cpu" or "cuda", default="cpu"
        "cuda" fits and places on an NVIDIA GPU. A CuPy or PyTorch array stays there, as do its results.
    callback : callable, optional
        Called as `callback(step, embedding)` after each step, from 1. A true result stops the run.
    checkpoint : path, optional
        Keep the fit's progress in this file. After a kill, the same call resumes to the same result.

    Attributes
    ----------
    embedding_ : float32 array of shape (n_samples, n_components)
        Equal rows share one position.
    kl_divergence_ : float
        KL(P‖Q) over the distinct rows, without exaggeration.
    n_iter_ : int
        The index of the last step, from 0, as in scikit-learn.
    learning_rate_ : float
        The classic optimiser's rate. The default optimiser does not use it.
    perplexity_ : float or list of floats
        The perplexity that was used.
    neighbor_recall_ : float
        The share of each row's ten nearest that the search found; 1 if it was exact. It is measured on a
        random sample and on the remotest rows, where rare groups are, and this is the lower of the two.
    outcome_ : str
        "finished", "converged" (a stopping rule ended it), "stopped" (the callback did) or "diverged".
    reference_ : Fit
        What new points are placed against. It holds a copy of X, unless X is a read-only memory map.
    recipe_ : Recipe or None
        For a map that the command saved, the columns that were chosen and their scaling.

    Examples
    --------
    >>> import tsnekit
    >>> X = tsnekit.datasets.blobs(100).X
    >>> model = tsnekit.TSNE(perplexity=20, random_state=0)
    >>> model.fit_transform(X).shape
    (100, 2)
    """

    reference_: Fit

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: Perplexity | str = "auto",
        early_exaggeration: float = 12.0,
        learning_rate: float | str = "auto",
        max_iter: int = 1000,
        n_iter_without_progress: int = 300,
        min_grad_norm: float = 1e-7,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        init: Any = "pca",
        verbose: int = 0,
        random_state: Any = None,
        method: str = "auto",
        angle: float = 0.5,
        n_jobs: int | None = None,
        optimizer: str = "auto",
        kernel: str = "student",
        dof: float | str = "auto",
        exaggeration: float = 1.0,
        separation: float | str = "auto",
        global_weight: float = 0.0,
        density_weight: float = 0.0,
        pca: int | None = None,
        device: str = "cpu",
        callback: Callback | None = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.early_exaggeration = early_exaggeration
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.n_iter_without_progress = n_iter_without_progress
        self.min_grad_norm = min_grad_norm
        self.metric = metric
        self.metric_params = metric_params
        self.init = init
        self.verbose = verbose
        self.random_state = random_state
        self.method = method
        self.angle = angle
        self.n_jobs = n_jobs
        self.optimizer = optimizer
        self.kernel = kernel
        self.dof = dof
        self.exaggeration = exaggeration
        self.separation = separation
        self.global_weight = global_weight
        self.density_weight = density_weight
        self.pca = pca
        self.device = device
        self.callback = callback
        self.checkpoint = checkpoint

    def fit(self, X: Any, y: Any = None) -> Self:
        """Map the rows of X. Of a Dask array, only the graph comes from the workers.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or Dask array of shape (n_samples, n_features)
            The data, or the distances between its rows with `metric="precomputed"`.
        y : None
            Ignored.

        Returns
        -------
        TSNE
            This estimator, with the map in `embedding_`.

        Examples
        --------
        >>> import tsnekit
        >>> X = tsnekit.datasets.blobs(100).X
        >>> tsnekit.TSNE().fit(X).embedding_.shape
        (100, 2)
        """
        settings, job = from_keywords(self.get_params(deep=False))
        self.__dict__.pop("reference_", None)  # an earlier fit's copy of its data
        names = note_names(self, X)
        self._take(replace(fit(X, settings, job, copy=True), feature_names=names))
        self.embedding_: np.ndarray = backend_for(self.device, [], X).in_form_of(X, self.embedding_)
        if self.verbose:
            print(
                f"KL {self.reference_.kl_divergence:.3f} after {self.reference_.steps} steps; "
                f"the search found {self.reference_.neighbor_recall:.0%} of the ten nearest neighbours.",
                file=sys.stderr,
            )
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Map the rows of X, and return the map.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or Dask array of shape (n_samples, n_features)
            The data, or the distances between its rows with `metric="precomputed"`.
        y : None
            Ignored.

        Returns
        -------
        float32 array of shape (n_samples, n_components)
            A position for each row.

        Examples
        --------
        >>> import tsnekit
        >>> X = tsnekit.datasets.blobs(100).X
        >>> tsnekit.TSNE().fit_transform(X).shape
        (100, 2)
        """
        return self.fit(X).embedding_

    def transform(self, X: Any) -> np.ndarray:
        """Place new rows in the fitted map, which stays as it is.

        A row's place does not depend on the rows that come with it, and a fitted row gets its fitted place.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or Dask array of shape (n_samples, n_features)
            New rows. With `metric="precomputed"`, the distances from each to the fitted rows.

        Returns
        -------
        float32 array of shape (n_samples, n_components)
            A position for each row. Dask input gives a lazy Dask array.

        Examples
        --------
        >>> import tsnekit
        >>> X = tsnekit.datasets.blobs(100).X
        >>> model = tsnekit.TSNE().fit(X[:95])
        >>> model.transform(X[95:]).shape
        (5, 2)
        """
        return place(self._fit_for(X), X, self._job)

    def novelty(self, X: Any) -> np.ndarray:
        """How far each row lies from the fitted data.

        It is the row's mean distance to its ten nearest fitted rows, over the same figure's mean for them.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or Dask array of shape (n_samples, n_features)
            New rows. With `metric="precomputed"`, the distances from each to the fitted rows.

        Returns
        -------
        array of shape (n_samples,)
            Near 1 for a row like the fitted ones, and higher for a stranger.

        Examples
        --------
        >>> import tsnekit
        >>> X = tsnekit.datasets.blobs(100).X
        >>> model = tsnekit.TSNE().fit(X[1:])
        >>> (model.novelty([X[0], X[0] + 50]) > 2).tolist()
        [False, True]
        """
        return novelty(self._fit_for(X), X, self._job)

    def annotate(self, labels: Mapping[str, Any] | None = None, groups: Any = None) -> Self:
        """Keep labels and groups of the fitted rows, for `predict_labels` and `save`.

        Parameters
        ----------
        labels : mapping or DataFrame, optional
            By its name, a class for each fitted row. None and NaN are no label.
        groups : Groups, optional
            From `find_groups`. Their names are kept too, with any words of yours that they hold.

        Returns
        -------
        TSNE
            This estimator. What it kept before stays, unless it has the same name.

        Examples
        --------
        >>> import tsnekit
        >>> model = tsnekit.TSNE().fit(X := tsnekit.datasets.blobs(100).X)
        >>> list(model.annotate(groups=tsnekit.find_groups(model)).predict_labels(X))
        ['cluster', 'cluster_name']
        """
        check_is_fitted(self, "reference_")
        fitted, n = self.reference_, len(self.reference_.embedding)
        if is_dask(fitted.data.values):
            raise ValueError("A map of Dask input keeps no labels. Fit a sample in memory.")
        if labels is not None and (not hasattr(labels, "items") or getattr(labels, "ndim", 2) != 2):
            raise ValueError("labels must name each column, as in {'species': species}.")
        kept = {
            str(name): Labels.of(values, n) for name, values in ({} if labels is None else labels).items()
        }
        if empty := [name for name, values in kept.items() if not values.names]:
            raise ValueError(f"No row has a label in {empty[0]!r}.")
        found = fitted.groups if groups is None else Labels.of(Labels(groups.labels, groups.names), n)
        self.reference_ = replace(fitted, groups=found, labels=fitted.labels | kept)
        return self

    def predict_labels(self, X: Any) -> "pd.DataFrame":
        """Give new rows the groups and labels of their nearest fitted rows in the data.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            New rows. With `metric="precomputed"`, the distances from each to the fitted rows.

        Returns
        -------
        DataFrame
            `cluster` and `cluster_name`, if the map keeps groups. For each label, `NAME_predicted`, and
            `NAME_confidence`, which is how often such a prediction is right. A row like none of the fitted
            ones is "unknown", with confidence 0. Predictions are text, also where the labels were numbers.

        Examples
        --------
        >>> import tsnekit
        >>> X = [[x] for x in [*range(20), *range(100, 120)]]
        >>> model = tsnekit.TSNE().fit(X).annotate({"pet": ["cat"] * 20 + ["dog"] * 20})
        >>> model.predict_labels([[3.5], [110.5], [900]]).pet_predicted.tolist()
        ['cat', 'dog', 'unknown']
        """
        import pandas as pd

        fitted = self._fit_for(X)
        if fitted.groups is None and not fitted.labels:
            raise ValueError("This map keeps no groups or labels. Give them to annotate first.")
        columns = pd.DataFrame(as_columns(fitted, predict(fitted, X, self._job)))
        columns = columns.astype({"cluster": "Int32"} if fitted.groups else {})
        return columns.set_axis(X.index) if isinstance(X, pd.DataFrame) else columns

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one file for `tsnekit.load`. The file holds the fitted data.

        Parameters
        ----------
        path : str or path
            Where to write.

        Examples
        --------
        >>> import tsnekit
        >>> X = tsnekit.datasets.blobs(100).X
        >>> tsnekit.TSNE().fit(X).save("map.tsne")
        """
        check_is_fitted(self, "reference_")
        write_fit(self.reference_, Path(path))

    def _take(self, result: Fit) -> Self:
        self.reference_, self.embedding_ = result, result.embedding.copy()
        self.recipe_: Recipe | None = result.recipe
        self.kl_divergence_, self.outcome_ = result.kl_divergence, result.outcome
        self.n_iter_, self.neighbor_recall_ = max(result.steps - 1, 0), result.neighbor_recall
        self.perplexity_, self.learning_rate_ = result.settings.perplexity, result.learning_rate
        self.n_features_in_: int = result.data.values.shape[1]
        if result.feature_names is not None:
            self.feature_names_in_ = np.array(result.feature_names, object)
        return self

    def _fit_for(self, X: Any) -> Fit:
        check_is_fitted(self, "reference_")
        if self.reference_.recipe is None:
            check_names(self, X)
        return self.reference_

    @property
    def _job(self) -> Job:
        return Job(device=self.device, n_jobs=self.n_jobs, verbose=self.verbose)

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, metric = True, Metric(self.metric)
        tags.input_tags.pairwise = tags.input_tags.positive_only = metric.is_precomputed
        tags.input_tags.allow_nan = metric.allows_nan
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def load(path: str | PathLike[str]) -> TSNE:
    """Open a map that `TSNE.save` or the command wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
        The saved map.

    Returns
    -------
    TSNE
        Fitted, and ready for `transform`.

    Examples
    --------
    >>> import tsnekit
    >>> X = tsnekit.datasets.blobs(100).X
    >>> tsnekit.TSNE().fit(X).save("map.tsne")
    >>> tsnekit.load("map.tsne").embedding_.shape
    (100, 2)
    """
    saved = read_fit(Path(path))
    return TSNE(**vars(replace(saved.asked)))._take(saved)
