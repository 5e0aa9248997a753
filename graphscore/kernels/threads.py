"""Thread counts and pools. Kernels release the GIL and use a thread pool, which is safe in Dask."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import threadpoolctl

from graphscore.cgroups import read_cpu_quota
from graphscore.parameters import Count, validate_parameter

_blas_lock = threading.Lock()
_blas_active_contexts: list[None] = []
_blas_limiters: list[Any] = []


def resolve_thread_count(threads: int | None) -> int:
    """Validate `threads`; if it is None, return the CPU count within affinity and quota."""
    if threads is not None:
        return validate_parameter("threads", threads, Count)
    cpu_count = os.process_cpu_count() or 1
    return min(cpu_count, read_cpu_quota() or cpu_count)


def map_blocks[Block, Result](
    function: Callable[[Block], Result], blocks: Iterable[Block], threads: int
) -> list[Result]:
    """Apply `function` to `blocks` on `threads` threads, and return the results in order.

    The results do not depend on `threads` unless the division into blocks does.
    """
    if threads == 1:
        return [function(block) for block in blocks]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, blocks))
    finally:
        pool.shutdown(cancel_futures=True)


@functools.lru_cache(maxsize=1)
def _find_blas_libraries(n_modules: int) -> threadpoolctl.ThreadpoolController:
    """Find the loaded BLAS libraries.

    The scan takes milliseconds. `n_modules` is the cache key, so it reruns only after an import.
    """
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@contextmanager
def _control_blas() -> Iterator[None]:
    """Let this thread set the limit. threadpoolctl ignores all threads but the first to set one."""
    with _blas_lock:
        threadpoolctl.OpenBLASController.clear_controlling_thread(force=True)
        yield
        threadpoolctl.OpenBLASController.clear_controlling_thread()


@contextmanager
def limit_blas_threads(threads: int) -> Iterator[None]:
    """Limit the BLAS thread count, which affects rounding, to `threads`.

    The limit is process-wide, so it is restored only when the last concurrent context exits.
    """
    with _control_blas():
        _blas_active_contexts.append(None)
        libraries = _find_blas_libraries(len(sys.modules))
        if any(library.num_threads != threads for library in libraries.lib_controllers):
            _blas_limiters.append(libraries.limit(limits=threads))
    try:
        yield
    finally:
        with _control_blas():
            _blas_active_contexts.pop()
            while _blas_limiters and not _blas_active_contexts:
                _blas_limiters.pop().restore_original_limits()
