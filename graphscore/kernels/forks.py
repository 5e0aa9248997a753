"""Calls in forked processes, which give work that holds the GIL to idle cores.

A fork shares its parent's imports, so it starts in milliseconds. It is unsafe in an unknown host
process, so only the command line enables it.
"""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from graphscore.limits import get_available_memory

_BYTES_PER_FORK = 1_000_000_000
"""Several times the memory of a fork, so that forks do not compete with their parent for it."""

is_enabled = False


def count_available_forks() -> int:
    """Return how many forks have a core and memory besides this process's; 0 if it is unsafe."""
    from graphscore.kernels.threads import resolve_thread_count

    if not is_enabled or sys.platform != "linux" or threading.active_count() > 1:
        return 0
    return min(resolve_thread_count(None) - 1, get_available_memory() // _BYTES_PER_FORK)


class ForkedCall[Result]:
    """A context in which a fork calls `prepare` at once, and `function` after `start`.

    If `use_fork` is False or the fork fails for any reason, `get_result` calls `function` in this
    process, so it must be idempotent.
    """

    def __init__(
        self,
        function: Callable[[], Result],
        prepare: Callable[[], object] = lambda: None,
        use_fork: bool = True,
    ) -> None:
        self._function, self._prepare, self._use_fork = function, prepare, use_fork
        self._pid: int | None = None
        self._is_started = False

    def __enter__(self) -> Self:
        from multiprocessing import Pipe

        self._connection, child_connection = Pipe()
        # The warning counts the idle threads of Arrow and OpenBLAS, which have fork handlers.
        with suppress(OSError), warnings.catch_warnings(action="ignore"):
            self._pid = os.fork() if self._use_fork else None
        if self._pid == 0:
            try:
                self._connection.close()  # so that `recv` fails if the parent is killed
                self._prepare()
                child_connection.recv()
                child_connection.send(self._function())
            finally:
                os._exit(0)
        child_connection.close()
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()
        if self._pid:
            with suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)

    def start(self) -> None:
        """Let the fork call `function`. Further calls have no effect."""
        if not self._is_started:
            self._is_started = True
            with suppress(OSError):
                self._connection.send(None)

    def get_result(self) -> Result:
        """Wait for the result of `function`. Call it only once."""
        self.start()
        with suppress(EOFError, OSError):
            return self._connection.recv()
        return self._function()
