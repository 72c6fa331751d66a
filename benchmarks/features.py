"""What `benchmarks.everything` times. Each function sets a feature up for X, and returns the work to time."""

import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import plotly.express
from matplotlib.figure import Figure
from sklearn import manifold
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor

import tsnekit
from benchmarks.peers import python_for
from tsnekit import TSNE, graph, layout
from tsnekit.io.columns import table_from_frame
from tsnekit.lab import controls, run, sources
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.selection import Choices


def fit(X, **settings):
    return lambda: TSNE(random_state=0, **settings).fit_transform(X)


def network(X):
    return lambda: tsnekit.ParametricTSNE(random_state=0).fit_transform(X)


def regressor(X):
    """Only the training of the same layers on a finished map, at scikit-learn's defaults."""
    Y = fit(X)()
    return lambda: MLPRegressor(hidden_layer_sizes=(256, 128, 64), random_state=0).fit(X, Y).predict(X)


def transform(X):
    model = TSNE(random_state=0).fit(X[: -len(X) // 5])
    return lambda: model.transform(X[-len(X) // 5 :])


def neighbors(X):
    return lambda: graph.find_neighbors(X, 90, random_state=0)


def exact_neighbors(X):
    return lambda: NearestNeighbors(n_neighbors=90, n_jobs=-1).fit(X).kneighbors()


def stages(X):
    return lambda: layout.optimize(graph.calibrate(neighbors(X)()), random_state=0).embedding


def in_anndata(X):
    adata = anndata.AnnData(obs=pd.DataFrame(index=map(str, range(len(X)))), obsm={"X_pca": X})
    return lambda: tsnekit.tl.tsne(adata, use_rep="X_pca") or adata.obsm["X_tsne"]


def in_the_lab(X):
    """All that a changed setting computes: the run with its frames, its KL curve, scores and audit."""
    source = sources.Source("", prepare(table_from_frame(_frame(X)), Choices()), "")

    def work():
        result = run.run_of(source, controls.from_query({})[0], lambda share: None)
        return result.curve, result.scores, result.report

    return work


def audit(X):
    model = TSNE(random_state=0).fit(X)
    return lambda: tsnekit.audit(X, model)


def half_a_fit(X):
    return fit(X[: len(X) // 2])


def trustworthiness(X):
    return lambda: tsnekit.quality.trustworthiness(X, X[:, :2])


def scikit_learns_trustworthiness(X):
    return lambda: manifold.trustworthiness(X, X[:, :2])


def save_and_load(X):
    model = TSNE(random_state=0, max_iter=10).fit(X)
    return lambda: model.save("map.tsne") or tsnekit.load("map.tsne")


def compressed_npz(X):
    return lambda: np.savez_compressed("map.npz", X, X[:, :2]) or dict(np.load("map.npz"))


def figure(X):
    return lambda: tsnekit.plot(X[:, :2], color=_kinds(X)).savefig("map.png", dpi=200)


def scatter(X):
    def work():
        picture = Figure(layout="constrained")
        axes = picture.subplots()
        for kind in range(10):
            axes.scatter(*X[_kinds(X) == kind, :2].T, s=4, label=kind)
        axes.legend()
        picture.savefig("map.png", dpi=200)

    return work


def page(X):
    return lambda: tsnekit.page(X[:, :2], color=_kinds(X), features=_frame(X)).save("map.html")


def plotly_page(X):
    """With a legend, and the features on hover."""
    table = _frame(X).assign(kind=_kinds(X).astype(str))
    return lambda: plotly.express.scatter(table, "PC0", "PC1", "kind", hover_data=table.columns).write_html(
        "map.html"
    )


def embed_command(X):
    _frame(X).to_csv("table.csv", index=False)
    return _process(sys.executable, "-m", "tsnekit", "embed", "table.csv")


def peers_script(X):
    """It writes only coordinates. Of the peers, this one starts and fits soonest in a new process."""
    _frame(X).to_csv("table.csv", index=False)
    script = (
        "import numpy as np, sklearnex.manifold as m; X = np.loadtxt('table.csv', 'f4', delimiter=',', "
        "skiprows=1); np.savetxt('map.csv', m.TSNE(random_state=0).fit_transform(X))"
    )
    return _process(python_for("scikit-learn-intelex"), "-c", script)


def _process(*command):
    return lambda: subprocess.run(command, check=True, capture_output=True)


def _frame(X):
    return pd.DataFrame(X).add_prefix("PC")


def _kinds(X):
    return np.arange(len(X)) % 10
