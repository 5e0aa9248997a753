"""Compiler options and the disk cache for all numba kernels."""

import functools
import hashlib
import itertools
import os
import re
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast, overload

import numba
import platformdirs
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from graphscore.kernels.cache import ChecksummedCache
from graphscore.kernels.compiler import KernelCompiler, SubroutineCompiler

_, _TARGET_CPU, TARGET_FEATURES = cpu_target.target_context.codegen().magic_tuple()
"""The host's LLVM features, such as "+avx2,-avx512f", unless `NUMBA_CPU_FEATURES` is set."""

_INSTALL_ROOT = Path(__file__).parents[2]
_IMPORT_PATTERN = re.compile(
    r"\n *+(?:from (graphscore[\w.]*|\.[\w.]*) import |import (?=.*graphscore))"
    r"(\((?:[^)#]|#.*)*+\)|.*)"
)
# These flags allow vectorized sums but, unlike full fastmath, preserve NaN and infinity.
_REORDER_FLAGS = {"reassoc", "contract", "nsz", "arcp"}
_COMMON_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_cache_config_lock = threading.Lock()


@overload
def kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def kernel[Function: Callable[..., Any]](
    *, allocates: bool = ..., reorder: bool = ...
) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, allocates: bool = True, reorder: bool = False) -> Any:
    """Compile `function` on its first call, release the GIL, and cache the machine code on disk.

    `allocates=False` disables reference counting, which is expensive in tight loops; the kernel
    then cannot create or return arrays. `reorder=True` lets LLVM vectorize floating-point sums.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates, reorder=reorder)
    compiled = numba.njit(
        nogil=True,
        pipeline_class=KernelCompiler,
        _nrt=allocates,
        fastmath=_REORDER_FLAGS if reorder else False,
        **_COMMON_OPTIONS,
    )(function)
    cache_directory = _create_cache_directory(Path(function.__code__.co_filename))
    if cache_directory is not None and not numba.config.DISABLE_JIT:
        with _cache_config_lock:
            previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_directory)
            try:
                compiled._cache = ChecksummedCache(function)
            finally:
                numba.config.CACHE_DIR = previous
    return compiled


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark `function` to be inlined into every kernel that calls it."""
    register = register_jitable(
        forceinline=True, pipeline_class=SubroutineCompiler, **_COMMON_OPTIONS
    )
    return cast(Function, register(function))


def subroutine[Function: Callable[..., Any]](
    *, reorder: bool = False
) -> Callable[[Function], Function]:
    """Like `kernel(allocates=False)`, but faster to compile, for a function that only kernels call.

    A call from Python runs it in the interpreter.
    """
    return register_jitable(
        pipeline_class=SubroutineCompiler,
        _nrt=False,
        fastmath=_REORDER_FLAGS if reorder else False,
        **_COMMON_OPTIONS,
    )


@functools.cache
def _create_cache_directory(source: Path) -> Path | None:
    """Create a cache directory keyed by the CPU, `source` and its transitive imports.

    numba's own cache checks only `source`, so it would run stale code after a callee in another
    file changed. Return None if `source` is not a file or the directory is not writable.
    """
    if not source.is_file():
        return None
    digest = hashlib.sha256(f"{numba.__version__} {_TARGET_CPU} {TARGET_FEATURES}".encode())
    for path in sorted(_find_dependencies(source)):
        digest.update(path.read_bytes())
    root = os.environ.get("GRAPHSCORE_CACHE") or platformdirs.user_cache_dir("graphscore")
    cache_directory = Path(root, "kernels", f"{source.stem}-{digest.hexdigest()[:16]}")
    try:
        cache_directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_directory).close()
    except OSError:
        return None
    return cache_directory


def _find_dependencies(source: Path) -> set[Path]:
    """Return `source` and the graphscore source files that it imports, transitively."""
    dependencies, pending = {source}, [source]
    while pending:
        unvisited = _find_imported_files(pending.pop()) - dependencies
        dependencies |= unvisited
        pending.extend(unvisited)
    return dependencies


@functools.cache
def _find_imported_files(source: Path) -> frozenset[Path]:
    """Return the graphscore modules and `__init__.py` files that `source` imports directly.

    A regular expression is much faster than `ast.parse`, and this runs at import time. A false
    match, such as a line of a string, only adds a file to the cache key.
    """
    module_paths: set[str] = set()
    for module, names in _IMPORT_PATTERN.findall("\n" + source.read_text(encoding="utf-8")):
        if not module:
            # `import a.b` also exposes the attributes of the parent package `a`.
            for name in re.findall(r"\bgraphscore\b[\w.]*", names):
                module_paths.update(itertools.accumulate(name.split("."), "{}/{}".format))
            continue
        level = len(module) - len(module.lstrip("."))
        root = source.parents[level - 1] if level else _INSTALL_ROOT
        base = str(root.joinpath(*module.split(".")))
        module_paths.update([base, *(f"{base}/{name}" for name in re.findall(r"\w+", names))])
    return frozenset(filter(None, map(_find_source_file, module_paths)))


@functools.cache
def _find_source_file(module_path: str) -> Path | None:
    """Return the source file of a package or module, or None if `module_path` names neither."""
    paths = (_INSTALL_ROOT / (module_path + suffix) for suffix in ("/__init__.py", ".py"))
    return next(filter(Path.is_file, paths), None)
