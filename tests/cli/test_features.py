"""What the command makes of markers, genes and tables, from the file to the pictures."""

import re
import threading
from pathlib import Path
from xml.etree import ElementTree

import anndata
import flowio
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
from click.testing import CliRunner
from scipy import sparse
from threadpoolctl import threadpool_info

from tsnekit import load
from tsnekit.cli import main
from tsnekit.view import figure
from tsnekit.workflows import outputs, pictures

rng = np.random.default_rng(0)
GROUPS = np.arange(120) % 3
GENES = [f"CD{i}" for i in range(90)]
COUNTS = rng.poisson(np.where(np.arange(90) % 3 == GROUPS[:, None], 6, 1)).astype(np.float32)
TOTALS = COUNTS.sum(axis=1, keepdims=True)
LOGS = np.log1p(COUNTS / TOTALS * np.median(TOTALS))
SIGNAL = rng.uniform(0, 200, (120, 3)) + 5000 * np.eye(3)[GROUPS]
SPILL = np.array([[1, 0.25, 0], [0.125, 1, 0], [0, 0, 1]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def drawn(monkeypatch):
    """The colours of the last figure, and the arguments of the last page."""
    seen, plot, page = {}, figure.plot, pictures.page
    monkeypatch.setattr(figure, "plot", lambda Y, color, **_: seen.update(figure=color) or plot(Y, color))
    monkeypatch.setattr(pictures, "page", lambda Y, **given: seen.update(given) or page(Y, **given))
    return seen


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr


def mapped(line):
    run(f"{line} -o map.npy -q")
    return np.load("map.npy")


def write_cells(name, values, genes=GENES, **parts):
    names = (range(len(values)), genes)
    frames = [pd.DataFrame(index=pd.Index([str(name) for name in axis], object)) for axis in names]
    anndata.AnnData(sparse.csr_matrix(values), *frames, **parts).write_h5ad(name)


def write_tube():
    spill = {"spill": ",".join(["3,FITC-A,PE-A,APC-A", *map(str, SPILL.ravel())])}
    with open("tube.fcs", "wb") as file:
        flowio.create_fcs(
            file, (SIGNAL @ SPILL).ravel(), ["FITC-A", "PE-A", "APC-A"], ["CD3", "CD4", "CD8"], spill
        )


def test_colouring_by_a_marker_does_not_change_the_map(drawn):
    write_tube()
    command = "embed tube.fcs --cofactor 150"
    plain = mapped(command)
    assert np.array_equal(mapped(f"{command} --color fitc-a --png map.png --html map.html"), plain)
    assert (drawn["figure"].name, drawn["color"], drawn["scales"]["CD3"]) == (
        "CD3 (arcsinh)",
        "CD3",
        "arcsinh",
    )
    for values in (drawn["figure"], drawn["features"].CD3):
        np.testing.assert_allclose(values, np.arcsinh(SIGNAL[:, 0] / 150), atol=1e-4)

    assert not np.array_equal(mapped(f"{command} --color CD3 --exclude CD3 --png a.png --html a.html"), plain)
    for values in (drawn["figure"], drawn["columns"].CD3):
        np.testing.assert_allclose(values, np.arcsinh(SIGNAL[:, 0] / 150), atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--scale none", SIGNAL),
        ("--scale none --no-compensate", SIGNAL @ SPILL),
        ("--cofactor 50 --cofactor CD8=500", np.arcsinh(SIGNAL / [50, 50, 500])),
    ],
)
def test_flags_choose_the_markers_transform(flags, expected):
    write_tube()
    fitted = mapped(f"embed tube.fcs {flags} --model map.tsne")
    with np.load("map.tsne") as archive:
        np.testing.assert_allclose(archive["data"], expected, rtol=1e-3, atol=1e-3)
    assert np.array_equal(mapped("place map.tsne tube.fcs"), fitted)


def test_genes_are_coloured_log_normalised_whatever_was_mapped(drawn):
    write_cells("cells.h5ad", COUNTS, obsm={"X_pca": rng.normal(size=(120, 5))})
    for use in ("X", "X_pca"):
        plain = mapped(f"embed cells.h5ad --use {use}")
        colored = f"embed cells.h5ad --use {use} --color cd19 --png map.png --html map.html --model map.tsne"
        for line in (colored, f"place map.tsne cells.h5ad --use {use} --color CD19 --png new.png"):
            assert np.array_equal(mapped(line), plain)
            assert (drawn["figure"].name, drawn["scales"]["CD19"]) == (
                "CD19 (log-normalised)",
                "log-normalised",
            )
            np.testing.assert_allclose(drawn.pop("figure"), LOGS[:, 19], rtol=1e-5)


def test_the_components_are_kept_and_replace_none_of_the_files_own():
    own = rng.normal(size=(120, 5))
    write_cells("cells.h5ad", COUNTS, obsm={"X_pca": own})
    run("embed cells.h5ad --use X -o map.h5ad --model map.tsne")
    arrays = anndata.read_h5ad("map.h5ad").obsm
    with np.load("map.tsne") as archive:
        assert np.array_equal(arrays["X_pca_2"], archive["data"]) and np.array_equal(arrays["X_pca"], own)


def test_place_says_how_many_genes_are_absent_and_refuses_logarithms():
    write_cells("cells.h5ad", COUNTS)
    fitted = mapped("embed cells.h5ad --model map.tsne")
    write_cells("fewer.h5ad", COUNTS[:, 9:], GENES[9:])
    said = run("place map.tsne fewer.h5ad -o placed.npy -q")
    assert said.count("lacks 9 genes of the map's 90") == 1
    nearest = np.linalg.norm(np.load("placed.npy")[:, None] - fitted, axis=2).argmin(axis=1)
    assert np.array_equal(GROUPS[nearest], GROUPS)
    write_cells("half.h5ad", COUNTS[:, 45:], GENES[45:])
    assert "At most 25%" in run("place map.tsne half.h5ad", 1)
    write_cells("logs.h5ad", LOGS, layers={"counts": COUNTS})
    assert "look like log-normalised" in run("place map.tsne logs.h5ad", 1)
    assert np.array_equal(mapped("place map.tsne logs.h5ad --use counts"), fitted)


def test_the_same_counts_give_the_same_map_in_every_format():
    barcodes = ["".join("ACGT"[i >> 2 * k & 3] for k in range(16)) + "-1" for i in range(120)]
    write_cells("cells.h5ad", COUNTS)
    pd.DataFrame(COUNTS.T.astype(int), GENES, barcodes).to_csv("genes.csv")
    (folder := Path("run.1")).mkdir()
    scipy.io.mmwrite(folder / "matrix.mtx", sparse.coo_array(COUNTS.T.astype(int)))
    (folder / "barcodes.tsv").write_text("\n".join(barcodes))
    (folder / "features.tsv").write_text(
        "".join(f"ID{i}\t{name}\tGene Expression\n" for i, name in enumerate(GENES))
    )
    expected = mapped("embed cells.h5ad")
    for source in ("genes.csv", "run.1"):
        assert np.array_equal(mapped(f"embed {source} --model map.tsne"), expected)
        for other in ("cells.h5ad", "genes.csv", "run.1"):
            assert np.array_equal(mapped(f"place map.tsne {other}"), expected)
    run("embed run.1")
    assert len(pd.read_csv("run.1.tsne.csv")) == 120
    assert "is an input" in run("embed run.1 -o run.1/barcodes.tsv", 1)
    assert len(mapped("embed genes.csv --no-transpose")) == 90


def test_text_columns_are_mapped_carried_and_stored():
    frame = pd.DataFrame({"age": rng.normal(40, 9, 120), "home": np.array(["rent", "own", "boat"])[GROUPS]})
    frame.to_csv("old.csv", index=False)
    said = run("embed old.csv --columns age,home --scale rank --color home --model map.tsne")
    assert "one numeric column: home (3)" in said
    table = pd.read_csv("old.tsne.csv")
    assert list(table) == ["home", "tsne0", "tsne1"]
    frame.rename(columns=str.upper).to_csv("new.csv", index=False)
    expected = table.iloc[:, 1:].to_numpy(np.float32)
    assert np.array_equal(
        mapped("place map.tsne new.csv --color home --png new.png --html new.html"), expected
    )
    assert np.array_equal(load("map.tsne").transform(frame), expected)


def test_the_command_says_how_few_rows_differ():
    pd.DataFrame(np.arange(800)[:, None] >> np.arange(4) & 1, columns=list("abcd")).to_csv(
        "flags.csv", index=False
    )
    assert "Only 16 of the 800 rows differ." in run("embed flags.csv -o map.csv")


def test_odd_labels_give_a_well_formed_figure():
    labels = np.array(["\x1b[31mred", "a\0b", "100%{x}"])[GROUPS]
    pd.DataFrame({"kind\x1b[2J": labels, "a": SIGNAL[:, 0], "b": SIGNAL[:, 1]}).to_parquet("odd.parquet")
    assert "\x1b" not in run("embed odd.parquet --png odd.svg")
    assert ElementTree.parse("odd.svg").getroot().tag.endswith("svg")


def test_colours_follow_the_files_decimal_mark(drawn):
    prices = [f"{1 + i % 9}.{100 + i}" for i in range(120)]
    pd.DataFrame({"price": prices, "a": GROUPS * 7, "b": np.arange(120) % 11}).to_csv(
        "a.csv", sep=";", index=False
    )
    run("embed a.csv --decimal , --color price --png a.png --html a.html")
    assert drawn["figure"][0] == 1100 and drawn["columns"].price[0] == "1.100"
    assert re.search(r'"name":"price".*?"ticks":\[\[[\d.]+,"2000"', Path("a.html").read_text("utf-8"))


@pytest.mark.parametrize("command", ["embed cells.csv --clusters 3", "place map.tsne cells.csv"])
def test_one_job_means_one_thread_from_reading_to_writing(command, monkeypatch):
    pd.DataFrame(rng.normal(size=(3000, 6)), columns=list("abcdef")).to_csv("cells.csv", index=False)
    run("embed cells.csv --model map.tsne --max-iter 5 -o map.npy -q")
    started, pools, start, write = [], [], threading.Thread.start, outputs.write_table

    def watched_write(*arguments):
        blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        pools.append({pa.cpu_count(), *blas})
        write(*arguments)

    monkeypatch.setattr(threading.Thread, "start", lambda thread: started.append(thread) or start(thread))
    monkeypatch.setattr(outputs, "write_table", watched_write)
    usual = pa.cpu_count()
    run(f"{command} --jobs 1 -q -o map.csv --html map.html")
    assert (started, pools, pa.cpu_count()) == ([], [{1}], usual)
    run(f"{command} --jobs 3 -q -o map.csv --html map.html")
    assert started
