"""Real worker processes on loopback that map one copy of a prepared graph."""

import os
import shutil
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import graphscore as gs
from graphscore.grid import shared_contexts
from graphscore.grid.clusters import local_client
from graphscore.grid.errors import TaskLostError
from tests.study_helpers import create_study, kill_process, smooth

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires /proc")
VALUES = ["divergence", "alpha", "local", "status"]
LARGE_GRAPH = {"abcd": {"n": 4000, "min_degree": 380, "max_degree": 420}, "communities": "planted"}


def get_mapped_inode(array):
    """Return the inode of the file that backs `array`, or 0."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        addresses, _, _, _, inode, *_ = line.split()
        start, stop = (int(address, 16) for address in addresses.split("-"))
        if start <= array.ctypes.data < stop:
            return int(inode)
    raise AssertionError("the array is in no mapping")


def record_mapping(graph, dimension, seed, directory="", process_count=1):
    """Record the files behind the graph's arrays, and wait for `process_count` processes."""
    inodes = {get_mapped_inode(array) for array in (*graph.arcs, graph.adjacency.indptr)}
    Path(directory, str(os.getpid())).write_text(" ".join(map(str, inodes)))
    wait_until(lambda: len(list(Path(directory).iterdir())) >= process_count)
    return smooth(graph, dimension, seed)


def kill_owner_once(graph, dimension, seed, marker=""):
    if shared_contexts._retained_files and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.2)
    return smooth(graph, dimension, seed)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def create_custom_study(graphs, function, **parameters):
    return create_study(graphs, [function], repeats=6, parameters={function.__name__: parameters})


def wait_for_cleanup(client):
    wait_until(lambda: not any(client.run(lambda: len(shared_contexts._retained_files)).values()))


def read_array(shared, directory):
    with shared.open(directory, for_subprocess=False) as array:
        total = array.sum()
        array[:] = 0  # must not affect the other readers
        return total, get_mapped_inode(array)


@pytest.fixture(scope="module")
def client():
    with local_client(2) as client:
        yield client


@pytest.mark.parametrize("options", [{}, {"time_limit": 300}], ids=["workers", "subprocesses"])
def test_processes_map_one_file_and_match_threads(client, tmp_path, options):
    parameters = {"directory": str(tmp_path), "process_count": 2}
    study = create_custom_study(LARGE_GRAPH, record_mapping, **parameters)
    results = gs.run_study(study | options, client=client)
    assert (results.status == "ok").all(), results.message
    first_inode, second_inode = (int(path.read_text()) for path in tmp_path.iterdir())
    assert first_inode == second_inode != 0
    wait_for_cleanup(client)
    xr.testing.assert_equal(results[VALUES], gs.run_study(study)[VALUES])


def test_small_graph_is_not_mapped(client, tmp_path):
    study = create_custom_study({"abcd": {"n": 200}}, record_mapping, directory=str(tmp_path))
    gs.run_study(study, client=client)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"0"}


def test_context_is_copied_if_there_is_no_space(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    context = np.zeros(3_000_000)
    assert shared_contexts.share_context(context) is context


def test_workers_of_another_machine_download_one_copy(tmp_path):
    values = np.random.default_rng(0).random(3_000_000)
    with local_client(3) as client:
        owner, *others = client.nthreads()
        future = client.submit(shared_contexts.share_context, values, workers=[owner])
        # On another machine, the owner's path is absent or belongs to another file.
        shared = replace(future.result(), owner_path=__file__)
        reads = [
            client.submit(read_array, shared, tmp_path, workers=[worker], pure=False)
            for worker in [owner, *others, *others]
        ]
        totals, (owner_inode, *other_inodes) = zip(*client.gather(reads), strict=True)
        assert set(totals) == {values.sum()}
        assert len(set(other_inodes)) == 1 and owner_inode not in other_inodes

        del future
        wait_for_cleanup(client)
        with pytest.raises(TaskLostError):
            client.submit(read_array, shared, tmp_path, workers=others).result()


def test_study_survives_the_death_of_the_owner(client, tmp_path):
    marker = tmp_path / "marker"
    study = create_custom_study(LARGE_GRAPH, kill_owner_once, marker=str(marker))
    results = gs.run_study(study, client=client)
    assert marker.exists() and (results.status == "ok").all()


def test_crashing_cell_fails_alone(client):
    results = gs.run_study(create_study(LARGE_GRAPH, [kill_process, smooth]), client=client)
    assert results.status.squeeze().values.tolist() == ["failed", "ok"]
    wait_for_cleanup(client)
