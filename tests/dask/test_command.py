"""tsnekit embed --scheduler"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tsnekit
from tsnekit import datasets
from tsnekit.cli import main

DATA = datasets.blobs(3000, centers=3, n_features=3)
FEATURES, AXES = ["length", "width", "mass"], ["tsne0", "tsne1"]
FRAME = pd.DataFrame(DATA.X * [1, 1, 1000], columns=FEATURES)
FRAME.insert(0, "id", [f"{i:04}" for i in range(3000)])
FRAME["kind"] = np.array(list("abc"))[DATA.labels]
FRAME.loc[2500, "mass"] = FRAME.loc[250:499, FEATURES] = np.nan  # one cell, and the whole second file
FRAME.loc[2999, [*FEATURES, "kind"]] = FRAME.loc[0, [*FEATURES, "kind"]]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    for number in range(12):
        FRAME[250 * number :][:250].to_parquet(f"parts/{number}.parquet", index=False, row_group_size=100)


@pytest.fixture
def embed(cluster):
    def run(line, status=0, scheduler=cluster.scheduler_address):
        result = CliRunner().invoke(
            main, f"embed {line} --scheduler {scheduler}".split(), catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    return run


def checked_output(folder):
    out = pd.read_parquet(folder)
    assert list(out) == ["id", "kind", *AXES, "imputed"]
    assert list(out.id) == list(FRAME.id)
    assert list(out.index[out.tsne0.isna()]) == list(range(250, 500))
    assert list(out.index[out.imputed > 0]) == [2500]
    assert np.array_equal(out.loc[0, AXES], out.loc[2999, AXES])
    Y, kinds = out.dropna()[AXES].to_numpy(), out.dropna().kind.to_numpy()
    assert (kinds[200:][np.linalg.norm(Y[:200, None] - Y[200:], axis=2).argmin(axis=1)] == kinds[:200]).all()
    return out


def test_a_local_cluster_needs_no_setting_up(embed):
    said = embed("parts/*.parquet --jobs 1", scheduler="local")
    assert "z-scores" in said and "all 3,000 rows" in said
    checked_output("parts.tsne")
    assert sorted(path.name for path in Path().iterdir()) == ["parts", "parts.tsne", "parts.tsne.html"]


def test_a_sample_is_fitted_and_a_killed_worker_loses_no_row(embed, kill_one_worker):
    kill_one_worker("on_part", once_there_is=".tsnekit-*/new/part-*")
    embed("parts --sample 800 -o out --model map.tsne")
    out, model = checked_output("out"), tsnekit.load("map.tsne")
    assert len(model.embedding_) <= 800
    assert np.array_equal(model.transform(FRAME), out[AXES], equal_nan=True)


def test_vectors_and_labels_from_folder_names(embed):
    for year in (2020, 2021):
        Path(f"hive/year={year}").mkdir(parents=True)
        vectors = DATA.X[:400] + year - 2020
        frame = pd.DataFrame({"text": FRAME.kind[:400], "vector": list(vectors)})
        frame.to_parquet(f"hive/year={year}/0.parquet")
    assert "cosine" in embed("hive -o out.parquet")
    out = pd.read_parquet("out.parquet")
    assert list(out.year) == ["2020"] * 400 + ["2021"] * 400 and out[AXES].notna().all(axis=None)


def test_only_an_earlier_output_is_replaced(embed):
    embed("parts --sample 200 -o out -q")
    embed("parts/1?.parquet --sample 200 -o out -q")
    assert len(pd.read_parquet("out")) == 500
    assert "holds an input" in embed("out -o out", status=1)
    Path("out/notes.txt").write_text("mine")
    assert "other data" in embed("parts -o out", status=1)
    assert Path("out/notes.txt").read_text() == "mine"


def test_a_bad_cell_is_named_and_nothing_is_written(embed):
    FRAME[:250].assign(mass=lambda frame: frame.mass.mask(frame.index == 17, np.inf)).to_parquet(
        "parts/12.parquet"
    )
    for line in ("parts --sample 20 -o out", "parts -o out"):
        assert f"'mass' is infinite in row 18 of {Path('parts/12.parquet').absolute()}" in embed(
            line, status=1
        )
    assert [path.name for path in Path().iterdir()] == ["parts"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parts/*.csv", "names no Parquet file"),
        ("parts -o map.csv", "names a folder"),
        ("parts -o parts", "holds an input"),
        ("parts --model map.tsne", "--sample"),
        ("parts --clusters 3", "--clusters"),
        ("**/*.parquet", "differ in their columns: mass"),
    ],
)
def test_refusals(embed, line, message):
    FRAME.drop(columns="mass").to_parquet("short.parquet")
    assert message in embed(line, status=1)


def test_a_missing_extra_gives_its_command(embed, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("tsnekit.backends.dask")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install "dask[distributed]"' in embed("parts", status=1)
