"""An object whose arrays are in a file, of which each machine of a cluster has one copy."""

import mmap
import os
import pickle
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from distributed import Worker
from distributed.diskutils import WorkSpace

from graphscore.errors import LimitError
from graphscore.grid.array_files import TRANSFER_BYTES, Span, load_mapped, write_buffers
from graphscore.grid.errors import TaskLostError
from graphscore.grid.liveness import ClusterMonitor


@dataclass(frozen=True)
class SharedObject[Value]:
    """A small reference to the object, which tasks can take as an argument."""

    header: bytes
    """The object's pickle, without the data of its arrays."""
    spans: list[Span]
    paths: tuple[str, ...]
    """The client's file, and the copies that workers have received."""

    @classmethod
    @contextmanager
    def create(cls, value: Value) -> Iterator[Self]:
        """Write the arrays of `value` to a private temporary file, and delete it on exit."""
        buffers: list[pickle.PickleBuffer] = []
        header = pickle.dumps(value, 5, buffer_callback=buffers.append)
        with ExitStack() as stack:
            try:
                # A workspace also deletes the directories of processes that were killed.
                workspace = WorkSpace(str(Path(tempfile.gettempdir(), "dask-scratch-space")))
                directory = workspace.new_work_dir(prefix="graphscore-")
                stack.callback(directory.release)
                with (path := Path(directory.dir_path, uuid.uuid4().hex)).open("wb") as file:
                    spans = write_buffers(file, buffers)
            except OSError as error:
                raise LimitError(
                    f"cannot write the workers' data to {tempfile.gettempdir()}, which TMPDIR "
                    f"selects: {error.strerror}"
                ) from None
            yield cls(header, spans, (str(path),))

    def load(self) -> tuple[Value, Callable[[], None]]:
        """Map the object, and return it with a function that releases its resident pages."""
        if (path := self._find_path()) is None:
            raise TaskLostError("a worker has not received the data")
        with Path(path).open("r+b") as file:
            mapping = mmap.mmap(file.fileno(), 0)

        def release_pages() -> None:
            if sys.platform != "win32":
                mapping.madvise(mmap.MADV_DONTNEED)

        return load_mapped(self.header, mapping, self.spans), release_pages

    def distribute(self, client: Any, monitor: ClusterMonitor) -> Self:
        """Copy the file to one worker of each machine that has none; return the new reference."""
        shared = self
        while True:
            paths_by_worker = monitor.call(client.run, shared._find_path, on_error="ignore")
            if not (
                workers := [worker for worker, path in paths_by_worker.items() if path is None]
            ):
                return shared
            copy_path = shared._send_file(client, monitor, workers[0])
            shared = replace(shared, paths=(*shared.paths, copy_path))

    def delete_copy(self, dask_worker: Worker) -> None:
        """Delete the worker's copy, if it has one."""
        shutil.rmtree(self._get_copy_path(dask_worker).parent, ignore_errors=True)

    def _find_path(self) -> str | None:
        return next((path for path in self.paths if os.access(path, os.R_OK | os.W_OK)), None)

    def _get_copy_path(self, worker: Worker) -> Path:
        name = Path(self.paths[0]).name
        return Path(worker.local_directory, f"graphscore-{name}", name)

    def _send_file(self, client: Any, monitor: ClusterMonitor, worker: str) -> str:
        with Path(self.paths[0]).open("rb") as file:
            while True:
                offset, data = file.tell(), file.read(TRANSFER_BYTES)
                arguments = self._receive_block, offset, data
                outcomes = monitor.call(client.run, *arguments, workers=[worker])
                if not data:
                    return outcomes[worker]

    def _receive_block(self, offset: int, data: bytes, dask_worker: Worker) -> str:
        """Append `data` to the worker's copy. Empty `data` completes the copy."""
        path = self._get_copy_path(dask_worker)
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            with path.with_suffix(".partial").open("r+b" if offset else "wb") as file:
                file.seek(offset)
                file.write(data)
        except OSError as error:
            raise LimitError(
                f"a worker cannot write its data to {dask_worker.local_directory}, which its "
                f"--local-directory selects: {error.strerror}"
            ) from None
        if not data:
            path.with_suffix(".partial").replace(path)
        return str(path)
