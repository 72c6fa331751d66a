import numpy as np
import pandas as pd
import pytest

from tsnekit.io.columns import table_from_frame
from tsnekit.prepare.frames import as_table
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.selection import Choices

N = 400
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "home": np.array(["rent", "own", "none", "parents"])[np.arange(N) % 4],
        "age": rng.normal(40, 10, N),
        "state": [f"state {i}" for i in rng.integers(0, 40, N)],
        "income": rng.normal(3000, 500, N),
    }
)


def prepared(frame=FRAME, columns="home,age,state,income", **choices):
    return prepare(table_from_frame(frame), Choices(columns=columns, **choices))


@pytest.mark.parametrize("scale", ["auto", "rank", "none"])
def test_a_column_of_text_weighs_about_as_much_as_one_of_numbers(scale):
    result = prepared(scale=scale)
    assert result.recipe.columns == ["age", "income", "home", "state"]
    assert result.carried == dict.fromkeys(["home", "state"], "mapped too")
    variances = result.features.values.var(axis=0)
    weights = np.array([variances[2:6].sum(), variances[6:].sum()]) / variances[:2].mean()
    np.testing.assert_allclose(weights, [0.75, 0.97], atol=0.02)
    assert not result.features.n_imputed.any()


def test_categoricals_and_other_letter_case_give_the_same_features():
    expected = prepared().features.values
    shouted = FRAME.home.where(np.arange(N) % 3 > 0, " " + FRAME.home.str.upper())
    for home in (shouted, FRAME.home.astype("category")):
        np.testing.assert_array_equal(prepared(FRAME.assign(home=home)).features.values, expected)


def test_text_alone_can_be_mapped():
    assert prepared(columns="home").features.values.tolist()[:2] == [[0, 0, 0, 1], [0, 1, 0, 0]]


def test_new_rows_get_the_stored_categories(stored_and_loaded):
    result = prepared()
    recipe, expected = stored_and_loaded(result), result.features.values[:3].copy()
    as_array = as_table(FRAME[recipe.columns][:3].to_numpy(), recipe)
    np.testing.assert_array_equal(recipe.apply(as_array).values, expected)
    with pytest.warns(UserWarning, match="'home' has categories that the map has not seen, in 1 row: boat"):
        features = recipe.apply(table_from_frame(FRAME[:3].assign(home=["RENT", "boat", "NA"])))
    expected[1:, 2:6] = 0
    np.testing.assert_array_equal(features.values, expected)
    assert features.n_imputed.tolist() == [0, 0, 1]


def test_rare_categories_are_pooled_and_names_are_refused():
    towns = [f"town {i % 20 if i < 280 else i}" for i in range(N)]
    assert prepared(FRAME.assign(home=towns), "home").features.values.shape == (N, 100)
    with pytest.raises(ValueError, match="'home' holds 400 different texts"):
        prepared(FRAME.assign(home=[f"person {i}" for i in range(N)]))
