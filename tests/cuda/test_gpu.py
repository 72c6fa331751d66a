"""Each way of having a GPU gets a process, since numba chooses its simulator when it is imported."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from tsnekit import TSNE

HERE = Path(__file__).parent
X = np.random.default_rng(0).normal(size=(30, 4))

needs_numba_cuda = pytest.mark.skipif(
    not find_spec("numba_cuda") and not os.environ.get("CI"), reason="numba-cuda is not installed"
)


def run_checks(*options, **environment):
    paths = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *options, HERE / "checks.py"],
        env=os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | environment,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout + result.stderr


@needs_numba_cuda
def test_in_the_simulator():
    # A hash is meant to overflow, and the simulator's threads do not inherit numpy's error state.
    run_checks("-p", "no_gpu", "-W", "ignore:overflow encountered:RuntimeWarning", NUMBA_ENABLE_CUDASIM="1")


@needs_numba_cuda
def test_compiled_for_the_processor_and_for_a_gpu():
    run_checks("-p", "no_gpu")


@pytest.mark.gpu
def test_on_a_real_gpu():
    probe = subprocess.run([sys.executable, "-c", "import cupy; cupy.ones(1)"], capture_output=True)
    if probe.returncode:
        pytest.skip("needs CuPy and an NVIDIA GPU")
    run_checks()


@pytest.mark.parametrize(
    ("settings", "data", "named"),
    [
        ({"metric": "manhattan"}, X, "metric='manhattan'"),
        ({"kernel": "sne", "pca": 2}, X, "kernel='sne', pca"),
        ({"method": "barnes_hut"}, X, "barnes_hut"),
        ({"method": "fft", "n_components": 1}, X, "one dimension"),
        ({"init": "spectral"}, X, "spectral"),
        ({"density_weight": 0.5, "checkpoint": "fit"}, X, "density_weight, checkpoint"),
        ({}, sparse.csr_array(X), "sparse data"),
    ],
)
def test_what_the_gpu_does_not_cover_is_refused(settings, data, named):
    with pytest.raises(ValueError, match=f"does not cover .*{named}"):
        TSNE(device="cuda", **settings).fit(data)


def test_a_missing_library_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(ImportError, match=r"pip install .*numba-cuda"):
        TSNE(device="cuda").fit(X)
