"""The one check of a worker: graphscore's source, the store, and what users' code requires."""

import functools
import hashlib
import importlib
import io
import itertools
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, Self

import cloudpickle

import graphscore
from graphscore.errors import StoreError
from graphscore.grid.bytecode import iter_imports

if TYPE_CHECKING:
    from graphscore.store.store import Store


class WorkerError(StoreError):
    """A worker cannot take part in the run."""


@functools.cache
def get_build_id() -> str:
    """Return the version with a hash of the source, since unreleased checkouts share a version."""
    digest = hashlib.sha256()
    for path in sorted(Path(graphscore.__file__).parent.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_text(encoding="utf-8").encode())
    return f"{graphscore.__version__} (source {digest.hexdigest()[:8]})"


def get_python_version() -> str:
    """Return the major and minor version, which determine the bytecode format."""
    return f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class Handshake:
    """What the client expects of each worker."""

    build_id: str
    store_location: str | None = None
    store_id: str | None = None
    python_version: str | None = None
    """None unless bytecode is sent, as for a function that a script or a notebook defines."""
    modules: frozenset[tuple[str, str | None]] = frozenset()
    """The modules that users' code imports, each with its hash unless it is installed."""

    @classmethod
    def create(cls, store: Store | None) -> Self:
        """Describe this process and `store`."""
        if store is None:
            return cls(get_build_id())
        return cls(get_build_id(), store.location, store.read_marker().id)

    def add_requirements(self, values: Iterable[object]) -> Self:
        """Return a handshake that also covers unpickling and running `values`."""
        pickler = _RecordingPickler()
        for value in values:
            try:
                pickler.dump(value)
            except Exception as error:  # `__reduce__` can raise any type
                raise WorkerError(f"cannot send {value!r} to the workers: {error}") from None
        return replace(
            self,
            python_version=get_python_version() if pickler.has_bytecode else self.python_version,
            modules=self.modules | {(name, _hash_module(name)) for name in pickler.module_names},
        )

    def verify(self) -> None:
        """Raise `WorkerError` unless the current process matches."""
        _verify_handshake(self)


class _RecordingPickler(cloudpickle.Pickler):
    """Records whether it pickles bytecode, and which third-party modules it refers to."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.has_bytecode = False
        self.module_names: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        reduction = super().reducer_override(obj)
        if isinstance(obj, CodeType):
            self.has_bytecode = True
            self._record_imports(obj, None)
        elif isinstance(obj, ModuleType):
            self._record_module(obj.__name__)
        elif isinstance(obj, type | FunctionType) and reduction is NotImplemented:
            self._record_module(obj.__module__)
        return reduction

    def _record_module(self, name: str) -> None:
        packages_by_value = cloudpickle.list_registry_pickle_by_value()
        is_sent = any(f"{name}.".startswith(f"{package}.") for package in packages_by_value)
        is_shared = name.partition(".")[0] in {"graphscore", "__main__", *sys.stdlib_module_names}
        if name not in sys.modules or name in self.module_names or is_sent or is_shared:
            return
        self.module_names.add(name)
        if _hash_module(name) and (spec := sys.modules[name].__spec__) and spec.origin:
            with suppress(OSError, SyntaxError):  # the file has changed since its import
                code = compile(Path(spec.origin).read_bytes(), spec.origin, "exec")
                self._record_imports(code, spec.parent)

    def _record_imports(self, code: CodeType, package: str | None) -> None:
        """Record the user's modules that `code` imports, which its pickle does not name."""
        for module, from_names in iter_imports(code, package):
            parents = itertools.accumulate(module.split("."), "{}.{}".format)
            for name in *parents, *(f"{module}.{member}" for member in from_names):
                if name in sys.modules and _hash_module(name):
                    self._record_module(name)


def _hash_module(name: str) -> str | None:
    path = Path(getattr(sys.modules[name], "__file__", None) or "")
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return None if is_installed else _hash_source(path)


def _hash_source(path: Path) -> str | None:
    if path.suffix != ".py" or not path.is_file():
        return None
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


@functools.cache
def _import_and_hash(name: str) -> str | None:
    """Hash only once, because a worker keeps running the imported code after the file changes."""
    importlib.invalidate_caches()
    return _hash_source(Path(getattr(importlib.import_module(name), "__file__", None) or ""))


@functools.lru_cache(maxsize=8)
def _verify_handshake(expected: Handshake) -> None:
    worker = f"a worker on {socket.gethostname()}"
    if expected.build_id != get_build_id():
        raise WorkerError(
            f"{worker} runs graphscore {get_build_id()} and this machine {expected.build_id}; "
            "install the same version on both, and restart the workers"
        )
    if expected.python_version not in {None, get_python_version()}:
        raise WorkerError(
            f"{worker} runs Python {get_python_version()} and this machine Python "
            f"{expected.python_version}, so it cannot run a function defined in this process; use "
            "the same version on both, or move the function to a module that the workers have"
        )
    for name, expected_hash in sorted(expected.modules, key=str):
        try:
            actual_hash = _import_and_hash(name)
        except Exception as error:  # an import runs arbitrary code
            raise WorkerError(
                f"{worker} cannot import the module {name} ({error}); install it on every worker"
            ) from None
        if None not in {expected_hash, actual_hash} and expected_hash != actual_hash:
            raise WorkerError(
                f"{worker} has other source code for the module {name} than this machine; "
                "install the same version on both, and restart the workers"
            )
    if expected.store_location is not None:
        _verify_store(worker, expected.store_location, expected.store_id)


def _verify_store(worker: str, location: str, store_id: str | None) -> None:
    from graphscore.store.store import Store

    try:
        is_same = Store(location).read_marker().id == store_id
        reason = "" if is_same else "the store at that location has another id"
    except Exception as error:  # each file system has its own error types
        reason = str(error)
    if reason:
        raise WorkerError(
            f"{worker} cannot see the store {location} ({reason}); "
            "use a directory that every machine mounts at the same path, or an s3:// URL"
        )
