import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tsnekit.view.page import page

Y = np.arange(8.0).reshape(4, 2)


def manifest_of(made):
    return json.loads(re.search(r'id="manifest">(.*?)</script>', made.html)[1])


def test_a_full_page_of_70_000_rows_is_under_16_mb():
    random, n = np.random.default_rng(0), 70_000
    made = page(
        random.normal(size=(n, 3)),
        columns=pd.DataFrame({"id": [random.bytes(10).hex() for _ in range(n)], "weight": random.random(n)}),
        features=pd.DataFrame(random.normal(size=(n, 50))),
        reliability=random.random(n),
        neighbors=random.integers(n, size=(n, 10)),
    )
    assert len(made.html.encode()) < 16_000_000


def test_no_findings_differs_from_no_checks():
    assert "found nothing" in page(Y, findings=[]).html
    assert "Findings" not in page(Y).html
    html = page(Y, findings=[], skipped={"false-islands": "<3 groups"}).html
    assert all(text in html for text in ("that could run found nothing", "Not checked: 1", "&lt;3 groups"))


def test_color_may_be_a_name_or_values():
    made = page(Y, columns=pl.DataFrame({"a": [1, 2, 3, 4], "b": list("wxyz")}), color="b")
    assert manifest_of(made)["columns"][manifest_of(made)["color"]]["names"] == [*"wxyz", "missing"]
    assert manifest_of(page(Y, color=list("pqpq")))["columns"][0]["names"] == ["p", "q", "missing"]


def test_constant_and_empty_features_are_kept():
    features = pd.DataFrame({"zero": 0, "same": 1e20, "empty": np.nan, "flag": [True, False] * 2})
    assert [column["name"] for column in manifest_of(page(Y, features=features))["columns"]] == list(features)


def test_the_same_input_saves_the_same_file(tmp_path):
    page(Y, title="지도").save(tmp_path / "map.html")
    assert (tmp_path / "map.html").read_bytes().decode() == page(Y, title="지도").html


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": pd.DataFrame({"a": [1]})}, "Y has 4 rows, but columns has 1"),
        ({"columns": pd.DataFrame({"a": range(4)}), "color": "b"}, "'b' is not among the page's columns: a"),
        ({"features": pd.DataFrame(np.zeros((4, 51)))}, "at most 50 features"),
        ({"features": pd.DataFrame({"a": list("wxyz")})}, "'a' is not numeric"),
        ({"reliability": [0, 1, 2, 0]}, "from 0 to 1"),
        ({"neighbors": np.zeros((4, 2))}, "must be integers"),
        ({"neighbors": np.full((4, 2), 4)}, "from 0 to 3"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        page(Y, **arguments)
