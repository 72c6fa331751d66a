import gzip
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

from tsnekit.cli import main

rng = np.random.default_rng(0)
GROUPS = np.arange(60) % 3
FRAME = pd.DataFrame(
    {
        "id": [f"{i:03}" for i in range(60)],
        "site/plot": np.array(["=north", "south", "</script><b>"])[GROUPS],
        "length": rng.normal(size=60) + 10 * GROUPS,
        "mass": 1000 * (rng.normal(size=60) - 10 * GROUPS),
    }
)
FRAME.loc[3, "mass"] = FRAME.loc[7, ["length", "mass"]] = np.nan
AXES = ["tsne0", "tsne1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("cells.csv", index=False)


def run(line, **keywords):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False, **keywords)
    assert result.exit_code == 0, result.output
    return result


def files():
    return {path.name for path in Path().iterdir()}


def test_a_file_becomes_coordinates_and_a_page():
    result = run("embed cells.csv")
    assert files() == {"cells.csv", "cells.tsne.csv", "cells.tsne.html"}
    assert not result.stdout
    for line in (
        "Features: 2 columns: length, mass",
        "Scaling: z-scores",
        "The page holds",
        "the audit, with each row's true neighbours",
        "Trustworthiness",
        "Colour: site/plot.",
    ):
        assert line in result.stderr
    output = pd.read_csv("cells.tsne.csv", dtype={"id": str})
    assert list(output) == ["id", "site/plot", *AXES, "imputed"]
    assert list(output.id) == list(FRAME.id)
    assert list(output["site/plot"][:3]) == ["'=north", "south", "</script><b>"]
    assert list(np.flatnonzero(output.tsne0.isna())) == [7]
    assert list(np.flatnonzero(output.imputed == 1)) == [3]
    assert "</script><b>" not in Path("cells.tsne.html").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:The .future.infer_string. option")  # From anndata, under pandas 3.
def test_every_format_holds_the_same_map():
    for suffix in ("npy", "tsv", "parquet", "h5ad"):
        assert not run(f"embed cells.csv -q -o map.{suffix}").output
    expected = np.load("map.npy")
    np.testing.assert_array_equal(pd.read_csv("map.tsv", sep="\t")[AXES].astype(np.float32), expected)
    np.testing.assert_array_equal(pd.read_parquet("map.parquet")[AXES], expected)
    np.testing.assert_array_equal(anndata.read_h5ad("map.h5ad").obsm["X_tsne"], expected)
    assert pd.read_parquet("map.parquet")["site/plot"][0] == "=north"
    run("embed cells.csv -o other.npy --seed 1 --init random")
    assert not np.allclose(np.load("other.npy"), expected, equal_nan=True)


@pytest.mark.filterwarnings("ignore:The .future.infer_string. option")
def test_an_h5ad_keeps_all_it_held():
    counts = rng.poisson(2, (70, 60)).astype(np.float32)
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(counts, uns={"note": "kept"}).write_h5ad("raw.h5ad")
    result = run("embed raw.h5ad -o map.h5ad --html map.html --clusters 2 --color 5")
    assert "log1p, z-scores of 60 variable genes, 50 principal components" in result.stderr
    data = anndata.read_h5ad("map.h5ad")
    np.testing.assert_array_equal(data.X, counts)
    assert data.obsm["X_pca"].shape == (70, 50)
    assert (data.uns["note"], list(data.obs), data.obsm["X_tsne"].shape) == ("kept", ["cluster"], (70, 2))


@pytest.mark.filterwarnings("ignore:The .future.infer_string. option")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("has_raw", [False, True])
def test_genes_colour_a_map_of_components(form, has_raw):
    values = rng.poisson(2, (40, 30)).astype(np.float32)
    genes = pd.DataFrame(index=[f"CD{i}" for i in range(30)])
    data = anndata.AnnData(form(values), var=genes, obsm={"X_pca": rng.normal(size=(40, 5))})
    if has_raw:
        data.raw = data
        data = data[:, :3].copy()
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad("cells.h5ad")
    run("embed cells.h5ad --color cd19,CD4 -o map.csv --html map.html --model map.tsne")
    run("place map.tsne cells.h5ad --use X_pca --color CD19,novelty -o placed.csv")
    np.testing.assert_array_equal(pd.read_csv("map.csv")[["CD19", "CD4"]], values[:, [19, 4]])
    np.testing.assert_array_equal(pd.read_csv("placed.csv").CD19, values[:, 19])
    run("embed cells.h5ad --color CD19 -o map.h5ad")
    assert not list(anndata.read_h5ad("map.h5ad").obs)
    assert "The closest are: CD19" in CliRunner().invoke(main, "embed cells.h5ad --color CD19x").stderr


def test_standard_input_to_standard_output():
    run("embed cells.csv -o map.csv")
    piped = run("embed - -o -", input=gzip.compress(Path("cells.csv").read_bytes()))
    assert piped.stdout_bytes == Path("map.csv").read_bytes()


def test_clusters_and_three_dimensions():
    run("embed cells.csv -o map.csv --png map.svg --clusters 3 --dims 3")
    output = pd.read_csv("map.csv").assign(group=GROUPS).drop([3, 7])
    assert "tsne2" in output
    assert output.cluster.nunique() == len(output.groupby(["cluster", "group"])) == 3
    assert "<svg" in Path("map.svg").read_text("utf-8")


def test_a_title_replaces_the_name_of_the_file():
    run("embed cells.csv --html map.html --model map.tsne --title Plots")
    run("place map.tsne cells.csv --html new.html --title June")
    assert "<h1>Plots</h1>" in Path("map.html").read_text("utf-8")
    assert "<h1>June</h1>" in Path("new.html").read_text("utf-8")


def test_a_page_of_word_vectors_opens_on_the_words():
    names = {"id": [f"w{i}" for i in range(120)], "word": [f"word {i}" for i in range(120)]}
    pd.DataFrame(names | {"vector": list(rng.normal(size=(120, 8)))}).to_parquet("words.parquet")
    run("embed words.parquet --html map.html")
    assert '"color":1,' in Path("map.html").read_text("utf-8")


def test_page_columns_keeps_the_rest_out_of_the_page():
    run("embed cells.csv --html map.html --page-columns id,length")
    html = Path("map.html").read_text("utf-8")
    assert [name for name in FRAME if f'"name":"{name}","role"' in html] == ["id", "length"]


def test_a_warning_gets_through_quiet():
    FRAME.assign(length=["broken", *FRAME.length[1:]]).to_csv("cells.csv", index=False)
    assert run("embed cells.csv -q -o map.csv").stderr.startswith("Warning: Column 'length'")


@pytest.mark.parametrize("rows", ["1,5\n4,2\n", "1,5\n4,2\n" * 30])
def test_two_distinct_rows_are_enough(rows):
    Path("few.csv").write_text("a,b\n" + rows)
    run("embed few.csv")
    assert len(pd.read_csv("few.tsne.csv").drop_duplicates()) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "does not exist"),
        ("cells.csv -o ./cells.csv", "is an input"),
        ("cells.csv -o map.csv --html absent/map.html", "no folder"),
        ("cells.csv --checkpoint cells.csv", "is an input"),
        ("cells.csv --checkpoint cells.tsne.csv", "another output"),
        ("cells.csv --checkpoint map.tsne --model ./map.tsne", "another output"),
        ("cells.csv --checkpoint absent/progress", "no folder"),
        ("cells.csv -o map.xlsx", "must end in"),
        ("cells.csv --color sight", "no column is named 'sight'"),
        ("cells.csv --page-columns sight", "no column is named 'sight'"),
        ("cells.csv --cofactor 5", "--cofactor is for the channels"),
        ("cells.csv --no-compensate", "--no-compensate is for the channels"),
        ("cells.csv --sep ;;", "one character"),
        ("cells.csv --encoding klingon", "not a known encoding"),
        ("cells.csv --perplexity 500", "perplexity"),
        ("cells.csv --clusters 500", "more clusters"),
        ("cells.csv --metric nearness", "metric"),
        ("cells.csv --unknown", "No such option"),
    ],
)
def test_an_error_is_one_line_and_nothing_is_written(arguments, cause):
    before = Path("cells.csv").read_bytes()
    result = CliRunner().invoke(main, ["embed", "-q", *arguments.split()], catch_exceptions=False)
    assert result.exit_code != 0
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr
    assert files() == {"cells.csv"}
    assert Path("cells.csv").read_bytes() == before


def test_demo_ends_with_the_page():
    result = run("demo")
    assert "Trustworthiness   0.99" in result.stdout
    assert "digits.tsne.html" in result.stdout.splitlines()[-1]
    assert Path("digits.tsne.png").read_bytes().startswith(b"\x89PNG")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "tsnekit", "embed", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.index("Shaping the map:") < result.stdout.index("--perplexity")
    assert "numpy" not in result.stderr


@pytest.mark.filterwarnings("ignore:The .future.infer_string. option")
def test_the_usual_path_loads_neither_scikit_learn_nor_matplotlib():
    counts = rng.poisson(2, (70, 60)).astype(np.float32)
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(counts).write_h5ad("raw.h5ad")
    script = (
        "import sys; from tsnekit.cli import main\n"
        "for name in ('cells.csv', 'raw.h5ad'): main(['embed', name], standalone_mode=False)\n"
        "print([name for name in sys.modules if name.startswith(('sklearn', 'matplotlib'))])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_a_checkpoint_spares_the_second_run_its_fit():
    assert "Layout" in run("embed cells.csv --checkpoint progress").stderr
    assert files() == {"cells.csv", "cells.tsne.csv", "cells.tsne.html", "progress"}
    assert "Layout" not in run("embed cells.csv --checkpoint progress -o again.csv").stderr
    assert Path("again.csv").read_bytes() == Path("cells.tsne.csv").read_bytes()
    other = CliRunner().invoke(main, "embed cells.csv --checkpoint progress --perplexity 5")
    assert "other settings (perplexity)" in other.stderr


def test_metadata_reaches_the_copy_of_an_h5ad():
    run("embed cells.csv -o first.h5ad")
    Path("donors.tsv").write_text("donor\n" + "A\nB\n" * 30)
    run("embed first.h5ad --use X_tsne --metadata donors.tsv -o second.h5ad")
    first, second = (anndata.read_h5ad(name).obs for name in ("first.h5ad", "second.h5ad"))
    assert list(second) == [*first, "donor"]
    assert list(second.donor) == ["A", "B"] * 30
