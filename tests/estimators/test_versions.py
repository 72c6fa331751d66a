"""Every release must open these files. Never write them again.

version1.tsne was made from `table(range(45))` by `tsnekit embed table.csv --pca 3 --model version1.tsne`.
The checkpoints are of `TSNE(**SETTINGS).fit(POINTS)`; the unfinished one holds the state after step 100.
Those of version 2 are of `ANCHORED`, and the unfinished one was stopped among its anchored steps.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsnekit import TSNE, load

HERE = Path(__file__).parent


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


POINTS = table(range(5, 95)).to_numpy() / [10, 5000, 1, 9]
SETTINGS = {"perplexity": 8, "random_state": 0}


def test_the_first_format_still_opens_and_places():
    model = load(HERE / "version1.tsne")
    assert (model.pca, model.random_state, model.embedding_.shape) == (3, 0, (45, 2))
    assert model.separation == 0
    assert model.recipe_.columns == ["length", "mass", "width", "depth"]
    assert np.array_equal(model.transform(table(range(45))), model.embedding_)

    new = table(range(45, 75))
    nearest = np.linalg.norm(model.transform(new.iloc[:, ::-1])[:, None] - model.embedding_, axis=2).argmin(1)
    assert np.array_equal(nearest % 3, np.arange(45, 75) % 3)
    assert model.novelty(new).max() < 2 < model.novelty(new.assign(length=200)).min()


def copy_of(name, folder):
    """With its graph, if it has one. A fit writes to its checkpoint."""
    for file in HERE.glob(f"{name}*"):
        shutil.copy(file, folder)
    return folder / name


def stored_in(path, member):
    with np.load(path) as archive:
        return archive[member]


def test_a_finished_checkpoint_of_the_first_format_gives_its_map(tmp_path):
    path, steps = copy_of("version1-finished.checkpoint", tmp_path), []
    model = TSNE(**SETTINGS, checkpoint=path, callback=lambda step, Y: steps.append(step)).fit(POINTS)
    assert not steps and model.outcome_ == "finished"
    assert np.array_equal(model.embedding_, stored_in(HERE / path.name, "result/embedding"))


@pytest.mark.parametrize("with_graph", [True, False])
def test_an_unfinished_checkpoint_of_the_first_format_goes_on_from_its_state(tmp_path, with_graph):
    path, maps = copy_of("version1-unfinished.checkpoint", tmp_path), {}
    if not with_graph:
        Path(f"{path}.graph").unlink()
    model = TSNE(**SETTINGS, checkpoint=path, callback=maps.__setitem__).fit(POINTS)
    assert list(maps) == list(range(101, 331))
    # The same run, had it not been stopped. Another processor may round its way to a slightly other map.
    whole = stored_in(HERE / "version1-finished.checkpoint", "result/embedding")
    assert np.abs(model.embedding_ - whole).max() < 0.05 * np.ptp(whole)
    again = TSNE(**SETTINGS, checkpoint=path).fit(POINTS)
    assert np.array_equal(again.embedding_, model.embedding_)


ANCHORED = SETTINGS | {"separation": 0.5}


def resumed(name, folder):
    maps = {}
    return TSNE(**ANCHORED, checkpoint=copy_of(name, folder), callback=maps.__setitem__).fit(POINTS), maps


def test_a_finished_checkpoint_of_the_second_format_gives_its_map(tmp_path):
    whole = stored_in(HERE / "version2-finished.checkpoint", "result/embedding")
    model, maps = resumed("version2-finished.checkpoint", tmp_path)
    assert not maps and np.array_equal(model.embedding_, whole)


def test_an_unfinished_checkpoint_of_the_second_format_goes_on_with_its_anchors(tmp_path):
    whole = stored_in(HERE / "version2-finished.checkpoint", "result/embedding")
    assert stored_in(HERE / "version2-unfinished.checkpoint", "state/anchors").shape == whole.shape
    model, maps = resumed("version2-unfinished.checkpoint", tmp_path)
    assert 0 < len(maps) < 50
    assert np.abs(model.embedding_ - whole).max() < 0.02 * np.ptp(whole)
