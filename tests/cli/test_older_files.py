"""Every release must open these files, which the command wrote. Never write them again.

Release 0.1.0 made, from the inputs below:
    tsnekit embed clients.csv --color x2 --checkpoint version1-finished.checkpoint
    the same with version1-unfinished.checkpoint, which holds the state of its first step
    tsnekit embed counts.h5ad --model version1-counts.tsne
    tsnekit embed tube.fcs --model version1-tube.tsne

The first release of format 2 made each version2-NAME.tsne by `tsnekit embed`, as VERSION2 lists.
"""

import shutil
from pathlib import Path

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tsnekit import load
from tsnekit.cli import main
from tsnekit.io.read import read_table
from tsnekit.prepare.selection import Choices
from tsnekit.prepare.version1 import prepare_as_version1

HERE = Path(__file__).parent


# Three groups, by arithmetic alone, since a random generator's stream may change.
def write_clients(rows):
    """Today, all of these columns are features but `day`, and `debt` gets a log-like scale."""
    i = np.array(rows)
    columns = {
        "myeloid": 40 + i * 3 % 7,
        "birth year": 1950 + i * 11 % 40,
        "day": i * 7 % 31 + 1,
        "length": 10 * (i % 3) + i * 7 % 11 / 4,
        "debt": 2.0 ** (i * 5 % 13),
        "width": (i % 3 == 2) + i * 5 % 23 / 128,
        "x2": i * 3 % 19 / 8,
        "home": np.array(["rent", "own", "parents"])[i % 3],
    }
    pd.DataFrame(columns).to_csv("clients.csv", index=False)


def write_counts(rows):
    i, j = np.ogrid[: max(rows) + 1, :56]
    counts = ((i + 3) * (j + 5) * (i + j) % 101 % 4 + 6 * (i % 3 == j % 3))[rows].astype(np.float32)
    names = [pd.DataFrame(index=pd.Index([f"g{k}" for k in range(n)], object)) for n in counts.shape]
    anndata.AnnData(counts, *names).write_h5ad("counts.h5ad")
    return counts


def write_tube(rows):
    i = np.array(rows)
    signal = np.column_stack([4000 * (i % 3 == 0) + i * 7 % 101, 3000 * (i % 3 == 1) + i * 13 % 103])
    events = np.column_stack([i * 900, signal @ [[1, 0.25], [0.125, 1]]])
    with open("tube.fcs", "wb") as file:
        spill = {"spill": "2,FITC-A,PE-A,1,0.25,0.125,1"}
        flowio.create_fcs(file, events.ravel(), ["FSC-A", "FITC-A", "PE-A"], ["", "CD3", "CD4"], spill)


VERSION2 = {
    "table": ("clients.csv --columns length,debt,width,home", write_clients),
    "ranks": ("clients.csv --columns length,width,home --scale rank", write_clients),
    "labels": ("clients.csv --columns length,width --labels home", write_clients),
    "counts": ("counts.h5ad", write_counts),
    "tube": ("tube.fcs --cofactor 100,CD4=200", write_tube),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in HERE.glob("version*"):
        shutil.copy(file, tmp_path)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr


def stored_in(name, member):
    with np.load(HERE / name) as archive:
        return archive[member]


def test_a_finished_checkpoint_gives_its_map_although_the_preparation_has_changed():
    write_clients(range(60))
    assert "myeloid, birth year, length, debt, width" in run("embed clients.csv --color x2 -o today.npy")
    said = run("embed clients.csv --color x2 --checkpoint version1-finished.checkpoint -o map.npy")
    assert "Features: 4 columns: day, length, debt, width" in said and "Layout" not in said
    assert np.array_equal(np.load("map.npy"), stored_in("version1-finished.checkpoint", "result/embedding"))
    write_clients(range(1, 61))
    assert "other data" in run("embed clients.csv --color x2 --checkpoint version1-finished.checkpoint", 1)


def test_an_unfinished_checkpoint_goes_on_and_its_model_places():
    write_clients(range(60))
    command = "embed clients.csv --color x2 --checkpoint version1-unfinished.checkpoint"
    assert "Layout" in run(f"{command} -o map.npy --model map.tsne")
    assert "Layout" not in run(f"{command} -o again.npy")
    run("place map.tsne clients.csv -o placed.npy")
    assert np.array_equal(np.load("again.npy"), np.load("map.npy"))
    assert np.array_equal(np.load("placed.npy"), np.load("map.npy"))


@pytest.mark.parametrize(
    ("name", "source", "write"), [("counts", "counts.h5ad", write_counts), ("tube", "tube.fcs", write_tube)]
)
def test_a_map_of_version_1_prepares_rows_as_it_did(name, source, write):
    write(range(60))
    model, table = load(f"version1-{name}.tsne"), read_table(source)
    fitted = stored_in(f"version1-{name}.tsne", "data")
    np.testing.assert_allclose(model.recipe_.apply(table).values, fitted, atol=1e-5)
    # What a checkpoint of that release would need. Each axis of the components may come with either sign.
    again = prepare_as_version1(table, Choices(), None).features.values
    np.testing.assert_allclose(again @ again.T, fitted @ fitted.T, atol=1e-2)

    assert_new_rows_join_their_groups(f"version1-{name}.tsne", source, write)


@pytest.mark.parametrize("name", VERSION2)
def test_a_map_of_version_2_prepares_rows_as_it_did(name):
    arguments, write = VERSION2[name]
    path, source = f"version2-{name}.tsne", arguments.split()[0]
    write(range(60))
    assert b'"version": 2' in stored_in(path, "contents.json")
    np.testing.assert_allclose(
        load(path).recipe_.apply(read_table(source)).values, stored_in(path, "data"), atol=1e-5
    )
    assert_new_rows_join_their_groups(path, source, write)


def test_a_map_of_version_2_keeps_its_groups_and_labels():
    write_clients(range(60, 90))
    run("place version2-labels.tsne clients.csv -o placed.csv")
    table = pd.read_csv("placed.csv")
    assert table.home_predicted.tolist() == table.home.tolist()
    assert table.cluster.tolist() == stored_in("version2-labels.tsne", "groups/codes")[:30].tolist()


def assert_new_rows_join_their_groups(path, source, write):
    write(range(60, 90))
    run(f"place {path} {source} -o placed.npy")
    nearest = np.linalg.norm(np.load("placed.npy")[:, None] - stored_in(path, "embedding"), axis=2).argmin(
        axis=1
    )
    assert np.array_equal(nearest % 3, np.arange(30) % 3)
