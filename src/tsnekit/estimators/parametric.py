"""`ParametricTSNE`: a small network from data to map."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neural_network import MLPRegressor
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tsnekit.estimators.columns import check_names, note_names
from tsnekit.estimators.network import LARGEST_INPUT, Scaling, forward
from tsnekit.graph import Affinities
from tsnekit.graph.checks import checked
from tsnekit.graph.distinct import distinct_rows
from tsnekit.graph.metric import EUCLIDEAN
from tsnekit.graph.perplexity import Perplexity
from tsnekit.graph.rows import Matrix
from tsnekit.graph.symmetry import symmetrize
from tsnekit.layout import Settings
from tsnekit.layout.divergence import Divergence
from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Field
from tsnekit.layout.repulsion import Repulsion
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.settings import FitSettings, Job
from tsnekit.runtime import parallel, progress, rules
from tsnekit.runtime.seeds import draw_seed

_FIRST_BATCH, _LAST_BATCH = 256, 4096  # a growing batch calms the training, as a falling rate would
_JITTER = 0.6  # of the distance to the nearest neighbour: teaches the space between rows
_STEP = 2.5  # per unit of the map's size: the longest at which KL falls steadily


class ParametricTSNE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A network from data to map, trained on t-SNE's objective with Euclidean distances.

    It first learns a t-SNE map of the rows, and then descends the KL of its own output.

    Parameters
    ----------
    n_components, perplexity, verbose, random_state, n_jobs
        As in `TSNE`.
    hidden_layer_sizes : tuple of int, default=(256, 128, 64)
        The number of units in each layer.
    max_iter : int, optional
        Passes over the rows in each of the two phases. By default 12, and up to 200 for small inputs.

    Attributes
    ----------
    embedding_ : float32 array of shape (n_samples, n_components)
        The network's output for the fitted rows.
    kl_divergence_ : float
        That of `embedding_`.
    n_iter_ : int
        The passes in each phase.
    coefs_, intercepts_ : lists of arrays
        The layers, with ReLU between them. The first takes `(X − scaling_.center) / scaling_.scale`.

    Examples
    --------
    >>> import tsnekit
    >>> X = tsnekit.datasets.blobs(100).X
    >>> tsnekit.ParametricTSNE(max_iter=10).fit_transform(X).shape
    (100, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: Perplexity | str = "auto",
        hidden_layer_sizes: tuple[int, ...] = (256, 128, 64),
        max_iter: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.hidden_layer_sizes = hidden_layer_sizes
        self.max_iter = max_iter
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the network from the rows of X.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            The data.
        y : None
            Ignored.

        Returns
        -------
        ParametricTSNE
            This estimator, with the map in `embedding_`.

        Examples
        --------
        >>> import tsnekit
        >>> X = tsnekit.datasets.blobs(100).X
        >>> tsnekit.ParametricTSNE(max_iter=10).fit(X).embedding_.shape
        (100, 2)
        """
        rules.check({"max_iter": rules.COUNT | rules.NONE}, vars(self))
        job, seed = Job(n_jobs=self.n_jobs, verbose=self.verbose), draw_seed(self.random_state)
        # The network goes on to descend plain KL, so its first map must be of that too.
        settings = FitSettings(
            n_components=self.n_components, perplexity=self.perplexity, random_state=seed, separation=0
        )
        with parallel.threads(self.n_jobs), progress.shown(bool(self.verbose)):
            note_names(self, X)
            data = checked(X)
            distinct, self.n_features_in_ = distinct_rows(data, EUCLIDEAN), data.shape[1]
            if (n := len(distinct.first)) == 1:
                raise ValueError("All rows are equal, so there is no map to learn.")
            first = fit(data, settings, job, keep_graph=True)
            neighbors, affinities, data = first.neighbors, first.affinities, distinct.take(data)
            assert neighbors and affinities

            self.scaling_ = Scaling.fit(data)
            self.n_iter_ = self.max_iter or int(np.clip(150_000 / n, 12, 200))
            gaps = neighbors.graph.table()[1].min(axis=1) * np.float64(neighbors.unit / self.scaling_.scale)
            Y = distinct.take(first.embedding)
            self._train(data, np.minimum(gaps, LARGEST_INPUT), Y, affinities, settings, seed)
            self.embedding_ = forward(data, self.scaling_, self.coefs_, self.intercepts_)[distinct.inverse]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The network's output. A row's place does not depend on the rows that come with it.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            Fitted rows or new ones.

        Returns
        -------
        float32 array of shape (n_samples, n_components)
            A position for each row.

        Examples
        --------
        >>> import tsnekit
        >>> X = tsnekit.datasets.blobs(100).X
        >>> model = tsnekit.ParametricTSNE(max_iter=10).fit(X[:95])
        >>> model.transform(X[95:]).shape
        (5, 2)
        """
        check_is_fitted(self, "embedding_")
        with parallel.threads(self.n_jobs):
            check_names(self, X)
            data = checked(X, min_rows=1)
            if data.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {data.shape[1]} features, but ParametricTSNE is expecting {self.n_features_in_} "
                    "features as input."
                )
            return forward(data, self.scaling_, self.coefs_, self.intercepts_)

    def _train(
        self, X: Matrix, gaps: np.ndarray, Y: np.ndarray, P: Affinities, settings: Settings, seed: int
    ) -> None:
        network = MLPRegressor(
            hidden_layer_sizes=self.hidden_layer_sizes,
            learning_rate_init=2e-3,
            random_state=np.random.RandomState(seed),
        )
        advance, rng, size = progress.bar("Network", 2 * self.n_iter_), np.random.default_rng(seed), Y.std()

        inputs, spreads = self.scaling_(X), (_JITTER * gaps[:, None] / np.sqrt(X.shape[1])).astype(np.float32)

        def teach(targets: np.ndarray, batch: float) -> None:
            jitter = 0 if sparse.issparse(X) else spreads * rng.standard_normal(X.shape, np.float32)
            seen = getattr(network, "t_", 0)
            network.set_params(batch_size=min(len(Y), int(batch)))
            network.partial_fit(inputs + jitter, targets if self.n_components > 1 else targets.ravel())
            if network.t_ == seen:  # scikit-learn turns Ctrl-C into a warning
                raise KeyboardInterrupt
            advance()

        for _ in range(self.n_iter_):
            teach(Y / size, _FIRST_BATCH)

        edges, repulsion = symmetrize(P), Repulsion(settings.similarity)
        field, number = Field(edges, repulsion, Y.shape), np.argsort(edges.order)
        kl = Divergence(P, edges.entropy, settings.similarity)

        # The network blurs the map, so a smaller copy of it has the lowest KL.
        output = forward(X, self.scaling_, network.coefs_, network.intercepts_)
        size = min((size * np.float32(0.7**power) for power in range(6)), key=lambda size: kl(size * output))
        self.kl_divergence_ = np.inf
        for batch in np.geomspace(2 * _FIRST_BATCH, _LAST_BATCH, self.n_iter_):
            ordered = size * output[edges.order]
            forces = field(ordered, Extent.of(ordered))
            gradient = (forces.pull_scale * forces.pull - forces.push_scale * forces.push)[number]
            teach(output - _STEP * gradient.astype(np.float32), batch)
            output = forward(X, self.scaling_, network.coefs_, network.intercepts_)
            if (value := kl(size * output)) < self.kl_divergence_:
                self.kl_divergence_ = value
                self.coefs_, self.intercepts_ = (
                    [*map(np.copy, layers[:-1]), size * layers[-1]]
                    for layers in (network.coefs_, network.intercepts_)
                )

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
