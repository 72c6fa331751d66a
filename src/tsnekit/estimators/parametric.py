"""`ParametricTSNE`: a small network from data to map."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neural_network import MLPRegressor
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from tsnekit.estimators.limits import checked_like_fitted, require_room, usable_perplexity
from tsnekit.estimators.network import WILD, Scaling, forward
from tsnekit.estimators.parameters import CONSTRAINTS
from tsnekit.graph import Affinities, calibrate
from tsnekit.graph.checks import checked
from tsnekit.graph.distinct import distinct_rows
from tsnekit.graph.neighbors import draw_seed, neighbors_of
from tsnekit.graph.perplexity import Perplexity, neighbor_count
from tsnekit.graph.rows import Matrix
from tsnekit.graph.symmetry import symmetrize
from tsnekit.layout import Settings, optimize
from tsnekit.layout.divergence import divergence
from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Field
from tsnekit.layout.repulsion import Repulsion
from tsnekit.layout.start import pca_start
from tsnekit.runtime import parallel, progress

_FIRST_BATCH, _LAST_BATCH = 256, 4096  # a growing batch calms the training, as a falling rate would
_JITTER = 0.6  # of the distance to the nearest neighbour: teaches the space between rows
_STEP = 2.5  # per unit of the map's size


class ParametricTSNE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A network from data to map, trained on t-SNE's objective with Euclidean distances.

    It first learns a t-SNE map of the rows, and then descends the KL of its own output.

    Parameters
    ----------
    n_components, perplexity, verbose, random_state, n_jobs
        As in `TSNE`.
    hidden_layer_sizes : tuple of int, default=(256, 128, 64)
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
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **{
            name: CONSTRAINTS[name]
            for name in ("n_components", "perplexity", "verbose", "random_state", "n_jobs")
        },
        "hidden_layer_sizes": ["array-like"],
        "max_iter": [None, *CONSTRAINTS["max_iter"]],
    }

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
        """Learn the network from the rows of X. `y` is ignored."""
        self._validate_params()
        settings, rng = Settings(n_components=self.n_components), check_random_state(self.random_state)
        with parallel.threads(self.n_jobs), progress.shown(bool(self.verbose)):
            data = checked(X)
            validate_data(self, X if hasattr(X, "columns") else data, skip_check_array=True)
            distinct = distinct_rows(data)
            if (n := len(distinct.first)) == 1:
                raise ValueError("All rows are equal, so there is no map to learn.")
            perplexity = usable_perplexity(self.perplexity, data.shape[0], n)
            k, seed, data = neighbor_count(perplexity, n), draw_seed(rng), distinct.take(data)
            require_room(data, n, k, settings, precomputed=False)
            neighbors = neighbors_of(data, k, "euclidean", None, seed)
            affinities, guide = calibrate(neighbors, perplexity), pca_start(data, self.n_components, seed)
            Y = optimize(affinities, settings, init="guide", guide=guide, random_state=rng).embedding

            self.scaling_ = Scaling.fit(data)
            self.n_iter_ = self.max_iter or int(np.clip(150_000 / n, 12, 200))
            gaps = neighbors.graph.values.reshape(n, k).min(axis=1) * np.float64(
                neighbors.unit / self.scaling_.scale
            )
            self._train(data, np.minimum(gaps, WILD), Y, affinities, settings, seed)
            self.embedding_ = forward(data, self.scaling_, self.coefs_, self.intercepts_)[distinct.inverse]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The network's output. A row's place does not depend on the rows that come with it."""
        check_is_fitted(self, "embedding_")
        with parallel.threads(self.n_jobs):
            return forward(checked_like_fitted(self, X), self.scaling_, self.coefs_, self.intercepts_)

    def _train(
        self, X: Matrix, gaps: np.ndarray, Y: np.ndarray, P: Affinities, settings: Settings, seed: int
    ) -> None:
        network = MLPRegressor(
            hidden_layer_sizes=self.hidden_layer_sizes,
            learning_rate_init=2e-3,
            random_state=check_random_state(seed),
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

        def kl(Y: np.ndarray) -> float:
            return divergence(P, edges.entropy, Y, repulsion)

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
