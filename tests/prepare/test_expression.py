import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from tsnekit.io.table import StoredMatrix, Table
from tsnekit.prepare import expression
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.selection import Choices
from tsnekit.runtime import parallel

TYPES = np.arange(600) % 6
GENES = [f"gene{i}" for i in range(1200)]


def shallow_counts():
    """Each type has 15 weak markers. The 100 genes after them are abundant in all, and only noisy."""
    rng = np.random.default_rng(0)
    rates = np.full((len(TYPES), len(GENES)), 0.05)
    rates[:, :90] = np.where(np.arange(90) // 15 == TYPES[:, None], 0.7, 0.005)
    rates[:, 90:190] = rng.gamma(1, 3, (len(TYPES), 100))
    return rng.poisson(rates * rng.uniform(0.5, 2, (len(TYPES), 1))).astype(np.float32)


COUNTS = shallow_counts()
LOGS = np.log1p(COUNTS / COUNTS.sum(axis=1, keepdims=True) * 10_000)


def cells(values, names=GENES, kind="expression", ids=None):
    return Table(values.shape[0], {}, StoredMatrix("X", values, list(names), kind, ids))


def purity(points, new=None):
    nearest = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(new, return_distance=False)
    return (TYPES[nearest] == TYPES[:, None]).mean()


@pytest.fixture(scope="module")
def fitted():
    return prepare(cells(sparse.csr_array(COUNTS)))


def test_the_components_are_those_of_the_scaled_logarithms(fitted):
    scores = np.minimum((LOGS - LOGS.mean(axis=0)) / LOGS.std(axis=0), 10)
    scores -= scores.mean(axis=0)
    weights = 1 / (scores**2).sum(axis=1)
    covariance = np.cov(scores.T, aweights=weights, ddof=0)
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(covariance))
    edge = variances.mean() * (1 + np.sqrt(1200 / 600)) ** 2
    exact = scores @ axes[:, :5] * np.sqrt(1 - np.sqrt(edge * variances[50]) / variances[:5])
    values = fitted.features.values
    np.testing.assert_allclose(abs(values[:, :5]), abs(exact), atol=0.15)
    assert values.shape == (600, 50) and (np.diff(values.std(axis=0)) < 0.02).all()
    assert purity(values) > 0.97 > 0.7 > purity(LOGS)


def test_the_variable_genes_are_those_that_scanpy_chooses(monkeypatch):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-1, 1, 1200) * np.where(np.arange(1200) % 60 == TYPES[:, None], 6, 1)
    counts = rng.poisson(rates).astype(np.float32)
    monkeypatch.setattr(expression, "N_GENES", 200)
    result = prepare(cells(counts))
    assert "z-scores of 200 variable genes, 50 principal components (raw counts)" in result.scaling
    genes = result.recipe.scaling.genes
    assert np.count_nonzero(genes % 60 < 6) > 100  # of the 120 markers

    scanpy = pytest.importorskip("scanpy")
    data = scanpy.AnnData(np.log1p(counts / counts.sum(axis=1, keepdims=True) * 10_000))
    scanpy.pp.highly_variable_genes(data, n_top_genes=200)
    assert data.var.highly_variable.to_numpy()[genes].mean() > 0.95


def test_every_form_of_the_same_cells_gives_the_same_features(fitted):
    expected, per_million = fitted.features.values, np.expm1(LOGS)
    np.testing.assert_array_equal(prepare(cells(COUNTS.astype(np.int32))).features.values, expected)
    for values, level in ((LOGS, "(log-normalised expression)"), (per_million, "(normalised expression)")):
        result = prepare(cells(values))
        assert result.scaling.endswith(level)
        np.testing.assert_allclose(result.features.values, expected, atol=0.02)


def test_scaled_expression_and_panels_are_left_alone():
    for values in (LOGS - LOGS.mean(axis=0), LOGS[:, :80]):
        assert prepare(cells(values, GENES[: values.shape[1]])).features.values is values


def test_no_abundant_protein_decides_the_map_of_a_panel_of_concentrations():
    rng = np.random.default_rng(0)
    amounts = np.exp(rng.normal(size=(6, 60))[TYPES] + rng.normal(size=(600, 60)) / 2)
    amounts[:, 0] = rng.lognormal(10, 1, 600)
    result = prepare(cells(amounts, GENES[:60]), Choices(color=["gene0"]))
    assert purity(result.features.values) > 0.95 > 0.3 > purity(amounts)
    assert result.shown_colors["gene0"].scale == "arcsinh"


def test_the_shallowest_of_a_few_cells_do_not_lie_apart():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-1, 1.5, 400) * rng.lognormal(0, 0.7, (3, 400))[np.arange(150) % 3]
    points = prepare(cells(rng.poisson(rates * rng.lognormal(0, 0.8, (150, 1))), GENES[:400])).features.values
    distances, nearest = NearestNeighbors(n_neighbors=10).fit(points).kneighbors()
    spacings = distances.mean(axis=1)
    assert (spacings > 2 * spacings[nearest].mean(axis=1)).mean() < 0.02


def test_a_few_samples_keep_all_their_genes():
    deep = COUNTS[:9] * 1000
    totals = deep.sum(axis=1, keepdims=True)
    values = prepare(cells(deep)).features.values.toarray()
    np.testing.assert_allclose(values, np.log1p(deep / totals * np.median(totals)), rtol=1e-5)


def test_the_bits_depend_on_neither_threads_nor_company(fitted, stored_and_loaded, monkeypatch):
    recipe, expected = stored_and_loaded(fitted), fitted.features.values
    later = cells(sparse.csr_array(COUNTS[:4, ::-1]), [name.upper() for name in GENES[::-1]])
    np.testing.assert_array_equal(recipe.apply(later).values, expected[:4])
    by_id = cells(COUNTS[:4], [f"symbol{i}" for i in range(1200)], ids=GENES)
    np.testing.assert_array_equal(recipe.apply(by_id).values, expected[:4])
    monkeypatch.setattr(expression, "_BLOCK_VALUES", 10_000)
    results = []
    for n_jobs in (1, 3):
        with parallel.threads(n_jobs):
            results.append(prepare(cells(COUNTS)).features.values)
    np.testing.assert_array_equal(*results)


def test_absent_genes_are_tolerated_up_to_a_quarter(fitted, stored_and_loaded):
    recipe, names = stored_and_loaded(fitted), np.array(GENES)
    kept = np.arange(1200) % 10 > 0
    with pytest.warns(UserWarning, match=r"lacks 120 genes of the map's 1,200.*\(10%\).* 25%"):
        values = recipe.apply(cells(COUNTS[:, kept], names[kept])).values
    assert purity(fitted.features.values, values) > 0.95
    kept = np.arange(1200) % 3 > 0
    with pytest.raises(ValueError, match=r"lacks 400 genes.*At most 25%"):
        recipe.apply(cells(COUNTS[:, kept], names[kept]))


def test_the_depth_allows_for_absent_genes(fitted):
    kept = (np.arange(1200) < 90) | (np.arange(1200) >= 160)  # over half of all counts are gone
    with pytest.warns(UserWarning, match="lacks 70 genes"):
        values = fitted.recipe.apply(cells(COUNTS[:, kept], np.array(GENES)[kept])).values
    assert values[:, :5].std() == pytest.approx(fitted.features.values[:, :5].std(), rel=0.03)


def test_new_cells_must_be_as_raw_as_the_fitted_ones(fitted, stored_and_loaded):
    of_counts, of_logs = stored_and_loaded(fitted), stored_and_loaded(prepare(cells(LOGS)))
    with pytest.raises(ValueError, match="from raw counts, and these values look like log-normalised"):
        of_counts.apply(cells(sparse.csr_array(LOGS)))
    with pytest.raises(ValueError, match="look like scaled"):
        of_counts.apply(cells(LOGS - 1))
    with pytest.raises(ValueError, match="from log-normalised expression, and these values look like raw"):
        of_logs.apply(cells(COUNTS))
    for table in (cells(np.expm1(LOGS)), cells(COUNTS * 0.11, kind="counts")):
        np.testing.assert_allclose(of_counts.apply(table).values, fitted.features.values, atol=1e-3)


def test_a_coloured_gene_stays_in_the_map_and_is_shown_on_its_scale(fitted):
    result = prepare(cells(sparse.csr_array(COUNTS)), Choices(color=["gene3"]))
    np.testing.assert_array_equal(result.features.values, fitted.features.values)
    values, scale = result.shown_colors["gene3"]
    np.testing.assert_allclose(values, LOGS[:, 3], rtol=1e-5)
    assert scale == "log-normalised"
    without = prepare(cells(COUNTS), Choices(color=["gene3"], exclude=["gene3"]))
    assert "gene3" not in without.recipe.columns
    np.testing.assert_allclose(without.shown_colors["gene3"].values, LOGS[:, 3], rtol=1e-5)


def test_sparse_counts_are_never_copied_whole(monkeypatch):
    for name, size in (("_BLOCK_VALUES", 50_000), ("MOST_FITTED_CELLS", 1000)):
        monkeypatch.setattr(expression, name, size)
    counts = sparse.vstack([sparse.csr_array(COUNTS + (COUNTS[::-1] > 0))] * 60, format="csr")
    tracemalloc.start()
    values = prepare(cells(counts)).features.values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - 2 * values.nbytes < (counts.data.nbytes + counts.indices.nbytes) / 2


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("genes", np.array([0, 1200]), "not among its columns"),
        ("ceilings", np.ones(3), "ceilings has the shape"),
        ("center", None, "incomplete"),
        ("depth", np.inf, "not finite"),
        ("kind", "other", "newer tsnekit"),
    ],
)
def test_a_damaged_recipe_is_refused(fitted, stored_and_loaded, key, value, message):
    with pytest.raises(ValueError, match=message):
        stored_and_loaded(fitted, lambda stored: stored["scaling"].update({key: value}))
