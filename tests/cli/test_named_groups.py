import shlex
from pathlib import Path

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

from tsnekit import load
from tsnekit.cli import main
from tsnekit.workflows import outputs

rng = np.random.default_rng(0)
KIND = np.repeat(np.arange(3), [60, 40, 30])
FRAME = pd.DataFrame(rng.normal(size=(130, 3)) + 15 * np.eye(3)[KIND], columns=["mass", "span", "speed"])
NOTES = [f"{('zebrafinch', 'yellowhammer', 'xenops')[kind]} seen at {row}" for row, kind in enumerate(KIND)]
SITES = np.array(["=north", "south", "west"])[KIND]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.assign(note=NOTES).to_csv("birds.csv", index=False)
    FRAME.assign(site=SITES).to_csv("sites.csv", index=False)


@pytest.fixture
def drawn(monkeypatch):
    """The texts on each figure that is written, and those of its legend."""
    seen, draw = [], outputs.result_figure

    def watched(result):
        ax = (figure := draw(result)).axes[0]
        lists = ax.texts, ax.get_legend().get_texts() if ax.get_legend() else []
        seen.append([[text.get_text().replace("\n", " ") for text in texts] for texts in lists])
        return figure

    monkeypatch.setattr(outputs, "result_figure", watched)
    return seen


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr


def test_the_table_gets_clusters_only_when_asked():
    assert "0  zebrafinch: 60 rows; distinct" in run("embed birds.csv")
    assert list(pd.read_csv("birds.tsne.csv")) == ["note", "tsne0", "tsne1"]
    run("embed birds.csv --clusters auto -o out.csv")
    table = pd.read_csv("out.csv")
    assert table.cluster.tolist() == KIND.tolist() and table.cluster_name[129] == "xenops"
    assert "or 'auto'" in run("embed birds.csv --clusters many", 2)


def test_distinct_groups_are_coloured_regions_are_named_and_noise_is_plain(drawn):
    length = np.r_[np.linspace(0, 100, 270), rng.normal(300, 1, 30)]
    pd.DataFrame({"mass": length, "span": length + rng.normal(size=300)}).to_csv("line.csv", index=False)
    pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc")).to_csv("noise.csv", index=False)
    run("embed line.csv --png map.png --audit off")
    assert "none is distinct" in run("embed noise.csv --png map.png --audit off")
    (texts, legend), noise = drawn
    assert legend[0].startswith("high") and legend[1:] == ["no distinct group"]
    assert any(text.startswith("low") for text in texts) and "no distinct group" not in texts
    assert noise == [[], []]


def test_names_obey_page_columns():
    said = run("embed birds.csv --html map.html --page-columns mass,span --clusters auto -o out.csv")
    names = " ".join(pd.read_csv("out.csv").cluster_name)
    assert "high mass" in names and "high mass" in Path("map.html").read_text("utf-8")
    for hidden in ("zebrafinch", "high speed"):
        assert hidden not in names + said + Path("map.html").read_text("utf-8")


def test_a_saved_map_holds_carried_words_only_when_asked():
    assert "--labels cluster_name" in run("embed birds.csv --model map.tsne -o out.csv")
    assert b"zebrafinch" not in Path("map.tsne").read_bytes()
    assert load("map.tsne").reference_.groups.names[0].startswith("high mass")
    run("embed birds.csv --model map.tsne --labels cluster_name -o out.csv")
    assert load("map.tsne").reference_.groups.names[0] == "zebrafinch"
    run("embed sites.csv --model map.tsne -o out.csv")
    assert b"south" not in Path("map.tsne").read_bytes()


def test_place_predicts_labels():
    run("embed sites.csv --model map.tsne --labels site -o out.csv")
    pd.concat([FRAME[::50] + 0.1, FRAME[:1] * np.nan, FRAME[:1] - 90]).to_csv(
        "new.csv", index=False, na_rep="NA"
    )
    assert "Colour: site_predicted" in run("place map.tsne new.csv")
    table = pd.read_csv("new.placed.csv")
    assert table.site_predicted.fillna("").tolist() == ["'=north", "'=north", "west", "", "unknown"]
    assert table.cluster[:3].tolist() == [0, 0, 2] and table.site_confidence[:3].min() > 0.9
    assert "one of the features" in run("embed sites.csv --labels mass", 1)


def test_profile_suspects_and_duplicates():
    frame = FRAME.assign(site=SITES)
    frame.loc[7] = [*frame.loc[6, FRAME.columns] + 1e-5, "west"]
    frame.to_csv("sites.csv", index=False)
    run("embed sites.csv -o out.csv --profile profile.csv --suspects odd.csv --duplicates twins.parquet")
    first = pd.read_csv("profile.csv").iloc[0]
    assert (first.feature, first["size"], first.make_up) == ("mass", 60, "98% =north")
    assert first["mean"] == pytest.approx(frame.mass[:60].mean())
    assert pd.read_csv("odd.csv")[["row", "label", "suggested"]].values.tolist() == [[8, "west", "'=north"]]
    assert pd.read_parquet("twins.parquet")[["row", "conflict"]].values.tolist() == [[7, True], [8, True]]
    run("embed sites.csv -o out.csv --clusters 2 --profile profile.svg")
    assert "<!-- speed -->" in Path("profile.svg").read_text("utf-8")
    assert "--suspects needs a column of labels" in run("embed birds.csv --suspects odd.csv", 1)
    assert "it is an input" in run("embed birds.csv --profile birds.csv", 1)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_genes_name_a_map_of_components(form, monkeypatch):
    monkeypatch.setattr("tsnekit.io.h5ad._BLOCK_VALUES", 200)
    counts = (
        np.random.default_rng(0).poisson(np.c_[4 * np.eye(3)[KIND], np.ones((130, 20))]).astype(np.float32)
    )
    cells = anndata.AnnData(form(counts), obsm={"X_pca": FRAME.to_numpy()})
    cells.var_names = ["CD3D", "MS4A1", "LYZ", *(f"G{i}" for i in range(20))]
    cells.write_h5ad("cells.h5ad")
    run("embed cells.h5ad --clusters auto -o out.csv -q")
    assert [name.split()[0] for name in pd.read_csv("out.csv").cluster_name.unique()] == [
        "CD3D",
        "MS4A1",
        "LYZ",
    ]


def test_a_full_audit_says_what_held():
    said = run("embed birds.csv --audit full --html map.html")
    assert "Groups that held in all refits: “zebrafinch”, “yellowhammer”, “xenops”." in said
    assert "Side by side in all refits" in Path("map.html").read_text("utf-8")


def test_the_account_of_the_scaling_names_no_column_that_the_page_may_not_show():
    FRAME.assign(arrears=np.exp(3 * np.random.default_rng(1).normal(size=130))).to_csv("a.csv", index=False)
    assert "skewed arrears" in run("embed a.csv --html narrow.html --page-columns mass")
    assert "arrears" not in Path("narrow.html").read_text("utf-8")
    run("embed a.csv --html wider.html --page-columns mass,arrears")
    assert "skewed arrears" in Path("wider.html").read_text("utf-8")


def test_the_groups_keep_a_plain_heading_beside_a_feature_called_group():
    FRAME.rename(columns={"span": "group"}).to_csv("a.csv", index=False)
    assert "Colour: distinct group." in run("embed a.csv --png a.png")


@pytest.mark.parametrize("flags", ["--cofactor 100,CD4=400", "--scale none"])
def test_a_cytometers_profile_is_in_compensated_intensities(flags):
    true = np.random.default_rng(0).normal(9000 * np.eye(3)[KIND] - 60, 40)
    events = true @ [[1, 0.3, 0], [0, 1, 0], [0, 0, 1]]
    markers, spill = ["CD3", "CD4", "CD19"], {"spill": "2,FITC-A,PE-A,1,0.3,0,1"}
    with open("tube.fcs", "wb") as file:
        flowio.create_fcs(file, events.ravel(), ["FITC-A", "PE-A", "APC-A"], markers, spill)
    run(f"embed tube.fcs {flags} --profile profile.csv --audit off")
    profile = pd.read_csv("profile.csv").query("cluster == 0").set_index("feature").loc[markers]
    # With a cofactor far above all values, the arcsinh is a straight line.
    cofactors = np.array([100, 400, 100]) if "cofactor" in flags else 1e9
    own, others = (np.arcsinh(true[rows] / cofactors) for rows in (KIND == 0, KIND != 0))
    for name, values in (("mean", own), ("others_mean", others)):
        np.testing.assert_allclose(profile[name], cofactors * np.sinh(values.mean(axis=0)), rtol=1e-3)
    effects = (own.mean(axis=0) - others.mean(axis=0)) / np.sqrt((own.var(axis=0) + others.var(axis=0)) / 2)
    np.testing.assert_allclose(profile.effect[1:], effects[1:], atol=0.01)
    assert profile.scale.isna().all()
