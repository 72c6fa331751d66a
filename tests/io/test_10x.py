import gzip
import io
from pathlib import Path

import h5py
import numpy as np
import pytest
import scanpy
import scipy.io
from scipy import sparse

from tsnekit.io.read import files_of, read_table, stem_of
from tsnekit.io.table import ReadOptions

COUNTS = np.random.default_rng(0).poisson(2, (9, 6))
BARCODES = [f"AAAC{'ACGT'[i % 4] * 12}-{i}" for i in range(9)]
IDS = [f"ENSG{i:011}" for i in range(4)] + ["ab1", "ab2"]
SYMBOLS = ["CD4", "ACTB", "TBCE", "TBCE", "CD4", "CD45RA"]
TYPES = ["Gene Expression"] * 4 + ["Antibody Capture"] * 2


def read(path, **options):
    return read_table(path, ReadOptions(**options))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        scipy.io.mmwrite(data := io.BytesIO(), sparse.coo_array(content))
        content = data.getvalue().decode()
    text = (
        content
        if isinstance(content, str)
        else "".join("\t".join(row) + "\n" for row in zip(*content, strict=True))
    )
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def version3(folder, prefix="", counts=COUNTS, barcodes=BARCODES):
    write(folder / f"{prefix}barcodes.tsv.gz", [barcodes])
    write(folder / f"{prefix}features.tsv.gz", [IDS, SYMBOLS, TYPES])
    return write(folder / f"{prefix}matrix.mtx.gz", counts.T)


def h5(path, groups=("matrix",)):
    matrix = sparse.csc_array(COUNTS.T)
    with h5py.File(path, "w") as file:
        for name in groups:
            texts = {"features/id": IDS, "features/name": SYMBOLS, "features/feature_type": TYPES}
            texts = (
                texts | {"features/genome": ["x"] * 6}
                if name == "matrix"
                else {"genes": IDS, "gene_names": SYMBOLS}
            )
            for key, values in {**texts, "barcodes": BARCODES}.items():
                file[f"{name}/{key}"] = np.array(values, "S")
            for key in ("data", "indices", "indptr", "shape"):
                file[f"{name}/{key}"] = np.asarray(getattr(matrix, key), np.int32)
    return path


def assert_holds(table, counts=COUNTS[:, :4]):
    np.testing.assert_array_equal(table.matrix.values.toarray(), counts)
    assert table.columns["barcode"].entries.to_pylist() == BARCODES
    assert (table.matrix.kind, table.matrix.names[:4]) == ("counts", ["CD4", "ACTB", "TBCE", "TBCE_2"])
    assert table.matrix.ids == IDS[: counts.shape[1]]


@pytest.mark.filterwarnings("ignore")  # scanpy's, about repeated names
def test_genes_are_mapped_as_scanpy_reads_them_and_antibodies_are_there_to_colour_by(tmp_path):
    theirs = scanpy.read_10x_h5(h5(tmp_path / "a.h5")).X.toarray()
    for source in (version3(tmp_path / "run"), tmp_path / "run", str(tmp_path / "a.h5")):
        assert_holds(table := read(source), theirs)
        assert "Antibody Capture" in table.notes[-1]
        assert table.genes.names == ["CD4_Antibody", "CD45RA"]
        np.testing.assert_array_equal(table.genes.read(["CD45RA"])["CD45RA"].numbers, COUNTS[:, 5])
        np.testing.assert_array_equal(
            read(source, use="antibody capture").matrix.values.toarray(), COUNTS[:, 4:]
        )
    with pytest.raises(ValueError, match="Gene Expression, Antibody Capture"):
        read(tmp_path / "run", use="Peaks")


def test_version_2(tmp_path):
    write(tmp_path / "out/hg19/matrix.mtx", COUNTS.T)
    write(tmp_path / "out/hg19/genes.tsv", [IDS, SYMBOLS])
    write(tmp_path / "out/hg19/barcodes.tsv", "\r\n".join(BARCODES))
    assert_holds(read(tmp_path / "out"), COUNTS)
    assert_holds(read(h5(tmp_path / "a.h5", ["hg19"])), COUNTS)
    with pytest.raises(ValueError, match=r"several genomes.*hg19, mm10"):
        read(h5(tmp_path / "b.h5", ["hg19", "mm10"]))
    assert_holds(read(tmp_path / "b.h5", use="mm10"), COUNTS)


@pytest.mark.parametrize(
    ("wanted", "others"),
    [
        ("outs/filtered_feature_bc_matrix", ["outs/raw_feature_bc_matrix"]),
        ("Gene/filtered", ["Gene/raw", "GeneFull/filtered", "SJ/raw"]),
    ],
)
def test_a_runs_folder_stands_for_its_filtered_genes(tmp_path, wanted, others):
    version3(tmp_path / wanted)
    for other in others:
        version3(tmp_path / other, counts=COUNTS + 1)
    (tmp_path / "cells.parquet").touch()
    assert_holds(read(tmp_path))
    assert read(tmp_path).notes[0] == f"Reading {Path(wanted, 'matrix.mtx.gz')}."
    assert {path.parent for path in files_of(tmp_path)} == {tmp_path / wanted}
    assert stem_of(tmp_path) == tmp_path.name


def test_the_samples_of_a_geo_series_share_a_folder(tmp_path):
    lung = version3(tmp_path, "GSM1_lung_")
    version3(tmp_path, "GSM2_lung_treated_", COUNTS[:5], BARCODES[:5])
    assert_holds(read(lung))
    assert [path.name[:10] for path in files_of(lung)] == ["GSM1_lung_"] * 3
    (tmp_path / "GSM1_lung_features.tsv.gz").rename(tmp_path / "GSE9_features.tsv.gz")
    assert_holds(read(lung))
    assert_holds(read(version3(tmp_path / "joined", "GSM3_S1")))
    with pytest.raises(ValueError, match=r"several matrices.*GSM1_lung_matrix.mtx.gz, GSM2"):
        read(tmp_path)


def test_the_lists_tell_when_cells_are_in_rows(tmp_path):
    write(tmp_path / "all_genes.csv", "gene_id,gene_name\n" + "".join(map("{},{}\n".format, IDS, SYMBOLS)))
    write(tmp_path / "cell_metadata.csv", "bc_wells,sample\n" + "".join(map("{},liver\n".format, BARCODES)))
    table = read(write(tmp_path / "count_matrix.mtx", COUNTS))
    assert_holds(table, COUNTS)
    assert list(table.columns) == ["barcode", "sample"]


def test_a_list_of_another_length_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"9 cells, and barcodes.tsv.gz has 8"):
        read(version3(tmp_path, barcodes=BARCODES[:8]))


def test_a_matrix_alone(tmp_path):
    write(tmp_path / "cell_counts.csv", "unrelated\n")
    table = read(write(tmp_path / "matrix.mtx.gz", COUNTS.T))
    np.testing.assert_array_equal(table.matrix.values.toarray(), COUNTS)
    assert table.matrix.kind == "counts" and "transpose=False" in table.notes[0]
    with pytest.raises(ValueError, match=r"9 × 6, .* transpose=True .* transpose=False"):
        read(weights := write(tmp_path / "weights.txt", COUNTS / 4))
    for transpose, expected in ((False, COUNTS / 4), (True, COUNTS.T / 4)):
        matrix = read(weights, transpose=transpose).matrix
        np.testing.assert_array_equal(matrix.values.toarray(), expected)
        assert matrix.kind == "array"


@pytest.mark.parametrize("body", ["3 3 2\n1 1 5\n", "3 3 1\n4 1 5\n", "3 3 1\n1 1 x\n", "3 3\n"])
def test_a_damaged_matrix_is_refused(tmp_path, body):
    with pytest.raises(ValueError, match=r"a\.mtx"):
        read(write(tmp_path / "a.mtx", f"%%MatrixMarket matrix coordinate integer general\n{body}"))


def test_the_empty_droplets_of_a_raw_matrix_are_left_out(tmp_path):
    rng = np.random.default_rng(0)
    is_cell = rng.random(1000) < 0.1
    counts = rng.poisson(np.where(is_cell, 500, 0.5)[:, None], (1000, 6))
    path = version3(tmp_path, counts=counts, barcodes=[f"b{i}" for i in range(1000)])
    table = read(path)
    assert table.columns["barcode"].entries.to_pylist() == [f"b{i}" for i in np.flatnonzero(is_cell)]
    np.testing.assert_array_equal(table.matrix.values.toarray(), counts[is_cell, :4])
    assert read(path, plain=True).n_rows == 1000
