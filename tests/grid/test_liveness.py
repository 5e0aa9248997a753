"""Stopped, busy and missing workers, with real processes on loopback."""

import ctypes
import os
import signal
import sys
import threading
import time
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, LocalCluster, Status, get_worker

import graphscore as gs
from graphscore.errors import ParameterError
from graphscore.grid import handshake, subprocess_pool
from graphscore.grid.clusters import local_client
from graphscore.grid.errors import ClusterError
from graphscore.grid.liveness import ClusterMonitor
from tests.samples import planted
from tests.scoring.dense import create_community_vectors
from tests.study_helpers import create_study, smooth, stop_process_once

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
NO_DIVERGENCE = {"score": {"divergence": False, "proxy": True}}


@pytest.fixture(autouse=True)
def short_worker_timeout():
    with dask.config.set({"graphscore.worker-timeout": 1}):
        yield


@pytest.fixture(scope="module")
def client():
    """A local cluster whose first worker process is killed before it connects."""
    earlier_children = set(psutil.Process().children())
    killed = []

    def kill_first_worker():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            for child in set(psutil.Process().children()) - earlier_children:
                if "spawn_main" in " ".join(child.cmdline()):
                    child.kill()
                    killed.append(child)
            time.sleep(0.01)

    threading.Thread(target=kill_first_worker, daemon=True).start()
    with local_client(1) as client:
        assert killed
        yield client


def get_worker_pid(client):
    (pid,) = client.run(os.getpid).values()
    return pid


def test_cells_of_a_stopped_worker_run_again(client, edges_path, tmp_path, caplog):
    study = create_study(edges_path, [stop_process_once], repeats=2) | NO_DIVERGENCE
    study["embeddings"]["parameters"] = {"stop_process_once": {"marker": str(tmp_path / "marker")}}
    results = gs.run_study(study, client=client)
    assert (results.status == "ok").all() and "was stopped for 1 s" in caplog.text


def test_a_paused_worker_that_holds_cells_is_restarted(client, edges_path, tmp_path, caplog):
    def pause_once(graph, dimension, seed, marker=tmp_path / "marker"):
        if not marker.exists():
            marker.touch()
            worker = get_worker()
            while not worker.state.ready:
                time.sleep(0.01)
            worker.loop.add_callback(setattr, worker, "status", Status.paused)
        return smooth(graph, dimension, seed)

    study = create_study(edges_path, [pause_once], repeats=2) | NO_DIVERGENCE
    assert (gs.run_study(study, client=client).status == "ok").all()
    assert "paused by Dask's --memory-limit for 1 s; restarting it" in caplog.text


def test_a_worker_that_holds_the_gil_is_kept(client):
    def hold_gil():
        ctypes.PyDLL(None).sleep(3)
        return os.getpid()

    pid = get_worker_pid(client)
    with ClusterMonitor(client) as monitor:
        assert monitor.call(client.submit(hold_gil).result) == pid


def test_other_python_version_is_rejected_only_for_bytecode(client, edges_path, monkeypatch):
    monkeypatch.setattr(handshake, "get_python_version", lambda: "3.99")
    with pytest.raises(handshake.WorkerError, match=r"this machine Python 3\.99"):
        gs.run_study(
            create_study(edges_path, [lambda *arguments: smooth(*arguments)]), None, client
        )
    results = gs.run_study(create_study(edges_path) | NO_DIVERGENCE, None, client)
    assert (results.status == "ok").all()


def test_missing_or_modified_module_is_rejected_before_any_work(
    client, edges_path, tmp_path, monkeypatch
):
    source = "def embed(graph, dimension, seed):\n    raise SystemExit({})\n"
    for name in "client", "worker":
        (tmp_path / name).mkdir()
        (tmp_path / name / "private_method.py").write_text(source.format(repr(name)))
    monkeypatch.syspath_prepend(tmp_path / "client")
    study = create_study(edges_path, [smooth, "private_method:embed"])
    with pytest.raises(handshake.WorkerError, match="cannot import the module private_method"):
        gs.run_study(study, tmp_path / "store", client)
    client.run(lambda path: sys.path.append(path), str(tmp_path / "worker"))
    with pytest.raises(handshake.WorkerError, match="other source code for the module private_m"):
        gs.run_study(study, tmp_path / "store", client)
    assert not list(tmp_path.glob("store/embeddings/*"))


@pytest.mark.parametrize(
    ("name", "header", "statement"),
    [
        ("attribute", "import {0}", "return {0}.SCALE"),
        ("constant", "from {0} import SCALE", "return SCALE"),
        ("body", "", "import {0}"),
    ],
)
def test_modified_helper_module_is_rejected(
    client, edges_path, tmp_path, monkeypatch, name, header, statement
):
    source = f"{header}\ndef embed(graph, dimension, seed):\n    {statement}\n"
    for scale, side in enumerate(["client", "worker"]):
        (tmp_path / side).mkdir()
        (tmp_path / side / f"{name}_method.py").write_text(source.format(f"{name}_helper"))
        (tmp_path / side / f"{name}_helper.py").write_text(f"SCALE = {scale}")
    monkeypatch.syspath_prepend(tmp_path / "client")
    client.run(lambda path: sys.path.append(path), str(tmp_path / "worker"))
    with pytest.raises(handshake.WorkerError, match=f"source code for the module {name}_helper"):
        gs.run_study(create_study(edges_path, [f"{name}_method:embed"]), None, client)


def test_a_score_continues_after_its_worker_is_stopped(client):
    graph, communities = planted()
    case = graph, create_community_vectors(communities), communities
    os.kill(get_worker_pid(client), signal.SIGSTOP)
    assert gs.score(*case, client=client).summary() == gs.score(*case).summary()


def test_a_score_starts_the_first_worker_of_an_adaptive_cluster():
    graph, communities = planted()
    case = graph, create_community_vectors(communities), communities
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp://", **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        assert gs.score(*case, client=client).summary() == gs.score(*case).summary()


def test_a_study_without_workers_ends_and_releases_its_store(edges_path, tmp_path):
    with (
        dask.config.set({"graphscore.cluster-timeout": "1s"}),
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.raises(ClusterError, match="no workers after 1 s"),
    ):
        gs.run_study(create_study(edges_path), tmp_path / "store", client)
    assert (gs.run_study(create_study(edges_path), tmp_path / "store").status == "ok").all()


def test_a_stopped_subprocess_is_replaced_and_not_timed_out(tmp_path):
    def stop_once(marker):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGSTOP)
        return "finished"

    try:
        result = subprocess_pool.call_in_subprocess(
            "stop", 0.8, stop_once, Path(tmp_path, "marker")
        )
    finally:
        subprocess_pool.stop_subprocesses("stop")
    assert result == "finished"


@pytest.mark.parametrize("value", [0, "soon", None])
def test_invalid_timeout_is_rejected(client, value):
    with dask.config.set({"graphscore.cluster-timeout": value}), pytest.raises(ParameterError):
        ClusterMonitor(client)
