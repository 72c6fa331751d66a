import threading

import pytest
from threadpoolctl import threadpool_info

from tsnekit.runtime import blas, parallel


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_nested_calls_return_results_in_order(n_jobs):
    with parallel.threads(n_jobs):
        table = parallel.each(lambda i: parallel.each(lambda j: i * j, range(20)), range(20))
    assert table == [[i * j for j in range(20)] for i in range(20)]


def test_work_really_runs_on_two_threads():
    both = threading.Barrier(2, timeout=30)
    with parallel.threads(2):
        assert sorted(parallel.each(lambda _: both.wait(), range(2))) == [0, 1]


def test_an_error_reaches_the_caller_and_cancels_the_rest():
    done = []

    def work(i):
        done.append(i)
        raise KeyError(i)

    with parallel.threads(2), pytest.raises(KeyError):
        parallel.each(work, range(1000))
    assert len(done) <= 2


def test_the_last_job_to_end_restores_blas():
    blas.native_pools()
    started, may_end = threading.Event(), threading.Event()

    def other_job():
        with parallel.threads(1):
            started.set()
            may_end.wait(30)

    before, other = blas_threads(), threading.Thread(target=other_job)
    with parallel.threads(1):
        other.start()
        started.wait(30)
    assert blas_threads() == {1}
    may_end.set()
    other.join()
    assert blas_threads() == before


@pytest.mark.parametrize(("total", "size"), [(0, 5), (1, 5), (10, 3), (10, 0.2), (2**33, 2**31)])
def test_pieces_cover_the_range_once(total, size):
    pieces = parallel.pieces(total, size)
    assert [0] + [piece.stop for piece in pieces] == [piece.start for piece in pieces] + [total]
    assert all(0 < piece.stop - piece.start <= max(size, 1) for piece in pieces)
