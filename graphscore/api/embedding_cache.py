"""The vectors that a `NodeEmbedder` shares with its clones."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

_MAX_BYTES = 2**30


class EmbeddingCache:
    """A thread-safe LRU cache that always keeps its last entry. It is pickled as empty."""

    def __init__(self) -> None:
        self._entries: list[tuple[tuple[object, ...], object, xr.DataArray]] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def get_or_compute(
        self, key: tuple[object, ...], source: object, compute: Callable[[], xr.DataArray]
    ) -> xr.DataArray:
        """Return the vectors of an equal `key` and the identical `source`, computing them once."""
        with self._lock:
            for index, entry in enumerate(self._entries):
                with suppress(ValueError):  # Distinct arrays in the keys have no truth value.
                    if entry[1] is source and entry[0] == key:
                        self._entries.append(self._entries.pop(index))
                        return entry[2]
            self._entries.append((key, source, compute()))
            while sum(entry[2].nbytes for entry in self._entries[:-1]) > _MAX_BYTES:
                del self._entries[0]
            return self._entries[-1][2]
