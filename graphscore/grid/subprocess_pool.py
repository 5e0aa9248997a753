"""Calls functions in subprocesses, which can be killed at a timeout and can crash in isolation.

Dask's workers may not start `multiprocessing` children, which would also need a main guard, so
these are plain subprocesses. They are reused, so only the first call pays for the imports.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle
import psutil

from graphscore.errors import GraphscoreError, StoreError
from graphscore.grid.errors import KILL_HINT
from graphscore.grid.liveness import POLL_SECONDS, Stopwatch, get_timeout
from graphscore.limits import translate_memory_errors

_MAX_ATTEMPTS = 3
"""A process can be killed for another reason than its call, so one death does not fail the call."""


class SubprocessError(GraphscoreError):
    """The call exceeded its timeout, or its process died."""


class _CrashError(SubprocessError):
    """The process died."""


class _Subprocess:
    def __init__(self) -> None:
        self.is_busy = True
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def call(self, timeout: float | None, request: bytes) -> tuple[bool, Any]:
        is_started, is_finished, timed_out = (threading.Event() for _ in range(3))
        stop_timeout = get_timeout("worker")

        def kill_when_due() -> None:
            """Enforce `timeout`, and the worker timeout on a process that a signal stopped."""
            running_seconds = stopped_seconds = previous_seconds = 0.0
            stopwatch = Stopwatch()
            with suppress(psutil.Error):
                process = psutil.Process(self.process.pid)
                while not is_finished.wait(POLL_SECONDS / 2):
                    elapsed = stopwatch.poll() - previous_seconds
                    previous_seconds += elapsed
                    if process.status() == psutil.STATUS_STOPPED:
                        stopped_seconds += elapsed
                    else:
                        stopped_seconds = 0.0
                        running_seconds += elapsed * is_started.is_set()
                    if timeout is not None and running_seconds > timeout:
                        timed_out.set()
                    if timed_out.is_set() or stopped_seconds > stop_timeout:
                        self.process.kill()
                        return

        watchdog = threading.Thread(target=kill_when_due, daemon=True)
        watchdog.start()
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            pickle.load(self.process.stdout)  # sent after the imports, which are not timed
            is_started.set()
            return pickle.loads(pickle.load(self.process.stdout))
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            status = _format_exit_status(self.stop())
            if timed_out.is_set():
                raise SubprocessError(f"exceeded the time limit of {timeout:g} s") from None
            raise _CrashError(f"killed its worker process ({status})") from None
        finally:
            is_finished.set()
            watchdog.join()
            if timed_out.is_set():
                self.stop()

    def stop(self) -> int:
        self.process.kill()
        with suppress(OSError):
            self.process.stdin.close()
        return self.process.wait()


_pools: dict[str, list[_Subprocess]] = defaultdict(list)
_pools_lock = threading.Lock()
_stopped_run_ids: set[str] = set()


def call_in_subprocess[Result](
    run_id: str, timeout: float | None, function: Callable[..., Result], *arguments: object
) -> Result:
    """Return `function(*arguments)`, computed in a subprocess of the pool `run_id`."""
    request = cloudpickle.dumps((function, arguments))
    for _ in range(_MAX_ATTEMPTS - 1):
        with suppress(_CrashError):
            return _send_request(run_id, timeout, request)
    return _send_request(run_id, timeout, request)


def _send_request(run_id: str, timeout: float | None, request: bytes) -> Any:
    with _pools_lock:
        if run_id in _stopped_run_ids:
            raise StoreError("the run has ended")
        pool = _pools[run_id] = [child for child in _pools[run_id] if child.process.poll() is None]
        child = next((child for child in pool if not child.is_busy), None)
        if child is None:
            pool.append(child := _Subprocess())
        child.is_busy = True
    succeeded, result = child.call(timeout, request)
    child.is_busy = False
    if not succeeded:
        raise result
    return result


def stop_subprocesses(run_id: str) -> None:
    """Kill the subprocesses of the pool `run_id`."""
    with _pools_lock:
        _stopped_run_ids.add(run_id)
        for child in _pools.pop(run_id, []):
            child.stop()


def _format_exit_status(return_code: int) -> str:
    if return_code >= 0:
        return f"exit code {return_code}"
    hint = f", {KILL_HINT}" if -return_code == signal.SIGKILL else ""
    return f"signal {-return_code}: {signal.strsignal(-return_code)}{hint}"


def _serve_requests() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # output of the called function must not corrupt the replies
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read_requests() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(0)  # the parent has exited, so no result can be delivered

    def send_reply(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    threading.Thread(target=read_requests, daemon=True).start()
    while True:
        request = requests.get()
        try:
            try:
                function, arguments = pickle.loads(request)
            finally:
                send_reply("started")
            with translate_memory_errors("the cell"):
                reply = True, function(*arguments)
        except GraphscoreError as error:
            reply = False, error
        except Exception as error:  # not every exception can be pickled
            reply = False, GraphscoreError(f"{type(error).__name__}: {error}")
        send_reply(cloudpickle.dumps(reply))


if __name__ == "__main__":
    _serve_requests()
