import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from tsnekit import TSNE
from tsnekit.backends.cpu import Cpu
from tsnekit.pipeline import checkpoint

X = make_blobs(400, 8, centers=5, random_state=0)[0]


class Killed(Exception):
    pass


def kill_at(last):
    def callback(step, Y):
        if step == last:
            raise Killed

    return callback


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_LEAST_PAUSE", 0)
    monkeypatch.setattr(checkpoint, "_PAUSE_PER_WRITE", 0)
    return tmp_path / "run.checkpoint"


@pytest.mark.parametrize(
    ("settings", "last"),
    [
        ({}, 1),
        ({"init": "random", "global_weight": 0.3, "max_iter": 80}, 50),
        ({"optimizer": "classic", "max_iter": 60, "pca": 3}, 30),
    ],
)
def test_a_killed_run_resumes_to_the_same_bits_without_a_new_search(path, monkeypatch, settings, last):
    expected, steps = TSNE(random_state=0, **settings).fit(X), []
    with pytest.raises(Killed):
        TSNE(random_state=0, checkpoint=path, callback=kill_at(last), **settings).fit(X)
    monkeypatch.setattr(Cpu, "graph", None)
    model = TSNE(
        random_state=0, checkpoint=path, callback=lambda step, Y: steps.append(step), **settings
    ).fit(X)
    assert steps[0] == last
    np.testing.assert_array_equal(model.embedding_, expected.embedding_)
    assert (model.kl_divergence_, model.n_iter_) == (expected.kl_divergence_, expected.n_iter_)
    assert list(path.parent.iterdir()) == [path]
    again = TSNE(random_state=0, checkpoint=path, callback=kill_at(1), **settings).fit(X)
    np.testing.assert_array_equal(again.transform(X[:5] + 0.1), expected.transform(X[:5] + 0.1))


def test_without_a_seed_and_without_the_graph_it_still_resumes_to_one_result(path):
    data, copy = np.random.default_rng(0).normal(size=(12_000, 30)), path.with_name("copy")
    with pytest.raises(Killed):
        TSNE(checkpoint=path, callback=kill_at(5), max_iter=10).fit(data)
    shutil.copy(path, copy)
    first, second = (TSNE(checkpoint=file, max_iter=10).fit(data) for file in (path, copy))
    np.testing.assert_array_equal(first.embedding_, second.embedding_)
    assert (first.kl_divergence_, first.neighbor_recall_) == (second.kl_divergence_, second.neighbor_recall_)


def test_a_second_search_that_numbers_the_rows_otherwise_does_not_scramble_the_state(path, monkeypatch):
    maps, graph = {}, Cpu.graph
    TSNE(random_state=0, checkpoint=path, callback=lambda step, Y: maps.update({step: Y}) or step == 150).fit(
        X
    )
    path.with_name(f"{path.name}.graph").unlink()

    def renumbered(*arguments):
        neighbors, affinities = graph(*arguments)
        return neighbors, replace(affinities, order=np.arange(len(X), dtype=np.int32)[::-1])

    monkeypatch.setattr(Cpu, "graph", renumbered)
    resumed = TSNE(random_state=0, checkpoint=path, callback=lambda *_: True).fit_transform(X)
    np.testing.assert_array_equal(resumed, maps[150])


def test_a_process_that_dies_leaves_a_checkpoint_that_resumes(tmp_path):
    np.save(tmp_path / "X.npy", X)
    code = """
import os, numpy, tsnekit
die = lambda step, Y: step == 90 and os._exit(9)
tsnekit.TSNE(random_state=0, checkpoint="run", callback=die).fit(numpy.load("X.npy"))
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 9
    resumed = TSNE(random_state=0, checkpoint=tmp_path / "run").fit_transform(X)
    np.testing.assert_array_equal(resumed, TSNE(random_state=0).fit_transform(X))


def test_other_data_settings_and_files_are_refused_and_left_alone(path):
    TSNE(max_iter=5, checkpoint=path).fit(X)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="comes from other data"):
        TSNE(max_iter=5, checkpoint=path).fit(X[::-1])
    with pytest.raises(ValueError, match=r"other settings \(max_iter, perplexity\)"):
        TSNE(max_iter=6, perplexity=10, checkpoint=path).fit(X)
    assert path.read_bytes() == before
    path.write_text("notes")
    with pytest.raises(ValueError, match="is not a tsnekit checkpoint"):
        TSNE(checkpoint=path).fit(X)
    assert path.read_text() == "notes"
