import io

import numpy as np
import pandas as pd
import pytest

from tsnekit.io.read import read_table
from tsnekit.io.table import StoredMatrix, Table
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.selection import Choices
from tsnekit.prepare.series import numbered_series

N = 60
rng = np.random.default_rng(0)
MEASURED = {"length": rng.normal(40, 5, N), "mass": rng.normal(4000, 500, N)}
CODES = rng.integers(0, 3, N)


def prepared(columns, /, header=True, **choices):
    text = pd.DataFrame(columns).to_csv(index=False, header=header)
    return prepare(read_table(io.BytesIO(text.encode())), Choices(**choices))


def numbered(prefix, n):
    return [f"{prefix}{i + 1}" for i in range(n)]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("place", ["north", "south"] * 30, "text"),
        ("when", ["10.03.2004"] * N, "text"),
        ("n", np.arange(N) + 1, "row numbers"),
        ("Unnamed: 0", rng.permutation(500)[:N], "identifiers"),
        ("patientID", CODES, "identifiers"),
        ("Sample Number", CODES, "identifiers"),
        ("agent", [f"{code:03}" for code in CODES], "identifiers"),
        ("invoice no", rng.permutation(5000)[:N], "identifiers"),
        ("movieid", CODES, "identifiers"),
        ("celltype", CODES, "labels"),
        ("y_true", CODES, "labels"),
        ("created_at", rng.uniform(1.6e9, 1.7e9, N), "dates"),
        ("CLASS", CODES, "labels"),
        ("seurat_clusters", CODES, "labels"),
        ("y", CODES, "labels"),
        ("year", 2007 + CODES, "dates"),
        ("visit", 20240130 - CODES, "dates"),
        ("Cell_Index", rng.permutation(900_000)[:N], "identifiers"),
        ("videoid", CODES, "identifiers"),
        ("Yr Sold", 2007 + CODES, "dates"),
        ("day", rng.integers(1, 32, N), "parts of dates"),
        ("DayofMonth", rng.integers(1, 32, N), "parts of dates"),
        ("pickup_day", np.arange(N) * 7 % 31 + 1, "parts of dates"),
        ("Month", rng.integers(5, 10, N), "parts of dates"),
        ("day_of_week", rng.integers(0, 7, N), "parts of dates"),
        ("UMAP_1", rng.normal(size=N), "an earlier map"),
        ("rare", [1.5, 2.5, None, None, None] * 12, "more than half missing"),
    ],
)
def test_what_is_no_measurement_is_carried(name, values, reason):
    result = prepared({name: values, **MEASURED})
    assert result.recipe.columns == list(MEASURED)
    assert result.carried == {name: reason}
    assert f"Carried ({reason}): {name}" in result.notes


@pytest.mark.parametrize(
    "name", ["lipid", "cluster size", "number of rooms", "body mass index", "humidity", "date_diff"]
)
def test_whole_numbers_may_be_measurements(name):
    assert name in prepared({name: rng.integers(1, 40, N), **MEASURED}).recipe.columns


@pytest.mark.parametrize("name", ["myeloid", "Lymphoid", "erythroid", "steroid", "plasmid", "covid", "days"])
def test_words_that_look_like_other_roles_are_measurements(name):
    assert name in prepared({name: np.arange(N) * 7 % 31 + 1, **MEASURED}).recipe.columns


@pytest.mark.parametrize("name", ["Year_Birth", "year of birth", "birthYear", "YearBuilt", "yr_born"])
def test_a_year_of_birth_is_a_measurement(name):
    assert name in prepared({name: rng.integers(1940, 2005, N), **MEASURED}).recipe.columns


def test_amounts_by_the_day_are_no_dates():
    amounts = {"cigarettes per day": np.arange(N) * 7 % 31 + 1, "drinks_day": CODES + 1, "day": 40 * CODES}
    assert not prepared(amounts).carried


@pytest.mark.parametrize("place", [0, 4])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_an_arrays_row_numbers_are_carried(place, dtype):
    values = rng.integers(0, 9, (N, 4)).astype(dtype)
    table = Table(N, {}, StoredMatrix("X", np.insert(values, place, np.arange(N), axis=1)))
    result = prepare(table)
    assert result.carried == {f"column{place + 1}": "row numbers"}
    np.testing.assert_array_equal(result.features.values, values)
    np.testing.assert_array_equal(result.recipe.apply(table).values, values)


def test_distances_along_a_line_are_no_row_numbers():
    distances = abs(np.arange(N)[:, None] - np.arange(N))
    assert not prepare(Table(N, {}, StoredMatrix("X", distances)), metric="precomputed").carried


def test_a_category_spelt_out_as_flags_does_not_displace_the_measurements():
    flags = dict(zip(numbered("soil", 12), np.eye(12, dtype=int)[np.arange(N) % 12].T, strict=True))
    assert prepared(MEASURED | flags).recipe.columns == [*MEASURED, *flags]


def test_a_coloured_column_stays_out_unless_it_is_named_or_part_of_a_series():
    columns = {"width": rng.normal(size=N), **MEASURED}
    for named in (["width,mass"], ["WIDTH", "m*"]):
        result = prepared(columns, columns=named, color=["mass"])
        assert (result.recipe.columns, result.carried["mass"]) == (["width", "mass"], "mapped too")
    assert prepared(columns, columns=["*"], color=["mass"]).recipe.columns == ["width", "length"]
    series = dict(zip(numbered("x", 12), rng.normal(size=(12, N)), strict=True))
    assert prepared(series, color=["x3"]).recipe.columns == list(series)
    assert "x3" not in prepared(series, color=["x3"], exclude=["x3"]).recipe.columns


@pytest.mark.parametrize(
    "panel",
    [
        ["pS6", "CD3", "Vimentin", "CD4", "HLA-DR"],
        ["cd3", "cd45ra", "p_s6", "hla_dr"],
        ["FSC-A", "Comp-FITC-A :: Perforin", "Comp-PE-A :: Viability"],
        ["Vimentin(Nd142)Di", "142Nd_CD19 (v)", "Er168Di"],
    ],
)
def test_colouring_a_table_by_a_marker_does_not_change_its_features(panel):
    markers = dict(zip(panel, rng.lognormal(5, 1.5, (len(panel), N)), strict=True))
    columns = markers | {"survival": rng.lognormal(5, 1, N)}
    result = prepared(columns, color=[*panel, "survival"])
    np.testing.assert_array_equal(result.features.values, prepared(markers).features.values)
    skewed = np.argmax(result.recipe.scaling.cofactors)
    shown = result.shown_colors[panel[skewed]]
    assert shown.scale == "arcsinh"
    np.testing.assert_allclose(
        np.sinh(shown.values) * result.recipe.scaling.cofactors[skewed], markers[panel[skewed]]
    )


def test_a_count_of_cells_in_a_clinical_table_may_be_an_outcome():
    columns = MEASURED | {"CD4": rng.normal(400, 90, N), "CD8": rng.normal(900, 90, N)}
    assert prepared(columns, color=["CD4"]).recipe.columns == ["length", "mass", "CD8"]


def test_among_counts_a_coloured_gene_stays_and_a_coloured_outcome_does_not():
    genes = dict(zip(["unc-4", "ceh-13", "lin-39"], rng.poisson(5, (3, N)), strict=True))
    result = prepared(genes | {"pseudotime": rng.random(N)}, scale="counts", color=["pseudotime,unc-4"])
    assert result.recipe.columns == list(genes)


def test_choices_are_checked():
    assert prepared(MEASURED, columns="mass").recipe.columns == ["mass"]
    with pytest.raises(ValueError, match="scale='log' is none of"):
        Choices(scale="log")
    with pytest.raises(ValueError, match="cofactor is for the channels of an FCS file"):
        prepared(MEASURED, cofactor=["5"])


def test_flags_override():
    columns = {"label": CODES, "a, b": rng.normal(size=N), **MEASURED}
    assert prepared(columns, columns=["LABEL,mass"]).recipe.columns == ["label", "mass"]
    assert prepared(columns, columns=["a, b", "l*"], exclude=["label"]).recipe.columns == ["a, b", "length"]
    assert prepared(columns, color=["mass"]).recipe.columns == ["a, b", "length"]
    with pytest.raises(ValueError, match=r"exclude: no column is named 'mas'.*mass"):
        prepared(columns, exclude=["mas"])
    with pytest.raises(ValueError, match="No column is left"):
        prepared(columns, exclude=["*"])


def test_a_long_series_alone_is_the_features_and_is_not_scaled():
    series = rng.normal(size=(N, 12)) * np.arange(12, 0, -1)
    result = prepared(MEASURED | dict(zip(numbered("PC", 12), series.T, strict=True)))
    np.testing.assert_array_equal(result.features.values, series)
    assert list(result.carried) == list(MEASURED)


def test_what_counts_as_a_series():
    pixels = [f"pixel_{i}_{j}" for i in range(4) for j in range(4)]
    assert numbered_series(["age", *pixels]) == [pixels]
    assert numbered_series([f"CD{i}" for i in (3, 4, 8, 14, 16, 19, 20, 25, 27, 38, 45, 56)]) == []
    assert numbered_series([*numbered("KRT", 12), *"abcdefghijklmnopqrstuvwxyz"]) == []
    assert numbered_series([*numbered("x", 3), "age"]) == []


def test_a_table_without_its_header_gives_the_same_features():
    columns = {"row": np.arange(N), **MEASURED, "label": CODES}
    np.testing.assert_array_equal(
        prepared(columns, header=False).features.values, prepared(columns).features.values
    )


def test_stray_words_are_named():
    def with_entries(*entries, **choices):
        return prepared({"depth": [*rng.normal(size=N - len(entries)), *entries], **MEASURED}, **choices)

    with pytest.warns(UserWarning, match="'depth' .* 'broken' in row 60: counted as missing"):
        assert with_entries("broken").features.n_imputed[-1] == 1
    with pytest.warns(UserWarning, match="'depth' .* carried"):
        assert "depth" in with_entries(*["ND"] * 10).carried
    with pytest.raises(ValueError, match=r"'depth' .* '<0.05' in row 60.* with na"):
        with_entries("<0.05")
    with pytest.raises(ValueError, match="'depth' is infinite in row 60"):
        with_entries("inf")
    assert with_entries(*["ND"] * 10, "inf", na=["nd", "inf"]).features.n_imputed.sum() == 11


def test_units_in_entries_are_named():
    with pytest.warns(UserWarning, match="'depth' has units"):
        prepared({"depth": [f"{i / 7:.1f} mm" for i in range(N)], **MEASURED})


def test_a_doubtful_decimal_mark_matters_only_in_a_feature():
    columns = {"price": ["1,234", "2,500"] * 30, "a": CODES, "b": CODES**2}
    with pytest.raises(ValueError, match=r"'price' .*decimal="):
        prepared(columns)
    assert prepared(columns, exclude=["price"]).recipe.columns == ["a", "b"]


def test_a_missing_value_code_stops_the_run_until_it_is_settled():
    columns = {
        name: np.where(np.arange(N) % 10 == i, -200, values)
        for i, (name, values) in enumerate(MEASURED.items())
    }
    with pytest.raises(ValueError, match=r"na=\['-200'\] .* keep_values=\['-200'\]"):
        prepared(columns)
    assert prepared(columns, na=["-200"]).features.n_imputed.sum() == 12
    assert prepared(columns, keep_values=["-200"]).measured.min() == -200


def test_zeros_and_saturated_pixels_are_no_codes():
    pixels = rng.integers(0, 256, (N, 12))
    pixels[:, :2] //= 40
    pixels[:3] = 255
    assert prepared(dict(zip(numbered("pixel", 12), pixels.T, strict=True))).measured.max() == 255
    assert prepared({name: values * (CODES > 0) for name, values in MEASURED.items()}).measured.min() == 0


def test_sorting_by_a_measurement_does_not_make_it_an_identifier():
    rising = np.sort(rng.permutation(90_000)[:N])
    assert prepared({"case file": rising, **MEASURED, "income": rising}).carried == {
        "case file": "identifiers"
    }


@pytest.mark.parametrize(
    "entries",
    [pd.cut(MEASURED["mass"], 4), [str((0.5 * i, -3.25)) for i in range(N)], ["[0, 0, 20, 30]"] * N],
)
def test_an_interval_a_place_or_a_box_is_no_embedding(entries):
    result = prepared({"extent": entries, **MEASURED})
    assert (result.recipe.columns, result.carried) == (list(MEASURED), {"extent": "short lists"})
    assert prepared({"embedding": entries, **MEASURED}).recipe.matrix == "embedding"
    assert prepared({"extent": entries, "label": CODES}).recipe.matrix == "extent"
