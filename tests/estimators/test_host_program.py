"""A fit is a good guest in the program that calls it."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_info

from tsnekit import TSNE

X = make_blobs(500, 8, centers=5, random_state=0)[0]


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, check=True
    )


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((1500, 10), {"method": "exact"}),
        ((40_000, 12), {"method": "fft"}),
        ((8000, 250), {"n_components": 3}),
        ((1500, 10), {"kernel": "sne"}),
        ((3000, 30), {"init": "spectral", "optimizer": "classic", "metric": "canberra", "pca": 8}),
        ((3000, 500), {"metric": "cosine"}),
    ],
)
def test_one_seed_gives_the_same_bits_on_any_number_of_threads(shape, settings):
    data = make_blobs(*shape, centers=30, random_state=0)[0]
    if settings.get("metric") == "cosine":
        data = sparse.csr_array(data * (data > 9))
    one, two, five = (TSNE(random_state=3, max_iter=40, n_jobs=n, **settings).fit(data) for n in (1, 2, 5))
    for other in two, five:
        np.testing.assert_array_equal(other.embedding_, one.embedding_)
        assert other.kl_divergence_ == one.kl_divergence_


def test_one_job_uses_one_core_blas_included():
    before, seen = threading.active_count(), set()

    def look(step, Y):
        seen.add(threading.active_count() - before + 1)
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    TSNE(n_jobs=1, max_iter=2, callback=look).fit(X)
    assert seen == {1}


def test_a_fit_leaves_no_thread_or_limit_behind():
    TSNE(max_iter=1).fit(X)
    before = threading.active_count(), threadpool_info()
    TSNE(n_jobs=4).fit(X)
    assert (threading.active_count(), threadpool_info()) == before


def test_ctrl_c_in_the_search_stops_all_its_threads():
    calls = []

    def metric(a, b):
        calls.append(None)
        if len(calls) > 20_000 and threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        return abs(a[0] - b[0])

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        TSNE(metric=metric, n_jobs=2).fit(np.arange(2000.0)[:, None])
    assert len(calls) < 2000**2 / 20
    assert threading.active_count() == before


def test_two_fits_in_two_threads_and_in_joblib():
    expected = TSNE(random_state=0).fit_transform(X)
    with ThreadPoolExecutor(2) as pool:
        maps = list(pool.map(lambda _: TSNE(random_state=0).fit_transform(X), range(4)))
    maps += joblib.Parallel(2)(joblib.delayed(TSNE(random_state=0).fit_transform)(X) for _ in range(2))
    joblib.externals.loky.get_reusable_executor().shutdown()
    for Y in maps:
        np.testing.assert_array_equal(Y, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process.*is multi-threaded")
def test_a_fit_in_a_forked_child_after_one_in_the_parent():
    expected = TSNE(random_state=0).fit_transform(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(
            pool.apply_async(TSNE(random_state=0).fit_transform, (X,)).get(120), expected
        )


def test_pickle():
    model = TSNE(random_state=0).fit(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).embedding_, model.embedding_)


def test_import_compiles_nothing_starts_no_thread_and_changes_no_setting():
    run_python("""
import sys, tsnekit
assert "numba" not in sys.modules and "numpy" not in sys.modules

import logging, os, threading, warnings
import numpy, scipy.sparse.linalg, sklearn.neighbors, numba.core.event, threadpoolctl
def settings():
    return [threading.active_count(), dict(os.environ), list(warnings.filters), numpy.geterr(),
            list(logging.root.handlers), sklearn.get_config(), threadpoolctl.threadpool_info()]
before = settings()
with numba.core.event.install_recorder("numba:compile") as compiled:
    tsnekit.TSNE
assert not compiled.buffer
assert settings() == before
assert not {"matplotlib", "plotly", "dask", "cupy"} & set(sys.modules)
""")


def test_without_a_writable_folder_it_compiles_says_so_once_and_works():
    # Permissions do not bind root, so the refusal comes from where numba checks a folder.
    result = run_python("""
import numba.core.caching as caching, numpy
def refuse(self):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
from tsnekit import TSNE
print(numpy.isfinite(TSNE().fit_transform(numpy.random.default_rng(0).normal(size=(30, 3)))).all())
""")
    assert result.stdout.strip() == "True"
    assert result.stderr.count("compiling") == 1


def test_a_later_run_loads_from_the_cache():
    TSNE().fit(X[:30])
    code = "import numpy, tsnekit; tsnekit.TSNE().fit(numpy.random.default_rng(0).normal(size=(30, 8)))"
    assert run_python(code).stderr == ""


def test_verbose_shows_progress_on_standard_error_only(capsys):
    TSNE(verbose=1).fit(X)
    out, err = capsys.readouterr()
    assert not out
    assert all(word in err for word in ["Neighbours", "Layout", "100%", "KL"])
    TSNE().fit(X)
    assert capsys.readouterr() == ("", "")
