"""What a user waits for beside the fit: imports, and on the first run the compiler."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from tsnekit import read_table
from tsnekit.layout import rehearsal
from tsnekit.runtime import cgroups, parallel

UNNEEDED = {
    "anndata", "dask", "h5py", "joblib", "matplotlib", "plotly.graph_objs._figure", "scipy.integrate",
    "scipy.interpolate", "scipy.io", "scipy.optimize", "scipy.stats", "sklearn", "streamlit",
}  # fmt: skip
RUN = """
import sys
from tsnekit.cli import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""
RUN_AND_NAME_COMPILED = """
import sys
from numba.core import event
from tsnekit.cli import main
with event.install_recorder("numba:compile") as recorder:
    main(sys.argv[1:], standalone_mode=False)
print(*{happened.data["dispatcher"].py_func.__module__ for _, happened in recorder.buffer})
"""


def words(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return set(subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout.split())


def write_blobs(path, rows, labelled=False):
    X, labels = make_blobs(rows, 20, centers=5, random_state=0)
    frame = pd.DataFrame(X).add_prefix("PC")
    (frame.assign(label=np.array(list("abcde"))[labels]) if labelled else frame).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("labelled", [True, False])
def test_the_usual_commands_import_only_what_they_need(tmp_path, labelled):
    table, model = write_blobs(tmp_path / "cells.csv", 300, labelled), tmp_path / "map.tsne"
    embedding = words(RUN, "embed", table, "--model", model)
    assert "tsnekit.view.page" in embedding and not embedding & UNNEEDED
    placing = words(RUN, "place", model, table)
    assert "tsnekit.pipeline.place" in placing and not placing & UNNEEDED


def test_vectors_that_are_read_in_batches_keep_their_rows(tmp_path):
    X = np.random.default_rng(0).random((5000, 300), np.float32)
    kinds = pd.Categorical(np.repeat(list("abcde"), 1000))
    pd.DataFrame({"kind": kinds, "vector": list(X)}).to_parquet(tmp_path / "vectors.parquet")
    table = read_table(tmp_path / "vectors.parquet")
    np.testing.assert_array_equal(table.matrix.values, X)
    assert table.columns["kind"].entries.to_pylist() == list(kinds)


def test_help_imports_no_numerical_library():
    modules = words(RUN, "embed", "--help")
    assert "click" in modules and not modules & {"numpy", "numba", "pyarrow", "rich"}


@pytest.mark.skipif(parallel.cores() < 2, reason="it takes a spare core")
def test_a_first_run_leaves_the_layout_to_the_rehearsal_and_gives_the_same_map(tmp_path):
    table, first, later = write_blobs(tmp_path / "cells.csv", 3000), tmp_path / "a.npy", tmp_path / "b.npy"
    empty = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    compiled = words(RUN_AND_NAME_COMPILED, "embed", table, "-o", first, env=empty)
    assert "tsnekit.graph.scan" in compiled
    assert not [module for module in compiled if module.startswith("tsnekit.layout")]

    asks = "from tsnekit.layout.rehearsal import *; print(awaits_compiling(adaptive_move))"
    assert words(asks, env=empty) == {"False"}
    words(RUN, "embed", table, "-o", later, "--jobs", 1)
    np.testing.assert_array_equal(np.load(first), np.load(later))


def test_a_rehearsal_ends_with_its_command(monkeypatch):
    endless = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
    monkeypatch.setattr(rehearsal, "awaits_compiling", lambda function: True)
    monkeypatch.setattr(rehearsal, "_start", lambda dimensions: endless)
    with pytest.raises(ValueError, match="bad file"), rehearsal.beside(2):
        raise ValueError("bad file")
    assert endless.returncode not in (None, 0)


def test_a_rehearsal_that_cannot_start_is_left_out(monkeypatch, tmp_path):
    monkeypatch.setattr(rehearsal, "awaits_compiling", lambda function: True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with rehearsal.beside(2):
        assert rehearsal._running.get() is None


@pytest.mark.parametrize(
    ("membership", "system", "files", "expected"),
    [
        (
            "0::/job",
            "cgroup2 cgroup2 rw",
            {"job/cpu.max": "250000 100000", "cpu.max": "400000 100000"},
            [3, 4],
        ),
        ("0::/job", "cgroup2 cgroup2 rw", {"job/cpu.max": "max 100000"}, []),
        ("4:cpu,cpuacct:/", "cgroup cgroup rw,cpu", {"cpu.cfs_quota_us": 50, "cpu.cfs_period_us": 100}, [1]),
        ("4:cpu,cpuacct:/", "cgroup cgroup rw,cpu", {"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100}, []),
    ],
)
def test_a_container_limits_the_cores(tmp_path, monkeypatch, membership, system, files, expected):
    files = {f"groups/{name}": text for name, text in files.items()}
    files |= {"proc/self/cgroup": membership, "proc/self/mountinfo": f"30 24 0:26 / /groups rw - {system}"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(cgroups.core_quotas(tmp_path)) == expected
    monkeypatch.setattr(cgroups, "core_quotas", lambda: [*expected, 1])
    assert parallel.cores() == 1
