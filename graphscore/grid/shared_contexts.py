"""Large contexts, of which the workers of a machine and their subprocesses map one copy.

The worker that prepares a context writes it to a temporary file without a name, which other
processes open through Linux's `/proc/PID/fd`. The kernel therefore deletes the file however the
run ends. On each other machine, one worker downloads it into a file of the same kind.
"""

import asyncio
import mmap
import os
import pickle
import shutil
import sys
import tempfile
import uuid
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import cloudpickle
from filelock import FileLock

from graphscore.errors import LimitError
from graphscore.grid.array_files import TRANSFER_BYTES, Span, load_mapped, write_buffers
from graphscore.grid.errors import WORKER_DEATH, TaskLostError

MIN_SHARED_BYTES = 2**24 if sys.platform == "linux" else float("inf")
"""A context with fewer bytes in arrays is copied to each worker."""
_POLL_SECONDS = 1.0

_retained_files: dict[bytes, IO[bytes]] = {}
"""The files that this worker has written, by token."""


@dataclass(frozen=True)
class _ContextFile:
    """A file that this process has open, which a subprocess unpickles as the context."""

    path: str
    spans: list[Span]
    """The pickle, followed by its buffers."""

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return _map_context, (self.path, self.spans)


def _map_context(path: str, spans: list[Span]) -> object:
    """Load a context whose arrays are copy-on-write, so that no job can modify another's."""
    with Path(path).open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return load_mapped(mapping[slice(*spans[0])], mapping, spans[1:])


@dataclass(frozen=True)
class SharedContext:
    """The small reference that Dask stores and transfers in place of a context."""

    token: bytes
    """The file's first bytes, which identify it after a process id or descriptor is reused."""
    spans: list[Span]
    task_key: str
    """The task whose result this is. The files exist as long as that result does."""
    owner_address: str
    owner_path: str

    @contextmanager
    def open(self, run_directory: Path, for_subprocess: bool) -> Iterator[object]:
        """Yield the context, or raise `TaskLostError` if this machine cannot obtain it."""
        own_file = _retained_files.get(self.token)
        file = self._open_path(_get_path(own_file) if own_file else self.owner_path)
        with file or self._open_downloaded(run_directory) as file:
            yield (_ContextFile if for_subprocess else _map_context)(_get_path(file), self.spans)

    def _open_path(self, path: Path | str) -> IO[bytes] | None:
        with suppress(OSError), ExitStack() as stack:
            if Path(path).is_file():
                file = stack.enter_context(Path(path).open("rb"))
                if file.read(len(self.token)) == self.token:
                    stack.pop_all()
                    return file
        return None

    def _open_downloaded(self, run_directory: Path) -> IO[bytes]:
        run_directory.mkdir(mode=0o700, exist_ok=True)
        link = run_directory / self.token.hex()
        with FileLock(link.with_suffix(".lock")), ExitStack() as stack:
            if existing_file := self._open_path(link):
                return existing_file
            file = stack.enter_context(_create_file(self.spans[-1][1]))
            while file.tell() < self.spans[-1][1]:
                request = self._fetch_block(_get_worker(), file.tell())
                file.write(_submit_coroutine(request).result())
            file.flush()
            link.unlink(missing_ok=True)
            link.symlink_to(_get_path(file))
            opened_file = link.open("rb")
            self._retain_file(file)
            stack.pop_all()
            return opened_file

    async def _fetch_block(self, worker: Any, offset: int) -> bytes:
        """Wait for the owner while the scheduler lists it, which `liveness` bounds."""
        owner = self.owner_address
        arguments = pickle.dumps((self.token, offset))
        request = asyncio.ensure_future(
            worker.rpc(owner).run(function=pickle.dumps(_read_block), args=arguments)
        )
        with suppress(OSError):
            while await worker.scheduler.ncores(workers=[owner]):
                if (await asyncio.wait([request], timeout=_POLL_SECONDS))[0]:
                    if block := request.result().get("result"):
                        return block
                    break
        request.cancel()
        raise TaskLostError(f"the prepared graph was lost when {WORKER_DEATH}", death_count=1)

    def _retain_file(self, file: IO[bytes]) -> None:
        """Keep `file` open until the client releases the task's result, or disconnects."""
        worker, key = _get_worker(), self.task_key

        async def close_when_released() -> None:
            try:
                while key in worker.state.tasks or await has_replica():
                    await asyncio.sleep(_POLL_SECONDS)
            finally:
                _retained_files.pop(self.token).close()

        async def has_replica() -> bool:
            with suppress(OSError):
                return bool((await worker.scheduler.who_has(keys=[key]))[key])
            return True

        _retained_files[self.token] = file
        _submit_coroutine(close_when_released())


def share_context(context: object) -> object:
    """Return a `SharedContext`, or `context` if it is small or no file can be written.

    Call it in the Dask task that returns the result.
    """
    buffers: list[pickle.PickleBuffer] = []
    header = cloudpickle.dumps(context, 5, buffer_callback=buffers.append)
    byte_count = sum(buffer.raw().nbytes for buffer in buffers)
    if byte_count < MIN_SHARED_BYTES:
        return context
    with suppress(OSError, LimitError), ExitStack() as stack:
        file = stack.enter_context(_create_file(len(header) + byte_count))
        file.write(token := uuid.uuid4().bytes)
        spans, worker = write_buffers(file, [pickle.PickleBuffer(header), *buffers]), _get_worker()
        shared = SharedContext(
            token, spans, worker.get_current_task(), worker.address, _get_path(file)
        )
        shared._retain_file(file)
        stack.pop_all()
        return shared
    return context


def _create_file(byte_count: int) -> IO[bytes]:
    for directory in tempfile.gettempdir(), "/dev/shm":
        with suppress(OSError):
            if 2 * byte_count < shutil.disk_usage(directory).free:
                return tempfile.TemporaryFile(prefix="graphscore-", dir=directory)
    raise LimitError(
        f"a worker has no space for the graph in {tempfile.gettempdir()}, which TMPDIR selects"
    )


def _read_block(token: bytes, offset: int) -> bytes:
    file = _retained_files.get(token)
    return os.pread(file.fileno(), TRANSFER_BYTES, offset) if file else b""


def _get_path(file: IO[bytes]) -> str:
    return f"/proc/{os.getpid()}/fd/{file.fileno()}"


def _get_worker() -> Any:
    return sys.modules["distributed"].get_worker()


def _submit_coroutine(coroutine: Coroutine[Any, Any, Any]) -> Any:
    return asyncio.run_coroutine_threadsafe(coroutine, _get_worker().loop.asyncio_loop)
