from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import rankdata, skew
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA

from tsnekit.io.columns import table_from_frame
from tsnekit.io.table import StoredMatrix, Table
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.selection import Choices

N = 2000


def prepared(columns, /, **choices):
    return prepare(table_from_frame(pd.DataFrame(columns)), Choices(**choices))


def numbered(values):
    return pd.DataFrame(values).rename(columns=lambda i: f"V{i + 1}")


def applicants():
    """Most have no debt, and a few have a great deal."""
    rng = np.random.default_rng(0)
    debt = rng.lognormal(7, 1.3, N) * (rng.random(N) < 0.25)
    ages = rng.normal(40, 10, N)
    return pd.DataFrame(
        {"age": ages, "assets": rng.lognormal(8, 1.3, N), "debt": debt, "rate": rng.random(N)}
    )


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_iris])
def test_numbered_names_do_not_excuse_mixed_units(load):
    frame = load(as_frame=True).data
    expected = prepared(frame).features.values
    np.testing.assert_array_equal(prepared(numbered(frame.to_numpy())).features.values, expected)
    assert np.ptp(expected.std(axis=0)) < 0.3


def test_one_amount_among_numbered_ratings_is_scaled():
    rng = np.random.default_rng(0)
    values = np.c_[rng.integers(1, 6, (300, 12)), rng.normal(50_000, 9000, 300)]
    np.testing.assert_allclose(prepared(numbered(values)).features.values.std(axis=0), 1, atol=0.01)


def test_one_column_does_not_decide_the_map_of_an_array():
    result = prepare(Table(178, {}, StoredMatrix("X", load_wine().data)))
    assert "z-scores (mixed units)" in result.scaling


def arrays():
    rng, bands = np.random.default_rng(0), np.linspace(0, 1, 80)
    return {
        "pixels": load_digits().data,
        "components": PCA(12).fit_transform(load_wine().data),
        "embedding": rng.normal(size=(300, 128)) * rng.lognormal(0, 0.4, 128) + rng.normal(size=128),
        "spectrum": 2 + rng.random((300, 1)) * (0.02 + np.exp(-(((bands - 0.4) / 0.08) ** 2))),
    }


@pytest.mark.parametrize("kind", arrays())
def test_an_array_that_is_written_out_keeps_its_own_scale(kind):
    values = arrays()[kind]
    np.testing.assert_array_equal(prepared(numbered(values)).features.values, values)
    assert prepare(Table(len(values), {}, StoredMatrix("X", values))).features.values is values


def test_skewed_amounts_get_a_log_like_scale_and_no_few_rows_become_a_segment(stored_and_loaded):
    frame = applicants()

    def smallest_segment(result):
        return np.bincount(KMeans(5, n_init=5, random_state=0).fit_predict(result.features.values)).min()

    result = prepared(frame)
    assert "a log-like scale for the skewed assets, debt" in result.scaling
    assert smallest_segment(prepared(frame, scale="zscore")) < 0.02 * N < 0.07 * N < smallest_segment(result)
    values = result.features.values
    assert abs(skew(values[:, 1])) < 1 < 5 < skew(frame.assets)
    np.testing.assert_array_equal(rankdata(values, axis=0), rankdata(frame, axis=0))
    np.testing.assert_array_equal(
        stored_and_loaded(result).apply(table_from_frame(frame[:9])).values, values[:9]
    )


def test_skewed_amounts_are_found_in_one_unit_and_in_a_series():
    sales = np.random.default_rng(0).lognormal(5, 1, (N, 1)) * np.random.default_rng(1).uniform(1, 2, (N, 12))
    for frame in (numbered(sales), pd.DataFrame(sales, columns=list("abcdefghijkl"))):
        assert abs(skew(prepared(frame).features.values)).max() < 1


def test_the_units_make_no_difference():
    frame = applicants()
    expected = prepared(frame).features.values
    np.testing.assert_allclose(prepared(frame * [12, 1e-6, 1e3, 100]).features.values, expected, atol=1e-9)


@pytest.mark.parametrize("n_rows", [30, N])
def test_a_typing_error_neither_flattens_its_column_nor_lies_far_out(n_rows):
    frame = applicants()[:n_rows]
    frame.loc[0, "age"] = 4e5
    ages = prepared(frame).features.values[:, 0]
    assert 0.7 < ages[1:].std() < 1.05 and ages[1:].max() < ages[0] < 16


def test_a_rare_flag_weighs_less_than_a_measurement():
    values = prepared(applicants().assign(flag=(np.arange(N) < 8).astype(int))).features.values
    assert 4 < values[0, -1] < 7 and values[:, -1].var() < 0.2


def test_noise_around_zero_is_not_stretched():
    rng = np.random.default_rng(0)
    marker = rng.normal(0, 0.2, N) + 4 * (np.arange(N) < 200)
    values = prepared({"marker": marker, "other": rng.normal(0, 9, N)}).features.values[:, 0]
    assert (values[:200].mean() - values[200:].mean()) / values[200:].std() > 8


def test_ranks_ignore_any_rising_transformation(stored_and_loaded):
    frame = applicants()
    result = prepared(frame, scale="rank")
    expected = ((rankdata(frame, axis=0) - 0.5) / N - 0.5) * np.sqrt(12)
    np.testing.assert_allclose(result.features.values, expected, atol=1e-12)
    np.testing.assert_array_equal(
        prepared(np.log1p(frame**3), scale="rank").features.values, result.features.values
    )
    new = frame[:2].assign(age=[frame.age.median(), 1000])
    ages = stored_and_loaded(result).apply(table_from_frame(new)).values[:, 0]
    np.testing.assert_allclose(ages, [0, expected[:, 0].max()], atol=1e-9)


@pytest.mark.parametrize(("names", "metric"), [(["font", "glyph", "ball"], "cosine"), (None, "euclidean")])
def test_documents_are_compared_by_angle(names, metric):
    counts = sparse.csr_array(np.random.default_rng(0).poisson(0.5, (40, 3)).astype(float))
    table = replace(table_from_frame(pd.DataFrame(index=range(40))), matrix=StoredMatrix("X", counts, names))
    assert prepare(table).metric == metric
