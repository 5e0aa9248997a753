import importlib.util
import os
import subprocess
import sys

import pytest

SOURCE = """
from graphscore.kernels.jit import kernel

@kernel
def double(value):
    return 2 * value
"""
SUBROUTINE_SOURCE = """
from graphscore.kernels.jit import inline, kernel, subroutine

@inline
def square(value):
    return value * value

@subroutine()
def sum_squares(count):
    if count < 0:
        raise ValueError("negative count")
    total = 0
    for value in range(count):
        total += square(value)
    return total

@kernel
def increment_sum(count):
    return sum_squares(count) + 1

print(increment_sum(4), increment_sum.stats.cache_hits.total())
try:
    increment_sum(-1)
except ValueError as error:
    print(error)
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Returns a function that imports a kernel as a new process would."""
    monkeypatch.setenv("GRAPHSCORE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "cached_module.py").write_text(SOURCE)

    def import_kernel():
        spec = importlib.util.spec_from_file_location(
            "cached_module", tmp_path / "cached_module.py"
        )
        monkeypatch.setitem(sys.modules, spec.name, importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules[spec.name])
        return sys.modules[spec.name].double

    return import_kernel


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
    ],
)
def test_corrupt_entry_is_recompiled_and_replaced(load_kernel, tmp_path, corrupt):
    assert load_kernel()(2) == 4
    (path,) = tmp_path.glob("cache/**/*.kernel")
    path.write_bytes(corrupt(path.read_bytes()))
    for expected_hits in 0, 1:
        double = load_kernel()
        assert double(2) == 4
        assert double.stats.cache_hits.total() == expected_hits


def test_entry_of_another_signature_is_ignored(load_kernel, tmp_path):
    double = load_kernel()
    assert (double(2), double(0.25)) == (4, 0.5)
    first, second = tmp_path.glob("cache/**/*.kernel")
    second.write_bytes(first.read_bytes())
    double = load_kernel()
    assert (double(2), double(0.25)) == (4, 0.5)
    assert double.stats.cache_hits.total() == 1


def test_cached_kernel_contains_its_subroutines(tmp_path):
    (tmp_path / "caller.py").write_text(SUBROUTINE_SOURCE)
    environment = {**os.environ, "GRAPHSCORE_CACHE": str(tmp_path / "cache")}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    for expected_hits in 0, 1:
        command = [sys.executable, tmp_path / "caller.py"]
        output = subprocess.check_output(command, env=environment, text=True)
        assert output.split() == ["15", str(expected_hits), "negative", "count"]
