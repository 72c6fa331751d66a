import datetime

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from scipy.spatial.distance import pdist

from tsnekit.view.coded import coarse_column, column_of, texts
from tsnekit.view.colors import MISSING, PALETTE, SCALE_STEPS, coloring_of

RISING = np.linspace(1, 2000, 200)
DAYS = pd.date_range("2020-01-01", periods=200)


def colored(values):
    column = column_of(pd.Series(values))
    coloring = coloring_of(column)
    return coloring, coloring.shades[column.codes]


def test_the_scale_is_viridis():
    ours = to_rgba_array(colored(RISING)[0].colors[:-1])
    np.testing.assert_allclose(ours, colormaps["viridis"](np.linspace(0, 1, SCALE_STEPS)), atol=0.05)


@pytest.mark.parametrize(
    "values",
    [
        RISING,
        RISING.astype(np.float16),
        pd.array(RISING.astype(int), dtype="Int64"),
        pd.array(RISING, dtype="float64[pyarrow]"),
        pd.Categorical(RISING),
        [f"{value:.2f}" for value in RISING],
        [f"{value:.2f}".replace(".", ",") for value in RISING],
        [f"{value:,.1f}" for value in RISING],
        [f"{value:05.0f}" for value in RISING],
        DAYS,
        DAYS.tz_localize("Asia/Seoul"),
        DAYS.strftime("%Y-%m-%d"),
        DAYS.date,
    ],
)
def test_many_numbers_get_the_same_scale_however_they_are_written(values):
    coloring, shade = colored(values)
    assert coloring.ticks
    assert shade == pytest.approx(np.linspace(0, SCALE_STEPS - 1, 200), abs=0.6)


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (["b10", "B9", None, "", "a"], ["a", "B9", "b10", "missing", "missing"]),
        (["10", "007", "3.50"], ["3.50", "007", "10"]),
        ([2.0, np.nan, 1.0], ["1", "2", "missing"]),
        ([True, False], ["False", "True"]),
        (pd.array([True, None], dtype="boolean"), ["True", "missing"]),
        (pd.array(["x", None, ""], dtype="string[pyarrow]"), ["x", "missing", "missing"]),
        (pd.Categorical(["high", "low"], ["low", "unused", "high"]), ["low", "high"]),
        (pd.cut([1, 9], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        ([b"bytes", [1, 2], 3], ["3", "[1, 2]", "bytes"]),
        ([datetime.datetime(2020, 1, 2), pd.NaT], ["2020-01-02", "missing"]),
        ([None, None], ["missing", "missing"]),
    ],
)
def test_groups_keep_their_spelling_and_come_in_natural_order(values, names):
    coloring, shade = colored(values)
    assert [coloring.names[one] for one in sorted(shade)] == names
    assert coloring.colors[-1] == MISSING


def test_cluster_numbers_are_groups_but_row_numbers_and_ages_are_not():
    assert colored(np.arange(400) % 40)[0].n_groups == 40
    assert colored(np.arange(40))[0].ticks
    assert colored(np.arange(900) % 90)[0].ticks


def test_stray_words_among_numbers_are_missing():
    coloring, shade = colored(["NA", *map(str, RISING)])
    assert coloring.ticks
    assert coloring.colors[shade[0]] == MISSING


def test_of_thousands_of_words_only_the_frequent_get_a_color():
    coloring, _ = colored([f"w{i}" for i in range(5000)] + ["the"] * 3 + ["of"] * 9)
    assert coloring.names == ["of", "the", "5,000 other values", "missing"]


def test_a_far_outlier_does_not_flatten_the_scale_and_is_declared():
    coloring, shade = colored([*RISING, 1e9])
    assert len(set(shade)) == SCALE_STEPS
    assert coloring.ticks[1.0].startswith("≥")
    assert not coloring.names[0].startswith("≤")


@pytest.mark.parametrize(
    "vision",  # Machado, Oliveira and Fernandes's matrices for protanopia and deuteranopia, in linear RGB
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ],
)
def test_the_first_colors_stay_apart_for_color_blind_readers(vision):
    def least_distance(colors):
        linear = to_rgba_array(colors)[:, :3] ** 2.2
        return pdist(np.clip(linear @ np.transpose(vision), 0, 1) ** (1 / 2.2)).min()

    assert least_distance(PALETTE[:10]) > 0.14


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("steps", [8, 120])
def test_coarse_features_keep_order_and_mean_at_any_magnitude(seed, steps):
    random = np.random.default_rng(seed)
    unit = 10.0 ** random.integers(-12, 12)
    values = (random.lognormal(size=5000) + random.choice([0, 2000])) * unit
    values[:2] = np.nan, np.inf
    column = coarse_column(values, steps)
    stored = np.array(texts(column.levels), dtype=float)[column.codes[2:]]
    assert column.codes[:2].tolist() == [-1, -1]
    assert len(column.levels) <= 2 * steps
    assert (np.diff(stored[np.argsort(values[2:])]) >= 0).all()
    assert abs(stored.mean() - values[2:].mean()) < 0.01 * unit
    assert np.corrcoef(stored, values[2:])[0, 1] > 0.95
