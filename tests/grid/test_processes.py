"""Real worker processes on loopback, and recovery from their failure."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import xarray as xr

import graphscore as gs
from graphscore.errors import StoreError
from graphscore.grid import handshake
from graphscore.grid.clusters import local_client
from tests.study_helpers import create_study, kill_process, smooth

VALUES = ["divergence", "alpha", "local", "baseline", "error", "status", "seed"]
STUDY = """
[graphs.abcd]
n = 150
samples = 2
[embeddings]
algorithms = ["record_call", "node2vec"]
dimensions = [4]
repeats = 12
"""


def wait_until(run, condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert run.poll() is None, run.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def count_finished_cells(store):
    try:
        return int((gs.open_results(store).status == "ok").sum())
    except StoreError:
        return 0


@pytest.fixture
def launch_run(tmp_path, monkeypatch, list_calls):
    """Starts `graphscore run` as a process group of its own, with `record_call` as a plug-in."""
    info = tmp_path / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[graphscore.embedders]\nrecord_call = tests.study_helpers:record_call\n"
    )
    (tmp_path / "study.toml").write_text(STUDY)
    monkeypatch.syspath_prepend(tmp_path)
    paths = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2])])
    started = []

    def start_run(workers, pause):
        command = ["run", "study.toml", "--store", "out", "--workers", str(workers)]
        started.append(
            subprocess.Popen(
                [sys.executable, "-m", "graphscore", *command],
                cwd=tmp_path,
                env={**os.environ, "PYTHONPATH": paths, "PAUSE": str(pause)},
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    # A shell's background jobs ignore Ctrl-C, and children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start_run
    signal.signal(signal.SIGINT, inherited)
    for run in started:
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        run.stderr.close()
        run.wait()


def test_a_study_survives_kills_and_resumes_bit_for_bit(launch_run, list_calls, tmp_path):
    store = tmp_path / "out"
    run = launch_run(workers=2, pause=0.3)
    wait_until(run, lambda: len(list_calls()) > 2)
    process_tree = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    sockets = [item for process in process_tree for item in process.net_connections("inet")]
    assert {item.laddr.ip for item in sockets} == {"127.0.0.1"}

    os.kill(int(list_calls()[0].read_text()), signal.SIGKILL)
    done = count_finished_cells(store)
    wait_until(run, lambda: count_finished_cells(store) >= done + 4)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()

    run = launch_run(workers=1, pause=0.3)
    done = count_finished_cells(store)
    wait_until(run, lambda: count_finished_cells(store) > done)
    os.killpg(run.pid, signal.SIGINT)
    assert "Traceback" not in run.communicate()[1] and run.returncode == 130
    assert done < count_finished_cells(store) < 48

    assert launch_run(workers=1, pause=0).wait() == 0
    reference = gs.run_study(tmp_path / "study.toml", tmp_path / "reference", workers=3)
    resumed = gs.open_results(store)
    xr.testing.assert_equal(resumed[VALUES], reference[VALUES])
    for vectors in (tmp_path / "reference/embeddings").glob("*/vectors/c/0/0"):
        assert (
            vectors.read_bytes()
            == (store / vectors.relative_to(tmp_path / "reference")).read_bytes()
        )


def test_cluster_rejects_incompatible_workers_and_isolates_crashes(
    edges_path, tmp_path, monkeypatch
):
    with local_client(1) as client:
        with pytest.raises(handshake.WorkerError, match="cannot see the store"):
            gs.run_study(create_study(edges_path), f"memory:/{tmp_path}", client)
        with monkeypatch.context() as patch:
            patch.setattr(handshake, "get_build_id", lambda: "0.0.1")
            with pytest.raises(handshake.WorkerError, match=r"this machine 0\.0\.1"):
                gs.run_study(create_study(edges_path), None, client)

        results = gs.run_study(
            create_study(edges_path, [kill_process, smooth], repeats=2), None, client
        ).squeeze()
    assert results.status.values.tolist() == [["failed", "failed"], ["ok", "ok"]]
    assert "killed its worker" in results.message[0, 0].item()
