import gzip
import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from tsnekit.io import h5ad
from tsnekit.io.read import read_table
from tsnekit.io.write_h5ad import write_h5ad

pytestmark = pytest.mark.filterwarnings("ignore:The .future.infer_string. option")  # anndata, under pandas 3

COUNTS = np.random.default_rng(0).poisson(1, (30, 8)).astype(np.float32)
WIDE = np.random.default_rng(1).normal(size=(30, 6))


def saved(folder, X=COUNTS, raw=None, **parts):
    data = anndata.AnnData(X, **parts)
    data.raw = raw
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path := folder / "a.h5ad")
    return path


@pytest.mark.parametrize(
    ("keys", "used", "chosen"),
    [
        (["X_pca", "X_pca_harmony"], "X_pca_harmony", "X_pca_harmony"),
        (["X_pca", "X_scVI"], None, "X_pca"),
        (["pca"], "gone", "pca"),
        (["X_scVI"], None, "X"),
        (["X_pca"], "X_umap", "X_pca"),
    ],
)
def test_the_owners_own_representation_comes_first_and_the_others_are_listed(tmp_path, keys, used, chosen):
    uns = {"neighbors": {"params": {"use_rep": used}}} if used else {}
    table = read_table(saved(tmp_path, obsm={"X_umap": WIDE[:, :2], **dict.fromkeys(keys, WIDE)}, uns=uns))
    assert table.matrix.key == chosen
    offered = table.notes[0].partition("another: ")[2].removesuffix(".)").split(", ")
    assert set(offered) == {"X", *keys} - {chosen}


def test_a_file_without_x_gives_its_one_embedding(tmp_path):
    table = read_table(
        saved(tmp_path, None, obs=pd.DataFrame(index=list(map(str, range(30)))), obsm={"Z": WIDE})
    )
    np.testing.assert_array_equal(table.matrix.values, WIDE)
    assert table.genes is None


def test_symbols_name_the_genes_and_the_identifiers_are_kept(tmp_path):
    ids = [f"ENSG{i:011}" for i in range(8)]
    symbols = pd.Categorical(["A", "B", "B", None, "E", "F", "G", "H"])
    table = read_table(saved(tmp_path, var=pd.DataFrame({"feature_name": symbols}, ids)))
    assert table.matrix.names == table.genes.names == ["A", "B", "B_2", ids[3], "E", "F", "G", "H"]
    assert table.matrix.ids == ids
    table = read_table(saved(tmp_path, var=pd.DataFrame({"gene_ids": ids}, list("abcdefgh"))))
    assert (table.matrix.names, table.matrix.ids) == (list("abcdefgh"), ids)


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_genes_and_totals_are_read_in_blocks(tmp_path, monkeypatch, stored):
    monkeypatch.setattr(h5ad, "_BLOCK_VALUES", 50)
    genes = read_table(saved(tmp_path, WIDE, anndata.AnnData(stored(COUNTS)), obsm={"X_pca": WIDE})).genes
    columns = genes.read(["6", "1"])
    np.testing.assert_array_equal([columns["6"].numbers, columns["1"].numbers], COUNTS.T[[6, 1]])
    np.testing.assert_array_equal(genes.totals(), COUNTS.sum(axis=1))
    assert read_table(saved(tmp_path, stored(np.log1p(COUNTS)))).genes.totals() is None


def test_layers_are_neither_read_nor_loaded_to_be_copied(tmp_path):
    X = np.ones((1000, 2000), np.float32)
    path = saved(tmp_path, X, layers={"counts": X}, obsm={"X_pca": X[:, :5]})
    read_table(path)  # so that imports are not counted
    tracemalloc.start()
    try:
        read_table(path)
        write_h5ad(tmp_path / "b.h5ad", {"X_tsne": X[:, :2]}, {}, {}, path)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 2
    finally:
        tracemalloc.stop()


def test_a_copy_gains_the_map_and_loses_nothing(tmp_path):
    obs = pd.DataFrame({"kind": pd.Categorical(["b", "t"] * 15)}, [f"c{i}" for i in range(30)])
    path = saved(tmp_path, obs=obs, obsm={"X_pca": WIDE, "X_tsne": WIDE[:, :2]}, uns={"note": "kept"})
    arrays = {"X_tsne": WIDE[:, 2:4], "X_pca": 2 * WIDE}
    carried = {"kind": pa.array(["x"] * 30), "3": pa.array(COUNTS[:, 3])}
    write_h5ad(tmp_path / "b.h5ad", arrays, carried, {"cluster": pa.array(range(30))}, path)
    data = anndata.read_h5ad(tmp_path / "b.h5ad")
    pd.testing.assert_frame_equal(data.obs, anndata.read_h5ad(path).obs.assign(cluster=range(30)))
    for key, array in {"X_pca": WIDE, "X_pca_2": 2 * WIDE, "X_tsne": WIDE[:, 2:4]}.items():
        np.testing.assert_array_equal(data.obsm[key], array)
    np.testing.assert_array_equal(data.X, COUNTS)
    assert data.uns["note"] == "kept"


def test_a_new_file_is_indexed_by_the_barcodes(tmp_path):
    barcodes = [f"AC{i}-1" for i in range(30)]
    write_h5ad(
        tmp_path / "a.h5ad", {"X_tsne": WIDE[:, :2], "X_pca": WIDE}, {"barcode": pa.array(barcodes)}, {}, None
    )
    data = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert list(data.obs_names) == barcodes
    np.testing.assert_array_equal(data.obsm["X_pca"], WIDE)


def test_the_layout_from_before_anndata_0_7(tmp_path):
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        file["X"] = COUNTS
        file["obs"] = np.array([(f"c{i}", i) for i in range(30)], [("index", "S4"), ("depth", "i8")])
        file["var"] = np.array([(f"g{i}",) for i in range(8)], [("index", "S4")])
        file["obsm"] = np.array([(row,) for row in WIDE], [("X_pca", "f8", (6,))])
    table = read_table(path)
    np.testing.assert_array_equal(table.matrix.values, WIDE)
    np.testing.assert_array_equal(table.genes.read(["g2"])["g2"].numbers, COUNTS[:, 2])
    write_h5ad(tmp_path / "new.h5ad", {"X_tsne": WIDE[:, :2]}, {}, {}, path)
    assert set(anndata.read_h5ad(tmp_path / "new.h5ad").obsm) == {"X_pca", "X_tsne"}


def test_gzipped_as_on_geo_or_named_h5(tmp_path):
    data = saved(tmp_path).read_bytes()
    for name, content in {"a.h5ad.gz": gzip.compress(data), "a.h5": data}.items():
        (tmp_path / name).write_bytes(content)
        table = read_table(tmp_path / name)
        np.testing.assert_array_equal(table.matrix.values, COUNTS)
        np.testing.assert_array_equal(table.genes.read(["2"])["2"].numbers, COUNTS[:, 2])
