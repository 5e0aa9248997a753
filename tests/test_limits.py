import subprocess
import sys

import pytest

from graphscore import cgroups, limits
from graphscore.errors import LimitError, ParameterError
from graphscore.kernels.threads import resolve_thread_count

CGROUP_V2 = {
    "membership": "0::/job/step\n",
    "job/step/memory.max": "max",
    "job/step/cpu.max": "max 100000",
    "job/memory.max": "500000000",
    "job/memory.current": "400000000",
    "job/memory.stat": "anon 1\nactive_file 100000000\ninactive_file 200000000\n",
    "job/cpu.max": "50000 100000",
}
CGROUP_V1_CONTAINER = {
    "membership": "4:memory:/docker/id\n2:cpu,cpuacct:/docker/id\n",
    "memory/memory.limit_in_bytes": "500000000",
    "memory/memory.usage_in_bytes": "400000000",
    "memory/memory.stat": "inactive_file 5\ntotal_inactive_file 300000000\n",
    "cpu/cpu.cfs_quota_us": "100000",
    "cpu/cpu.cfs_period_us": "100000",
}


@pytest.fixture(params=[CGROUP_V2, CGROUP_V1_CONTAINER], ids=["v2", "v1"])
def cgroup_tree(request, tmp_path, monkeypatch):
    for name, content in request.param.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP_FILE", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "_MOUNT_POINT", tmp_path)
    clear_caches()
    yield
    clear_caches()


def clear_caches():
    cgroups.find_memory_group.cache_clear()
    cgroups.read_cpu_quota.cache_clear()


def test_cgroup_limits_memory_and_threads(cgroup_tree):
    assert resolve_thread_count(None) == 1
    assert limits.get_available_memory() == 400_000_000
    limits.check_memory("training", 4e8)
    with pytest.raises(LimitError, match=r"450 MB of memory, and 400 MB is available of 500 MB"):
        limits.check_memory("training", 4.5e8)


@pytest.mark.parametrize(
    ("text", "expected"), [("2GB", 2e9), ("1.5 gib", 1.5 * 2**30), ("300M", 3e8), ("4096", 4096)]
)
def test_environment_variable_declares_a_budget(monkeypatch, text, expected):
    monkeypatch.setenv("GRAPHSCORE_MEMORY", text)
    totals = {limit.source: limit.total_bytes for limit in limits.list_memory_limits()}
    assert totals["GRAPHSCORE_MEMORY"] == expected


@pytest.mark.parametrize("text", ["much", "0", "-1GB", "2 GB RAM"])
def test_invalid_budget_is_rejected(monkeypatch, text):
    monkeypatch.setenv("GRAPHSCORE_MEMORY", text)
    with pytest.raises(ParameterError, match="GRAPHSCORE_MEMORY"):
        limits.get_available_memory()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("check_memory('training', 6e8)", "training needs about 600 MB of memory"),
        ("with translate_memory_errors('training'): bytes(10**9)", "training ran out of memory"),
    ],
)
def test_address_space_limit_is_named(statement, message):
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (500_000_000,) * 2)\n"
        f"from graphscore.limits import *\n{statement}"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    last_line = result.stderr.splitlines()[-1]
    assert f"LimitError: {message}" in last_line and "500 MB (ulimit -v)" in last_line
