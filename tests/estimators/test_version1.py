"""Every release must open version1.tsne. Never write it again.

It was made from `table(range(45))` by `tsnekit embed table.csv --pca 3 --model version1.tsne`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tsnekit import load


def table(numbers):
    """Three groups, by arithmetic alone, since a random generator's stream may change."""
    i = np.array(numbers)
    group = i % 3
    columns = {
        "length": 10 * group + i * 7 % 11 / 4,
        "mass": 5000 * (group == 1) + i * 13 % 17 * 60,
        "width": (group == 2) + i * 5 % 23 / 128,
        "depth": np.where(i == 4, np.nan, 40 - 9 * group + i * 3 % 19 / 8),
    }
    return pd.DataFrame(columns)


def test_the_first_format_still_opens_and_places():
    model = load(Path(__file__).with_name("version1.tsne"))
    assert (model.pca, model.random_state, model.embedding_.shape) == (3, 0, (45, 2))
    assert model.recipe_.columns == ["length", "mass", "width", "depth"]
    assert np.array_equal(model.transform(table(range(45))), model.embedding_)

    new = table(range(45, 75))
    nearest = np.linalg.norm(model.transform(new.iloc[:, ::-1])[:, None] - model.embedding_, axis=2).argmin(1)
    assert np.array_equal(nearest % 3, np.arange(45, 75) % 3)
    assert model.novelty(new).max() < 2 < model.novelty(new.assign(length=200)).min()
