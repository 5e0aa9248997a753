import pytest

from graphscore.kernels import jit


def clear_caches():
    for function in jit._create_cache_directory, jit._find_imported_files, jit._find_source_file:
        function.cache_clear()


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A temporary source tree that replaces the installed package."""
    monkeypatch.setattr(jit, "_INSTALL_ROOT", tmp_path)
    monkeypatch.setenv("GRAPHSCORE_CACHE", str(tmp_path / "cache"))
    package = tmp_path / "graphscore"
    (package / "inner").mkdir(parents=True)
    for name in "__init__", "unrelated", "inner/__init__", "inner/sibling", "inner/callee":
        (package / f"{name}.py").touch()
    yield package
    clear_caches()


def compute_cache_directory(source):
    """Return the directory that a new process would use."""
    clear_caches()
    return jit._create_cache_directory(source)


@pytest.mark.parametrize(
    ("caller_source", "init_source"),
    [
        ("from graphscore.inner.callee import add", ""),
        ("from graphscore.inner import callee as alias", ""),
        ("from graphscore.inner import (\n    sibling,  # (comment)\n    callee,\n)", ""),
        ("if True:\n    from graphscore.inner.callee import add", ""),
        ("import graphscore.inner.callee", ""),
        ("import os, graphscore.inner.callee as alias", ""),
        ("from graphscore.inner import add", "from graphscore.inner.callee import add"),
        ("from graphscore.inner import add", "from .callee import add"),
        ("from graphscore.inner import add", "from ..inner.callee import add"),
        ("import graphscore.inner", "from . import callee"),
        ("import graphscore.inner.sibling", "from graphscore.inner.callee import add"),
    ],
)
def test_cache_key_depends_only_on_imported_files(package, caller_source, init_source):
    caller = package / "caller.py"
    caller.write_text(caller_source)
    (package / "inner/__init__.py").write_text(init_source)
    original = compute_cache_directory(caller)
    (package / "unrelated.py").write_text("VALUE = 1")
    assert compute_cache_directory(caller) == original
    (package / "inner/callee.py").write_text("VALUE = 1")
    assert compute_cache_directory(caller) != original


def test_import_cycle_terminates(package):
    first, second = package / "first.py", package / "second.py"
    first.write_text("from graphscore.second import add")
    second.write_text("from graphscore.first import subtract")
    assert jit._find_dependencies(first) == {first, second}


def test_unwritable_cache_disables_caching(package, monkeypatch):
    monkeypatch.setenv("GRAPHSCORE_CACHE", str(package / "unrelated.py"))
    assert compute_cache_directory(package / "inner/callee.py") is None
