"""`slurm_client`, with shell scripts in place of Slurm's commands, and real worker processes."""

import os
import signal
import time
from contextlib import suppress

import dask
import pytest

from graphscore.errors import ParameterError
from graphscore.grid import slurm
from graphscore.grid.clusters import slurm_client
from graphscore.grid.errors import ClusterError
from graphscore.grid.liveness import ClusterMonitor
from graphscore.limits import list_memory_limits

pytest.importorskip("dask_jobqueue")

# A job is a process group. Its file in $JOBS holds its state.
COMMANDS = {
    "sbatch": """
        test -e "$JOBS/../reject" && { echo "invalid partition" >&2; exit 1; }
        setsid bash -c "until test -e $JOBS/../start; do sleep 0.1; done
            echo RUNNING > $JOBS/\\$\\$; $(tail -n +2 "$1")" >/dev/null 2>&1 &
        echo PENDING > "$JOBS/$!"; echo "Submitted batch job $!"
    """,
    "squeue": 'for job in $(ls "$JOBS"); do echo "$job $(cat "$JOBS/$job")"; done',
    "scancel": 'test -e "$JOBS/$1" && rm "$JOBS/$1" && kill -KILL -- "-$1"',
}
OPTIONS = {
    "cores": 1,
    "memory": "3GB",
    "scheduler_options": {"host": "127.0.0.1"},
    "worker_extra_args": ["--host", "127.0.0.1"],
    "shared_temp_directory": "$JOBS/..",
}


@pytest.fixture
def jobs_directory(tmp_path, monkeypatch):
    for name, script in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "jobs").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("JOBS", str(tmp_path / "jobs"))
    monkeypatch.setattr(slurm, "_QUERY_INTERVAL_SECONDS", 0.2)
    yield tmp_path / "jobs"
    for job in (tmp_path / "jobs").iterdir():
        with suppress(ProcessLookupError):
            os.killpg(int(job.name), signal.SIGKILL)


def test_queued_jobs_are_awaited_and_ended_jobs_are_replaced(jobs_directory):
    with slurm_client(1, **OPTIONS) as client:
        with dask.config.set({"graphscore.cluster-timeout": 1}), ClusterMonitor(client) as monitor:
            monitor.call(time.sleep, 2)  # raises unless the queued job suspends the timeout
        (jobs_directory.parent / "start").touch()
        client.wait_for_workers(1, timeout=100)
        (first_job,) = jobs_directory.iterdir()
        os.killpg(int(first_job.name), signal.SIGKILL)
        first_job.unlink()

        with ClusterMonitor(client) as monitor:
            while not any(jobs_directory.iterdir()):
                monitor.call(time.sleep, 0.2)
            limits = monitor.call(client.submit(list_memory_limits).result)
        assert {limit.source: limit.total_bytes for limit in limits}["GRAPHSCORE_MEMORY"] == 3e9
        (worker,) = client.scheduler_info()["workers"].values()
        assert not worker["memory_limit"]
    assert not any(jobs_directory.iterdir())


def test_jobs_that_never_connect_are_not_replaced_indefinitely(jobs_directory, caplog):
    (jobs_directory.parent / "start").touch()
    with (
        slurm_client(1, job_script_prologue=['rm "$JOBS/$$"; exit'], **OPTIONS) as client,
        dask.config.set({"graphscore.cluster-timeout": 3}),
        ClusterMonitor(client) as monitor,
        pytest.raises(ClusterError, match="no workers"),
    ):
        monitor.call(client.submit(int).result)
    assert caplog.text.count("submitting another") == 2 and "see the jobs' logs" in caplog.text


def test_configuration_errors_are_named(jobs_directory):
    options = OPTIONS | {"shared_temp_directory": "$UNDEFINED_VARIABLE/keys"}
    with pytest.raises(ParameterError, match="UNDEFINED_VARIABLE"), slurm_client(1, **options):
        pass
    (jobs_directory.parent / "reject").touch()
    with pytest.raises(ClusterError, match="invalid partition"), slurm_client(1, **OPTIONS):
        pass
