"""A cluster whose processes are restarted as an orchestrator would, and the faults to inject."""

import logging
import multiprocessing
import os
import random
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from experiments.faults import network, processes
from experiments.faults.processes import Host
from experiments.faults.study import DIRECTORY_VARIABLE

_CONTEXT = multiprocessing.get_context("forkserver")


class Testbed:
    """Owns every process of the experiment, and signals no other."""

    def __init__(self, directory: Path, hosts: list[Host], rng: random.Random) -> None:
        _CONTEXT.set_forkserver_preload(["experiments.faults.preload"])
        self.directory, self.hosts, self._rng = directory, hosts, rng
        self._environment = {DIRECTORY_VARIABLE: str(directory)}
        self._scheduler_port, self._s3_port = _find_free_port(), _find_free_port()
        self.scheduler_address = f"tcp://{hosts[0].address}:{self._scheduler_port}"
        self.processes: dict[str, Any] = {}
        self._s3_server: Any = None
        (directory / "progress").touch()
        (directory / "stores").mkdir()

    def start_process(
        self, name: str, host: Host, function: Callable[..., None], *arguments: object
    ) -> None:
        """Start `function` under `name`, unless that process still runs."""
        if name in self.processes and self.processes[name].is_alive():
            return
        arguments = host, self._environment, function, *arguments
        self.processes[name] = _CONTEXT.Process(target=processes.run_process, args=arguments)
        self.processes[name].start()

    def start_cluster(self) -> None:
        """Start the scheduler and one worker per host, if they do not run."""
        first = self.hosts[0]
        self.start_process("scheduler", first, processes.run_scheduler, first, self._scheduler_port)
        for index, host in enumerate(self.hosts):
            name = f"nanny {index}"
            self.start_process(name, host, processes.run_nanny, host, self.scheduler_address)

    def start_s3(self) -> None:
        """Serve the bucket `studies` on loopback, if it is not served. It survives restarts."""
        import s3fs
        from moto.server import ThreadedMotoServer

        if self._s3_server is not None:
            return
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._s3_server = ThreadedMotoServer("127.0.0.1", self._s3_port, verbose=False)
        self._s3_server.start()
        with suppress(FileExistsError):
            s3fs.S3FileSystem().mkdir("studies")

    def configure_s3(self) -> None:
        """Point this process and all later children at the loopback server."""
        variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._s3_port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
        }
        self._environment |= variables
        os.environ.update(variables)

    def close(self) -> None:
        """Kill every process, and stop the S3 server."""
        for name in self.processes:
            self._signal_tree(name, signal.SIGKILL)
            self.processes[name].join()
        if self._s3_server is not None:
            self._s3_server.stop()

    def inject_fault(self, kind: str, store: str) -> bool:
        """Inject one fault, and return whether it found a target."""
        rng, timeout = self._rng, processes.WORKER_TIMEOUT_SECONDS
        nanny = f"nanny {rng.randrange(len(self.hosts))}"
        match kind.split():
            case ["kill" | "stop" as action, "worker"]:
                # The target is the worker or one of its subprocesses. Nothing resumes it.
                targets = self._list_tree(nanny)[1:]
                number = signal.SIGKILL if action == "kill" else signal.SIGSTOP
                return bool(targets) and _send_signal(rng.choice(targets), number)
            case ["kill", "nanny"]:
                return any(_send_signal(p, signal.SIGKILL) for p in self._list_tree(nanny)[:1])
            case ["kill", name]:
                return self._signal_tree(name, signal.SIGKILL)
            case ["stop", name]:
                name = nanny if name == "nanny" else name
                has_target = self._signal_tree(name, signal.SIGSTOP)
                time.sleep(rng.uniform(0.1, 3) * timeout)
                self._signal_tree(name, signal.SIGCONT)
                return has_target
            case ["drop", "S3"]:
                self._s3_server.stop()
                self._s3_server = None
                time.sleep(rng.uniform(0.5, 5))
                self.start_s3()
            case ["fail", "write"]:
                return self._fail_next_write()
            case ["flip", "bit"]:
                return self._flip_bit(store)
            case ["partition", "hosts"] | ["lose", "packets"]:
                percent = 100 if kind == "partition hosts" else rng.choice([10, 30])
                with network.drop_packets(self.hosts, percent):
                    time.sleep(rng.choice([1, 3, 8]) * timeout)
            case _:
                raise ValueError(f"unknown fault {kind!r}")
        return True

    def _fail_next_write(self) -> bool:
        token = self.directory / "fail-write"
        token.touch()
        deadline = time.monotonic() + 2
        while token.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        with suppress(FileNotFoundError):
            token.unlink()
            return False
        return True

    def _flip_bit(self, store: str) -> bool:
        import fsspec

        fs, root = fsspec.url_to_fs(store, use_listings_cache=False)
        with suppress(FileNotFoundError, IndexError):
            # Choose the top-level entry first, so that the many files of vectors do not dominate.
            entry = self._rng.choice(sorted(fs.ls(root, detail=False)))
            path = self._rng.choice(sorted(fs.find(entry)))
            if store.startswith("s3://"):
                fs.pipe_file(path, self._corrupt(fs.cat_file(path)))
                return True
            with Path(path).open("r+b") as file:
                content = self._corrupt(file.read())
                file.seek(0)
                file.write(content)
            return True
        return False

    def _corrupt(self, content: bytes) -> bytes:
        corrupted = bytearray(content)
        corrupted[self._rng.choice(range(len(content)))] ^= 1 << self._rng.randrange(8)
        return bytes(corrupted)

    def _list_tree(self, name: str) -> list[psutil.Process]:
        if self.processes[name].is_alive():
            with suppress(psutil.Error):
                root = psutil.Process(self.processes[name].pid)
                return [root, *root.children(recursive=True)]
        return []

    def _signal_tree(self, name: str, number: int) -> bool:
        return sum(_send_signal(process, number) for process in self._list_tree(name)) > 0


def _send_signal(process: psutil.Process, number: int) -> bool:
    with suppress(psutil.Error):
        process.send_signal(number)
        return True
    return False


def _find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
