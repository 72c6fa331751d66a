from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import sparse

from tsnekit import TSNE, load
from tsnekit.cli import main
from tsnekit.workflows import pictures

rng = np.random.default_rng(0)
GROUPS = np.arange(120) % 3
FRAME = pd.DataFrame(
    {
        "site": np.array(["north", "south", "west"])[GROUPS],
        "length": rng.normal(size=120) + 10 * GROUPS,
        "mass": 1000 * (rng.normal(size=120) - 10 * GROUPS),
        "width": rng.normal(size=120) / 100 + (GROUPS == 1) / 10,
    }
).round(4)
FEATURES, AXES = ["length", "mass", "width"], ["tsne0", "tsne1"]
FRAME.loc[[3, 93], "mass"] = FRAME.loc[97, FEATURES] = np.nan
OLD, NEW = FRAME[:90], FRAME[90:]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OLD.to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    run("embed old.csv --model map.tsne -o fitted.csv -q")


def run(line, status=0, **keywords):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False, **keywords)
    assert result.exit_code == status, result.output
    return result


def placed(arguments, model="map.tsne"):
    run(f"place {model} {arguments} -o placed.npy -q")
    return np.load("placed.npy")


def test_new_rows_land_in_their_groups():
    run("place map.tsne new.csv")
    table, fitted = pd.read_csv("new.placed.csv"), pd.read_csv("fitted.csv")
    assert list(table) == ["site", *AXES, "novelty", "cluster", "cluster_name", "imputed"]
    assert Path("new.placed.html").exists()
    assert table.loc[7, [*AXES, "novelty"]].isna().all() and table.imputed[3] == 1
    table = table.drop([3, 7])
    nearest = np.linalg.norm(table[AXES].to_numpy()[:, None] - fitted[AXES].to_numpy(), axis=2).argmin(axis=1)
    assert list(table.site) == list(fitted.site[nearest])


def test_the_fitted_file_gets_its_map_back():
    assert np.array_equal(placed("old.csv"), pd.read_csv("fitted.csv")[AXES].to_numpy(np.float32))


def test_columns_go_by_name_and_rows_do_not_depend_on_each_other():
    expected = placed("new.csv")
    other = NEW.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1.5)
    other.to_csv("other.csv", sep=";", decimal=",", index=False)
    np.testing.assert_array_equal(placed("other.csv"), expected)
    for row in (0, 3):  # alone, row 3 has a column without any value
        NEW.iloc[[row]].to_csv("one.csv", index=False)
        np.testing.assert_array_equal(placed("one.csv"), expected[[row]])


def test_full_width_letters_name_the_same_column():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "mass")
    NEW.rename(columns={"mass": wide}).to_csv("wide.csv", index=False)
    np.testing.assert_array_equal(placed("wide.csv"), placed("new.csv"))


def test_an_empty_column_without_a_name_does_not_shift_the_others():
    bare = FRAME[FEATURES].assign(label=GROUPS).dropna()
    bare.to_csv("bare.csv", header=False, index=False)
    bare[:9].assign(mass=np.nan).to_csv("gap.csv", header=False, index=False)
    run("embed bare.csv --model bare.tsne -o bare.npy -q")
    assert "made from: column2" in run("place bare.tsne gap.csv", 1).stderr


def test_the_model_takes_raw_columns_in_python():
    expected, model = placed("new.csv"), load("map.tsne")
    polars = pl.DataFrame(NEW[FEATURES[::-1]].to_dict("list"))
    for rows in (
        NEW,
        NEW.iloc[:, ::-1],
        polars,
        NEW[FEATURES].to_numpy(),
        pd.DataFrame(NEW[FEATURES].to_numpy()),
    ):
        np.testing.assert_array_equal(model.transform(rows), expected)
    lone = pd.DataFrame([NEW.loc[93].to_dict() | {"mass": None}])
    np.testing.assert_array_equal(model.transform(lone), expected[[3]])
    assert model.set_output(transform="pandas").transform(NEW).index.equals(NEW.index)
    with pytest.raises(ValueError, match=r"lacks columns.*: mass"):
        model.transform(NEW.drop(columns="mass"))
    with pytest.raises(ValueError, match="X has 2 columns"):
        model.novelty(np.ones((1, 2)))
    assert model.fit(np.eye(5)).recipe_ is None


def test_pictures_show_the_old_map_under_the_new_points(monkeypatch):
    seen, page = {}, pictures.page
    monkeypatch.setattr(pictures, "page", lambda Y, **keywords: seen.update(keywords) or page(Y, **keywords))
    run("place map.tsne new.csv --html new.html --png new.png --color novelty")
    assert np.array_equal(seen["background"], load("map.tsne").embedding_)
    assert seen["color"] == "novelty" and seen["columns"].novelty.dtype == float
    assert Path("new.png").stat().st_size and '"nRows":90' in Path("new.html").read_text("utf-8").replace(
        " ", ""
    )


def test_strangers_and_missing_codes_are_pointed_out():
    NEW.assign(length=NEW.length + 500).to_csv("far.csv", index=False)
    assert "Novelty is above 2 in 29 rows of 29" in run("place map.tsne far.csv -o far.npy -q").stderr
    NEW.assign(mass=np.nan).to_csv("gaps.csv", index=False)
    assert "Most new rows lack mass." in run("place map.tsne gaps.csv -o gaps.npy -q").stderr
    NEW.fillna(-99999).to_csv("coded.csv", index=False)
    assert "--na -99999" in run("place map.tsne coded.csv", 1).stderr
    np.testing.assert_array_equal(placed("coded.csv --na -99999"), placed("new.csv"))


def test_a_map_saved_from_python():
    old, new = (rows[FEATURES].dropna() for rows in (OLD, NEW))
    NEW.dropna().to_csv("whole.csv", index=False)
    np.save("whole.npy", new)
    for form, source in ((pd.DataFrame, "whole.csv"), (np.array, "whole.csv"), (np.array, "whole.npy")):
        model = TSNE(random_state=0).fit(form(old))
        model.save("plain.tsne")
        assert np.array_equal(placed(source, "plain.tsne"), model.transform(form(new)))
    assert "'mass' has missing entries" in run("place plain.tsne new.csv", 1).stderr


def test_counts_are_matched_by_gene_and_projected_as_the_fitted_ones():
    counts = rng.poisson(np.where(np.arange(90) % 3 == GROUPS[:, None], 6, 1)).astype(np.float32)
    names = {"obs": 120, "var": 90}
    frames = {
        axis: pd.DataFrame(index=pd.Index([f"{axis}{i}" for i in range(n)], object))
        for axis, n in names.items()
    }
    cells = anndata.AnnData(sparse.csr_matrix(counts), **frames, obsm={"X_pca": rng.normal(size=(120, 5))})
    cells.write_h5ad("cells.h5ad")
    cells[:9, ::-1].copy().write_h5ad("some.h5ad")
    run("embed cells.h5ad --use X --model counts.tsne -o counts.npy -q")
    assert np.array_equal(placed("some.h5ad", "counts.tsne"), np.load("counts.npy")[:9])
    assert np.array_equal(load("counts.tsne").transform(counts[:9]), np.load("counts.npy")[:9])
    run("embed cells.h5ad --model pca.tsne -o pca.npy -q")
    assert "other axes" in run("place pca.tsne some.h5ad", 1).stderr
    assert np.array_equal(placed("some.h5ad --use X_pca", "pca.tsne"), np.load("pca.npy")[:9])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("place old.csv new.csv", "old.csv is not a tsnekit map"),
        ("place cut.tsne new.csv", "cut.tsne is cut short"),
        ("place map.tsne narrow.csv", "lacks columns that the map was made from: mass"),
        ("place map.tsne new.csv --no-header", "no header"),
        ("place map.tsne new.csv -o new.csv", "it is an input"),
        ("embed old.csv --model new.csv", "must end in .tsne"),
    ],
)
def test_errors_take_one_line_and_write_nothing(line, message):
    Path("cut.tsne").write_bytes(Path("map.tsne").read_bytes()[:-40])
    NEW.drop(columns="mass").to_csv("narrow.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, 1).stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_survey_is_placed_as_it_was_read():
    ids = [f'{{"ImportId":"QID{i}"}}' for i in range(3)]
    header = pd.MultiIndex.from_arrays([["Q1", "Q2", "Q3"], ["How long?", "How heavy?", "How wide?"], ids])
    FRAME[FEATURES].dropna().set_axis(header, axis=1).to_csv("survey.csv", index=False)
    run("embed survey.csv --model survey.tsne -o survey.npy -q")
    np.testing.assert_array_equal(placed("survey.csv", "survey.tsne"), np.load("survey.npy"))


def test_genes_that_were_mapped_as_rows_are_placed_as_rows():
    counts = rng.poisson(rng.lognormal(3, 2, (60, 1)), (60, 5))
    text = pd.DataFrame(counts, [f"gene{i}" for i in range(60)], list("abcde")).to_csv()
    run("embed - --no-transpose --model genes.tsne -o genes.npy -q", input=text)
    run("place genes.tsne - -o placed.npy -q", input=text)
    np.testing.assert_array_equal(np.load("placed.npy"), np.load("genes.npy"))
