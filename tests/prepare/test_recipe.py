import tracemalloc

import flowio
import numpy as np
import pandas as pd
import pytest

from tsnekit.io.columns import table_from_frame
from tsnekit.io.read import read_table
from tsnekit.io.table import StoredMatrix, Table
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.selection import Choices

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"length": rng.normal(40, 5, 30), "mass": rng.normal(4000, 500, 30), "legs": 2.0})
FRAME.loc[3, "mass"] = FRAME.loc[7] = np.nan
COUNTS = rng.poisson(rng.gamma(1, 1, (3, 80))[np.arange(120) % 3] * rng.uniform(1, 4, (120, 1)))


def matrix_table(values, names=None, kind="array"):
    return Table(values.shape[0], {}, StoredMatrix("X", values, names, kind))


def test_gaps_take_the_median_and_mixed_units_are_z_scored():
    features = prepare(table_from_frame(FRAME)).features
    filled = FRAME.drop(7).fillna(FRAME.median())
    np.testing.assert_allclose(features.values, ((filled - filled.mean()) / filled.std()).fillna(0))
    assert list(np.flatnonzero(~features.has_values)) == [7]
    assert list(np.flatnonzero(features.n_imputed)) == [3]


def test_a_stored_recipe_finds_its_columns_by_name_and_keeps_its_statistics(stored_and_loaded):
    result = prepare(table_from_frame(FRAME))
    recipe = stored_and_loaded(result)
    later = FRAME[:5].iloc[:, ::-1].rename(columns=str.upper).assign(extra=1.5)
    np.testing.assert_array_equal(recipe.apply(table_from_frame(later)).values, result.features.values[:5])
    with pytest.raises(ValueError, match=r"lacks .*: mass"):
        recipe.apply(table_from_frame(FRAME.drop(columns="mass")))


def test_an_array_must_keep_its_width():
    with pytest.raises(ValueError, match="80 numbers each, where 70"):
        prepare(matrix_table(COUNTS[:, :70])).recipe.apply(matrix_table(COUNTS))


def test_an_array_is_left_alone_and_a_mapped_file_is_not_copied(tmp_path):
    np.save(tmp_path / "a.npy", rng.random((400_000, 50), np.float32))
    table = read_table(tmp_path / "a.npy")
    tracemalloc.start()
    values = prepare(table).features.values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values is table.matrix.values
    assert peak < values.nbytes / 3


def test_gaps_in_an_array_are_filled_in_a_copy():
    values = FRAME.to_numpy(np.float16)
    assert prepare(matrix_table(values), Choices(scale="none")).features.values[3, 1] == np.nanmedian(
        values[:, 1]
    )
    assert np.isnan(values[3, 1])


def test_flow_markers_are_compensated_also_for_a_channel_that_is_left_out(tmp_path, stored_and_loaded):
    signal = rng.uniform(0, 5000, (40, 2))
    events = np.column_stack([np.arange(40), rng.uniform(0, 9e4, 40), signal @ [[1, 0.3], [0.05, 1]]])
    with (tmp_path / "a.fcs").open("wb") as file:
        channels, stains = ["Time", "FSC-A", "FITC-A", "PE-A"], ["", "", "CD3", "CD4"]
        flowio.create_fcs(file, events.ravel(), channels, stains, {"spill": "2,FITC-A,PE-A,1,0.3,0.05,1"})
    table = read_table(tmp_path / "a.fcs")
    result = prepare(table)
    assert list(result.carried) == ["Time", "FSC-A"]
    np.testing.assert_allclose(result.features.values, np.arcsinh(signal / 150), atol=1e-4)
    one = stored_and_loaded(prepare(table, Choices(exclude=["FITC-A"]))).apply(table)
    np.testing.assert_allclose(one.values, np.arcsinh(signal[:, 1:] / 150), atol=1e-4)


def test_mass_markers_get_a_cofactor_of_five(tmp_path):
    with (tmp_path / "a.fcs").open("wb") as file:
        flowio.create_fcs(file, COUNTS[:, :2].ravel(), ["Nd142Di", "Er170Di"])
    values = prepare(read_table(tmp_path / "a.fcs")).features.values
    np.testing.assert_allclose(values, np.arcsinh(COUNTS[:, :2] / 5), rtol=1e-5)
