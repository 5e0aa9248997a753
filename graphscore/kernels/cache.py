"""A disk cache of compiled kernels that tolerates damaged files and concurrent writers."""

import hashlib
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_DIGEST_BYTES = hashlib.sha256().digest_size


class ChecksummedCache(FunctionCache):
    """numba's cache with another file format: one checksummed file per signature, and no index.

    numba passes damaged machine code to LLVM, which aborts the process, and concurrent writers of
    its index can pair a signature with the code of another.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _EntryFiles(Path(self.cache_path), self._impl.filename_base)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load machine code, which needs numba's runtime but not the compiler's slow imports."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


class _EntryFiles:
    def __init__(self, directory: Path, prefix: str) -> None:
        self._directory, self._prefix = directory, prefix

    def load(self, key: object) -> object:
        """Return the entry, or None if it is missing or damaged, so that numba compiles it."""
        with suppress(OSError):
            content = self._get_path(key).read_bytes()
            digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if hashlib.sha256(payload).digest() == digest:
                stored_key, entry = pickle.loads(payload)
                return entry if stored_key == key else None
        return None

    def save(self, key: object, entry: object) -> None:
        """Write the entry atomically. A failed write only costs a later compilation."""
        payload = dumps((key, entry))
        temporary_path = self._directory / f"{uuid.uuid4().hex}.tmp"
        with suppress(OSError):
            try:
                temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary_path.replace(self._get_path(key))
            finally:
                temporary_path.unlink(missing_ok=True)

    def flush(self) -> None:
        """Delete the function's entries."""
        for path in self._directory.glob(f"{self._prefix}.*.kernel"):
            path.unlink(missing_ok=True)

    def _get_path(self, key: object) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return self._directory / f"{self._prefix}.{digest}.kernel"
