import datetime
import io
import threading

import anndata
import flowio
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from python_calamine import CalamineWorkbook
from scipy import sparse

from tsnekit.io import numbers
from tsnekit.io.read import SUFFIXES, read_table
from tsnekit.io.table import ReadOptions
from tsnekit.io.xlsx_gaps import without_gaps
from tsnekit.prepare.cytometry import channel_roles
from tsnekit.runtime import parallel
from tsnekit.runtime.extras import MissingExtraError, import_extra

X = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32)


def read(path, **options):
    return read_table(path, ReadOptions(**options))


def upload(path):
    stream = io.BytesIO(path.read_bytes())
    stream.name = path.name
    return stream


def test_excel_with_a_cover_sheet_a_title_and_dates(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this workbook"])
    sheet = book.create_sheet("Data")
    for row in (["Plant survey"], [], ["id", "day", "height", "leaves"]):
        sheet.append(row)
    for i in range(5):
        sheet.append([f"00{i}", datetime.datetime(2024, 3, i + 1), 1.125 * i, i * i])
    book.save(path := tmp_path / "plants.XLSX")
    for table in (read(path), read(path, sheet="data"), read(path, sheet="2"), read(upload(path))):
        assert [column.entries[2].as_py() for column in table.columns.values()] == [
            "002",
            "2024-03-03",
            "2.25",
            "4",
        ]
        assert list(table.columns["height"].numbers) == [0, 1.125, 2.25, 3.375, 4.5]
    with pytest.raises(ValueError, match="Sheet, Data"):
        read(path, sheet="Results")


def test_parquet_with_an_index_categories_and_two_columns_of_vectors(tmp_path):
    frame = pd.DataFrame({"kind": pd.Categorical([1, 2] * 6), "title": list(X), "body": list(2 * X)})
    frame.set_axis(pd.Index(np.arange(12) ** 2, name="square")).to_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"title, body.*use"):
        read(path)
    table = read(upload(path), use="body")
    np.testing.assert_array_equal(table.matrix.values, 2 * X)
    assert {name: c.declared for name, c in table.columns.items()} == {
        "kind": "categories",
        "square": "row names",
    }


def test_lists_of_uneven_length_are_no_vectors(tmp_path):
    pl.DataFrame({"tokens": [[1] * i for i in range(12)], "vector": X}).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").matrix.key == "vector"


def test_npy_is_mapped_and_images_become_rows(tmp_path):
    np.save(tmp_path / "a.npy", X.reshape(12, 2, 2))
    values = read(tmp_path / "a.npy").matrix.values
    assert isinstance(values, np.memmap)
    np.testing.assert_array_equal(values, X)


@pytest.mark.parametrize("array", [np.array([{}, {}]), np.array([["a"], ["b"]]), X * 1j, np.array(1.0)])
def test_npy_of_anything_but_real_rows_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=r"objects|real numbers"):
        read(tmp_path / "a.npy")


def test_npz_carries_arrays_of_matching_length(tmp_path):
    extra = {"y": np.arange(12) % 2, "y_names": ["no", "yes"], "genes": list("abcd"), "pickled": [{}] * 12}
    np.savez(tmp_path / "a.npz", data=X, **extra)
    table = read(tmp_path / "a.npz")
    assert (table.matrix.key, table.matrix.names) == ("data", list("abcd"))
    assert list(table.columns) == ["y", "y_name"]
    assert table.columns["y_name"].entries.to_pylist() == ["no", "yes"] * 6
    assert "pickled" in table.notes[0]


def test_npz_with_two_matrices_asks_which(tmp_path):
    np.savez(tmp_path / "a.npz", train=X, test=X[:5])
    with pytest.raises(ValueError, match=r"use: train \(12, 4\), test \(5, 4\)"):
        read(tmp_path / "a.npz")
    assert read(tmp_path / "a.npz", use="test").n_rows == 5


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_npz(tmp_path, kind):
    sparse.save_npz(tmp_path / "a.npz", kind(X))
    table = read(upload(tmp_path / "a.npz"))
    np.testing.assert_array_equal(table.matrix.values.toarray(), X)
    assert not table.columns


@pytest.mark.filterwarnings("ignore:The .future.infer_string. option")  # From anndata, under pandas 3.
@pytest.mark.parametrize("opened", [lambda path: path, upload])
def test_h5ad_prefers_its_components(tmp_path, opened):
    data = anndata.AnnData(sparse.csc_matrix(X), obsm={"X_pca": X[:, :2]}, layers={"twice": 2 * X})
    data.obs["kind"] = pd.Categorical(["b", "t"] * 6)
    data.raw = anndata.AnnData(3 * X[:, :3])
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path := tmp_path / "a.h5ad")
    table = read(opened(path))
    assert table.matrix.names == ["PC1", "PC2"]
    assert table.columns["kind"].entries.to_pylist() == ["b", "t"] * 6
    np.testing.assert_array_equal(read(opened(path), use="X").matrix.values.toarray(), X)
    np.testing.assert_array_equal(read(opened(path), use="twice").matrix.values, 2 * X)
    np.testing.assert_array_equal(read(opened(path), use="raw").matrix.values, 3 * X[:, :3])
    with pytest.raises(ValueError, match="use: X, X_pca, twice, raw"):
        read(opened(path), use="X_scvi")


def test_mass_cytometry_tells_markers_from_the_rest(tmp_path):
    channels = {"Time": "", "Event_length": "", "Nd142Di": "142Nd_CD19", "Er170Di": "CD3", "Ba138Di": "138Ba"}
    channels |= {"Ir191Di": "191Ir_DNA1", "Residual": ""}
    with (tmp_path / "a.fcs").open("wb") as file:
        flowio.create_fcs(file, np.arange(70.0), list(channels), list(channels.values()))
    table = read(upload(tmp_path / "a.fcs"))
    assert [name for name, role in channel_roles(table).items() if not role] == ["142Nd_CD19", "CD3"]
    assert list(table.columns["CD3"].numbers[:2]) == [3, 10]


@pytest.mark.parametrize(
    ("metadata", "name"), [('"\n\nnull\n', "label"), ('word\tcount\n"\t1\n\t2\nnull\t3\n\n', "word")]
)
def test_projector_pair(tmp_path, metadata, name):
    np.savetxt(tmp_path / "vectors.tsv", X[:3], delimiter="\t")
    (tmp_path / "meta.tsv").write_text(metadata)
    table = read(tmp_path / "vectors.tsv", metadata=tmp_path / "meta.tsv")
    assert table.matrix.kind == "vectors"
    assert table.columns[name].entries.to_pylist() == ['"', "", "null"]


def test_metadata_of_another_length_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", X)
    (tmp_path / "meta.tsv").write_text("a\nb\n")
    with pytest.raises(ValueError, match="2 lines for 12 rows"):
        read(tmp_path / "a.npy", metadata=tmp_path / "meta.tsv")


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".docx"])
def test_a_damaged_file_gets_a_value_error_with_its_name(tmp_path, suffix):
    (path := tmp_path / f"broken{suffix}").write_bytes(bytes(range(255, 0, -1)))
    with pytest.raises(ValueError, match="broken"):
        read(path)


def test_a_missing_extra_gives_the_command_that_installs_it():
    with pytest.raises(MissingExtraError, match=r"Reading needs no_such_module.* pip install some-package"):
        import_extra("no_such_module", "Reading", "some-package")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_carriage_return_inside_a_label_ends_no_line(tmp_path, ending):
    np.savetxt(tmp_path / "vectors.tsv", X[:4], delimiter="\t")
    labels = ["one", "a\rb", "three", "four"]
    (tmp_path / "meta.tsv").write_bytes("".join(label + ending for label in labels).encode())
    table = read(str(tmp_path / "vectors.tsv"), metadata=tmp_path / "meta.tsv")
    assert table.columns["label"].entries.to_pylist() == labels


@pytest.mark.parametrize(
    ("name", "header", "ids"),
    [
        ("a.eigenvec", "", ["FID", "IID"]),
        ("a.txt", "", ["FID", "IID"]),
        ("a.eigenvec", "#FID\tIID\tPC1\tPC2\tPC3\tPC4\n", ["FID", "IID"]),
        ("a.eigenvec", "#IID\tPC1\tPC2\tPC3\tPC4\n", ["IID"]),
    ],
)
def test_plink_components(tmp_path, name, header, ids):
    rows = ([str(i // 3), str(7 * i)][-len(ids) :] + list(map(str, row)) for i, row in enumerate(X / 5))
    (tmp_path / name).write_text(header + "\n".join(map(("\t" if header else " ").join, rows)))
    table = read(tmp_path / name)
    assert {name: column.declared for name, column in table.columns.items()} == dict.fromkeys(
        ids, "row names"
    )
    assert (table.matrix.kind, table.matrix.names) == ("array", ["PC1", "PC2", "PC3", "PC4"])
    np.testing.assert_allclose(table.matrix.values, X / 5, rtol=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_qualtrics_survey(tmp_path, suffix):
    names = ["StartDate", "Duration (in seconds)", "ResponseId", "Q1", "Q2", "Q3_Page Submit"]
    rows = [["Start Date", "Duration (in seconds)", "Response ID", "Tea?\nOr not?", "Soup?", "Timing"]]
    if suffix == ".csv":
        rows.append(
            [f'{{"ImportId":"{name}"}}' for name in ("a", "b", "c", "QID1", "QID2", "QID3_PAGE_SUBMIT")]
        )
    rows += [["2024-03-01 10:00", 300 + i, f"R_{i}", i % 5, i % 3, 2.5] for i in range(6)]
    frame, path = pd.DataFrame(rows, columns=names), tmp_path / f"a{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(path, index=False)
    table = read(path)
    assert (list(table.columns), table.n_rows) == (names, 6)
    assert [name for name, column in table.columns.items() if not column.origin] == ["Q1", "Q2"]


def test_a_stray_space_far_from_the_table_costs_nothing(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b", "c", "d"], *X.tolist()]:
        book.active.append(row)
    book.active["Z1048576"] = book.active["XFD3"] = " "
    book.save(path := tmp_path / "a.xlsx")
    with CalamineWorkbook.from_object(without_gaps(path)) as closed:
        assert closed.get_sheet_by_index(0, load_merged_cells=False).end < (200, 300)
    table = read(path)
    np.testing.assert_allclose(np.transpose([table.columns[name].numbers for name in "abcd"]), X)
    assert (len(table.columns), table.notes) == (4, ())


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_reading_keeps_to_the_threads_of_the_job(tmp_path, monkeypatch, n_jobs):
    pd.DataFrame(X).add_prefix("x").to_csv(tmp_path / "a.csv")
    before, seen, parse = pa.cpu_count(), set(), numbers._parse

    def watched(*arguments):
        seen.add((threading.get_ident(), pa.cpu_count()))
        return parse(*arguments)

    monkeypatch.setattr(numbers, "_parse", watched)
    with parallel.threads(n_jobs):
        read(tmp_path / "a.csv")
    assert {count for _, count in seen} == {n_jobs} and len(seen) <= n_jobs
    assert pa.cpu_count() == before
