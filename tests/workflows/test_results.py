import os

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tsnekit.graph.metric import COSINE
from tsnekit.io.columns import table_from_frame
from tsnekit.io.table import StoredMatrix, Table
from tsnekit.prepare.plan import prepare
from tsnekit.prepare.selection import Choices
from tsnekit.workflows.embed import embed, k_means
from tsnekit.workflows.outputs import Outputs, default_outputs
from tsnekit.workflows.pictures import color_name, page_contents, result_page

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(40, 3)), columns=list("abc"))


def mapped(frame, clusters=None, **choices):
    return embed(prepare(table_from_frame(frame), Choices(**choices)), title="", clusters=clusters)


def test_our_columns_never_replace_the_users():
    result = mapped(FRAME.assign(tsne0=0.5, cluster="theirs"), clusters=2)
    table = result.table().to_pandas()
    assert list(table) == ["tsne0_2", "cluster", "tsne0", "tsne1", "cluster_2"]
    assert set(table.cluster) == {"theirs"}
    assert color_name(result, ["cluster"]) == "cluster_2"


def test_the_colour_is_the_likeliest_label():
    result = mapped(
        FRAME.assign(name=[f"n{i}" for i in range(40)], sex=list("fm") * 20, cell_type=list("abcd") * 10)
    )
    assert color_name(result, ["name", "sex", "cell_type"]) == "cell_type"
    assert color_name(result, ["name", "sex"]) == "sex"
    assert color_name(result, ["name"]) is None


def test_carried_columns_of_any_type_reach_the_page():
    days = pd.date_range("2024-01-01", periods=40, tz="UTC")
    odd = {"day": days, "wait": days - days[0], "tags": [["x"], []] * 20, "mixed": [1, "a"] * 20, "ok": True}
    html = result_page(mapped(FRAME.assign(**odd))).html
    assert all(f'"name":"{name}"' in html for name in odd)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_page_gets_the_fifty_named_features_that_vary_most(container):
    values = container(rng.normal(size=(200, 70)) * np.repeat([1, 5], [20, 50]))
    names = [f"gene{i}" for i in range(70)]
    assert page_contents(prepare(Table(200, {}, StoredMatrix("X", values, names)))).features == names[20:]
    assert page_contents(prepare(Table(200, {}, StoredMatrix("X", values)))).features == []


def test_cosine_clusters_follow_direction_and_not_length():
    groups = np.repeat([0, 1], [30, 20])
    X = np.array([[1, 0.2], [0.2, 1]])[groups] * 10 ** rng.uniform(-2, 2, (50, 1))
    np.testing.assert_array_equal(k_means(X, 2, COSINE, 0), groups)


def test_an_input_is_known_under_another_name(tmp_path):
    (source := tmp_path / "cells.csv").write_text("a")
    os.link(source, tmp_path / "link.csv")
    with source.open("rb") as stream:
        for opened in (source, stream):
            with pytest.raises(ValueError, match="is an input"):
                Outputs(tmp_path / "link.csv").check([opened])


def test_default_names(tmp_path):
    (source := tmp_path / "day.1.tsv.gz").touch()
    assert default_outputs(source) == Outputs(tmp_path / "day.1.tsne.csv", tmp_path / "day.1.tsne.html")


@pytest.mark.skipif(os.name == "nt", reason="a folder's mode protects nothing on Windows")
def test_outputs_of_a_read_only_folder_go_here(tmp_path):
    (source := tmp_path / "day.1.tsv.gz").touch()
    tmp_path.chmod(0o555)
    assert str(default_outputs(source).table) == "day.1.tsne.csv"
    tmp_path.chmod(0o755)
