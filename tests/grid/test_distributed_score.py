"""One score on real worker processes."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import dask
import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster

import graphscore as gs
from graphscore.grid.liveness import ClusterMonitor
from graphscore.grid.shared_files import SharedObject
from graphscore.scoring.divergence.pairs import PairSet
from tests.samples import planted
from tests.scoring.dense import create_community_vectors

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def case():
    graph, communities = planted(10, 220, 0.05, 0.001)
    return graph, create_community_vectors(communities), communities


def list_worker_files(dask_worker):
    return [path.name for path in Path(dask_worker.local_directory).glob("graphscore-*/*")]


def test_matches_local_result_and_deletes_its_file(client, case, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert gs.score(*case, client=client).summary() == gs.score(*case).summary()
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert all(executed.values())
    assert not list(tmp_path.rglob("graphscore-*"))


def test_next_use_deletes_the_file_of_a_killed_process(tmp_path, monkeypatch):
    script = """
import os, numpy
from graphscore.grid.shared_files import SharedObject
with SharedObject.create(numpy.zeros(9)) as shared:
    print(shared.paths[0], flush=True)
    os._exit(0)
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    path = Path(
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip()
    )
    assert path.exists()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with SharedObject.create(np.zeros(9)):
        assert not path.exists()


def test_workers_of_another_machine_share_one_copy(client):
    values = np.random.default_rng(0).random(3_000_000)
    with ClusterMonitor(client) as monitor, SharedObject.create({"values": values}) as local:
        # A relative path resolves only for this process, as if the workers were remote.
        path = Path(local.paths[0])
        with contextlib.chdir(path.parent):
            shared = replace(local, paths=(path.name,)).distribute(client, monitor)
    assert sorted(client.run(list_worker_files).values()) == [[], [path.name]]
    sums = client.run(lambda: shared.load()[0]["values"].sum())
    assert list(sums.values()) == [values.sum()] * 2
    client.run(shared.delete_copy)
    assert not any(client.run(list_worker_files).values())


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_paged_points_give_the_same_result(client, case, method):
    def set_memory_limit(limit, dask_worker):
        dask_worker.periodic_callbacks["memory_monitor"].stop()
        dask_worker.memory_manager.memory_limit = limit

    graph, vectors, communities = case
    vectors = np.tile(vectors, 32)
    expected = gs.score(graph, vectors, communities, method=method).summary()
    client.run(set_memory_limit, vectors.nbytes // 2)
    try:
        lazy_vectors = dask.array.from_array(vectors, chunks=(500, 40))
        result = gs.score(graph, lazy_vectors, communities, method=method, client=client)
    finally:
        client.run(set_memory_limit, None)
    assert result.summary() == expected


def test_command_accepts_scheduler_address(client, cli, tmp_path):
    graph, communities = planted()
    gs.write_graph(graph, tmp_path / "g.csv")
    np.save(tmp_path / "v.npy", create_community_vectors(communities))
    command = ["score", tmp_path / "g.csv", tmp_path / "v.npy", "--json"]
    remote = cli(*command, "--scheduler", client.scheduler.address)
    assert json.loads(remote.stdout) == json.loads(cli(*command).stdout)


def test_recovers_from_worker_death(client, case, monkeypatch):
    expected, run_pass = gs.score(*case).summary(), PairSet.run_pass
    target_pids = [next(iter(client.run(os.getpid).values()))]

    def run_pass_and_kill(pairs, models, runner):
        def run_and_kill(batch):
            for sums in runner(batch):
                if target_pids:
                    os.kill(target_pids.pop(), signal.SIGKILL)
                yield sums

        return run_pass(pairs, models, run_and_kill)

    monkeypatch.setattr(PairSet, "run_pass", run_pass_and_kill)
    assert gs.score(*case, client=client).summary() == expected
    assert not target_pids


def test_a_cluster_without_workers_is_an_error(case, monkeypatch):
    monkeypatch.setitem(dask.config.config, "graphscore", {"cluster-timeout": 1})
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.raises(gs.GraphscoreError, match="no workers"),
    ):
        gs.score(*case, client=client)
