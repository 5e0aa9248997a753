"""The scheduler, the nannies and the client, each in a process of its own."""

import asyncio
import json
import logging
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
from distributed import Nanny, Scheduler

import graphscore as gs
from experiments.faults import study
from graphscore.grid.clusters import Address
from graphscore.store import lease

WORKER_TIMEOUT_SECONDS = 2
_LEASE_SECONDS = 4
_LOOPBACK_HTTP = "127.0.0.1:0"
_DASK_CONFIG = {
    "graphscore.worker-timeout": WORKER_TIMEOUT_SECONDS,
    "graphscore.cluster-timeout": 20,
    "distributed.comm.timeouts.connect": "10s",
    "distributed.comm.timeouts.tcp": "11s",
    "distributed.scheduler.allowed-failures": 0,
    "distributed.worker.multiprocessing-method": "fork",
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class Host:
    """An address, and the network namespace that has it."""

    address: str = "127.0.0.1"
    namespace: str | None = None


def run_process(
    host: Host, environment: dict[str, str], function: Callable[..., None], *arguments: Any
) -> None:
    """Configure a child of the fork server, and call `function` in it."""
    os.setsid()
    os.environ.update(environment)
    if host.namespace:
        with Path("/run/netns", host.namespace).open() as namespace:
            os.setns(namespace)
    directory = Path(environment[study.DIRECTORY_VARIABLE])
    with (directory / f"{function.__name__}.log").open("a") as log:
        os.dup2(log.fileno(), 2)
    study.install_write_fault_hook(directory)
    lease.LEASE_SECONDS = _LEASE_SECONDS
    logging.getLogger("distributed").setLevel(logging.WARNING)
    warnings.simplefilter("ignore", DeprecationWarning)  # forking with threads
    dask.config.set(_DASK_CONFIG)
    function(*arguments)


def run_scheduler(host: Host, port: int) -> None:
    """Serve until killed."""
    options = {"port": port, "dashboard": False, "dashboard_address": _LOOPBACK_HTTP}
    asyncio.run(_serve(lambda: Scheduler(host=host.address, **options)))


def run_nanny(host: Host, scheduler: str) -> None:
    """Run one worker until the scheduler closes it."""
    options = {"nthreads": 1, "memory_limit": 0, "dashboard_address": _LOOPBACK_HTTP}
    asyncio.run(_serve(lambda: Nanny(scheduler, host=host.address, death_timeout=20, **options)))


def run_client(config: dict[str, Any], store: str, scheduler: str | None, output: Path) -> None:
    """Run or resume the study. Exit with status 2 after a `GraphscoreError` or a failed cell."""
    options = {"client": Address(scheduler).connect} if scheduler else {"workers": 2}
    try:
        results = gs.run_study(config, store, progress=False, **options)
    except gs.GraphscoreError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    if (results["status"] == "failed").any():  # the run has logged the reason
        sys.exit(2)
    output.write_text(json.dumps(study.extract_values(results)))


async def _serve(create_server: Callable[[], Any]) -> None:
    async with create_server() as server:
        await server.finished()
