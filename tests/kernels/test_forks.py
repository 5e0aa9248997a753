import os
import signal
import sys
import threading
import time

import psutil
import pytest

from graphscore.kernels import forks
from graphscore.kernels.forks import ForkedCall

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are used only on Linux")


def call_function(function, **options):
    with ForkedCall(function, **options) as call:
        return call.get_result()


@pytest.mark.parametrize("use_fork", [False, True])
def test_only_a_fork_prepares_and_has_another_process_id(use_fork):
    prepared = []
    pid, count = call_function(
        lambda: (os.getpid(), len(prepared)), prepare=lambda: prepared.append(1), use_fork=use_fork
    )
    assert (pid != os.getpid(), count, prepared) == (use_fork, use_fork, [])


def test_error_is_raised_in_the_parent():
    with pytest.raises(ZeroDivisionError):
        call_function(lambda: 1 / 0)


def test_parent_calls_the_function_of_a_killed_fork():
    pid = call_function(os.getpid, prepare=lambda: os.kill(os.getpid(), signal.SIGKILL))
    assert pid == os.getpid()


def test_exit_kills_the_fork():
    children = psutil.Process().children()
    with ForkedCall(os.getpid, lambda: time.sleep(600)):
        (child,) = set(psutil.Process().children()) - set(children)
    assert not child.is_running()


@pytest.mark.parametrize(
    ("is_enabled", "thread_count", "available_bytes", "expected"),
    [(True, 1, 10**11, 3), (False, 1, 10**11, 0), (True, 2, 10**11, 0), (True, 1, 10**8, 0)],
)
def test_available_forks(monkeypatch, is_enabled, thread_count, available_bytes, expected):
    monkeypatch.setattr(forks, "is_enabled", is_enabled)
    monkeypatch.setattr(forks, "get_available_memory", lambda: available_bytes)
    monkeypatch.setattr(threading, "active_count", lambda: thread_count)
    monkeypatch.setattr("graphscore.kernels.threads.resolve_thread_count", lambda _: 4)
    assert forks.count_available_forks() == expected
