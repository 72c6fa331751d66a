import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from tsnekit import TSNE, datasets, graph, layout, quality
from tsnekit.graph.principal import leading_axes
from tsnekit.io.columns import table_from_frame
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.settings import FitSettings, Job
from tsnekit.prepare.plan import prepare
from tsnekit.workflows.embed import embed

X = datasets.blobs(120).X


def test_it_needs_no_scikit_learn(tmp_path):
    code = """
import sys
sys.modules["sklearn"] = None
from pathlib import Path
import numpy as np
from scipy import sparse
from tsnekit import quality
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.place import novelty, place
from tsnekit.pipeline.saved import read_fit, write_fit
from tsnekit.pipeline.settings import FitSettings, Job

X = np.random.default_rng(0).normal(size=(60, 200))
forms = X, X.tolist(), sparse.csr_array(X)
for data, more in zip(forms, [{"init": "spectral"}, {"global_weight": 0.5}, {"pca": 5}]):
    write_fit(fit(data, FitSettings(max_iter=20, **more), Job()), Path("map.tsne"))
    saved = read_fit(Path("map.tsne"))
    assert place(saved, X + 1, Job()).shape == (60, 2) and novelty(saved, X, Job()).shape == (60,)
    assert 0 < quality.trustworthiness(data, saved.embedding) < 1
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_every_face_gives_the_pipelines_map():
    expected = fit(X, FitSettings(perplexity=12, random_state=0), Job()).embedding
    prepared = prepare(table_from_frame(pd.DataFrame(X).add_prefix("PC")))
    assert np.array_equal(embed(prepared, title="", perplexity=12).embedding, expected)
    assert np.array_equal(TSNE(perplexity=12, random_state=0).fit_transform(X), expected)


def test_the_estimators_parameters_are_the_records_fields():
    assert TSNE().get_params() == vars(FitSettings()) | vars(Job())


@pytest.mark.parametrize(
    "wrong",
    [
        {"kernel": "Student"},
        {"method": "bh"},
        {"optimizer": "Classic"},
        {"dof": "one"},
        {"separation": 2},
        {"exaggeration": float("nan")},
        {"n_components": 2.0},
    ],
)
def test_settings_that_mean_nothing_are_refused(wrong):
    with pytest.raises(ValueError, match=f"The '{next(iter(wrong))}' parameter must be"):
        layout.Settings(**wrong)


def test_a_perplexity_needs_more_neighbours_than_itself():
    with pytest.raises(ValueError, match=r"perplexity \(30\) must be less than the 15 neighbours.*Find 90"):
        graph.calibrate(graph.find_neighbors(X, 15), 30)


def test_a_graph_of_few_neighbours_gets_a_perplexity_that_fits():
    distances = kneighbors_graph(X, 16, mode="distance")
    model = TSNE(metric="precomputed", random_state=0).fit(distances)
    assert model.perplexity_ == 5
    own_kl = quality.kl_divergence(distances, model.embedding_, metric="precomputed")
    assert own_kl == pytest.approx(model.kl_divergence_, rel=1e-3)
    with pytest.warns(UserWarning, match="more than 16 stored neighbours.*lowered from 30 to 5"):
        TSNE(metric="precomputed", perplexity=30, max_iter=1).fit(distances)


def test_several_perplexities_reach_the_result():
    result = embed(prepare(table_from_frame(pd.DataFrame(X).add_prefix("PC"))), title="", perplexity=[5, 20])
    assert result.settings["Perplexity"] == "5, 20"


@pytest.mark.parametrize("form", [np.asarray, lambda S: sparse.csr_array(S * (S > 0.01))])
def test_similarities_are_not_taken_for_distances(form):
    with pytest.raises(ValueError, match="similarities, not distances"):
        TSNE(metric="precomputed").fit(form(np.exp(-cdist(X, X) / 5)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(200, 80), (8, 300), (300, 4)])
def test_the_randomised_svd_is_close_to_the_exact_one(form, shape):
    data = np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1)
    (axes, values), (_, true_values, true_axes) = leading_axes(form(data), 3, seed=0), np.linalg.svd(data)
    assert values == pytest.approx(true_values[:3], rel=1e-6)
    assert np.abs(np.vecdot(axes.T, true_axes[:3])) == pytest.approx(1, abs=1e-6)
