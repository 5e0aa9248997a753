"""The BLAS thread limit, on which bit-identical results depend."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np  # noqa: F401
import threadpoolctl

from graphscore.kernels.threads import limit_blas_threads


def get_blas_thread_counts():
    libraries = threadpoolctl.threadpool_info()
    return {library["num_threads"] for library in libraries if library["user_api"] == "blas"}


def get_counts_under_limit(threads):
    with limit_blas_threads(threads):
        return get_blas_thread_counts()


def test_every_thread_can_set_and_restore_the_limit():
    original = get_blas_thread_counts()
    with ThreadPoolExecutor(1) as pool:
        for threads in 1, 3:
            assert get_counts_under_limit(threads) == {threads}
            assert pool.submit(get_counts_under_limit, threads).result() == {threads}
            assert get_blas_thread_counts() == original
