from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tsnekit import datasets
from tsnekit.cli import main
from tsnekit.io.read import read_table
from tsnekit.prepare.plan import prepare
from tsnekit.workflows.embed import embed

DATA = datasets.unequal_spreads(200)
FRAME = pd.DataFrame(DATA.X).add_prefix("x").assign(kind=np.array(["tight", "$wide$"])[DATA.labels])
FRAME.iloc[3, :-1] = np.nan  # a row that is not mapped


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("cells.csv", index=False)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_findings_stand_in_the_terminal_and_on_the_page():
    for text in (run("embed cells.csv").stderr, Path("cells.tsne.html").read_text("utf-8")):
        assert "sizes-distorted" in text
        assert "--density-weight" in text
        assert "Not checked" in text and "fewer than three separate groups" in text


def test_the_audit_can_be_switched_off():
    assert "Audit" not in run("embed cells.csv --audit off").stderr
    assert "sizes-distorted" not in Path("cells.tsne.html").read_text("utf-8")


def test_a_full_audit_draws_its_refits():
    assert "from the 10 checks that ran; 1 could not" in run("embed cells.csv --audit full -o map.csv").stderr
    assert Path("map.refits.png").read_bytes().startswith(b"\x89PNG")


def test_rows_are_the_files_own():
    FRAME.assign(x0=FRAME.x0.mask(FRAME.index == 150, 1e7)).to_csv("outlier.csv", index=False)
    assert "row 151," in run("embed outlier.csv --scale none -o map.csv").stderr
    shown = embed(prepare(read_table(Path("cells.csv"))), title="cells").audited()
    assert np.isnan(shown["reliability"][3]) and (shown["neighbors"][3] == -1).all()
    assert 3 not in shown["neighbors"]
    assert (shown["neighbors"][100:] >= 100).all() and (shown["neighbors"][:100] < 100).all()


def test_compare_prints_a_table_and_draws_a_grid():
    printed = run("compare cells.csv --methods tsne,pca,Isomap -o scores.csv --max-rows 150").stdout
    scores = pd.read_csv("scores.csv", index_col="method")
    assert list(scores.index) == ["t-SNE", "PCA", "Isomap"]
    assert list(scores.rows) == [150] * 3
    assert f"{scores.recall['PCA']:.3f}" in printed
    assert Path("cells.compare.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--methods som", "no method 'som'"), ("-o cells.csv", "it is an input"), ("-o a.npy", ".csv or .tsv")],
)
def test_compare_refuses_before_it_works(flags, cause):
    assert cause in run(f"compare cells.csv {flags}", status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["cells.csv"]
