"""Provides a candidate's vectors from the store, from a cache, or by computing them."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from graphscore.errors import StoreError
from graphscore.graphs.graph import Graph
from graphscore.limits import get_available_memory
from graphscore.logging_utils import logger
from graphscore.store import artifacts
from graphscore.store.artifacts import TimedVectors
from graphscore.store.checksums import DamagedFileError
from graphscore.store.store import Store
from graphscore.studies.candidates import Candidate

_MAX_CACHE_BYTES, _MAX_CACHE_FRACTION = 2**30, 1 / 8
_MAX_SAVE_ATTEMPTS = 3


class _VectorCache:
    """The most recently added vectors, up to `_MAX_CACHE_FRACTION` of the available memory."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, TimedVectors] = OrderedDict()
        self._byte_count, self._lock = 0, threading.RLock()

    def get(self, key: str) -> TimedVectors | None:
        return self._entries.get(key)

    def add(self, key: str, entry: TimedVectors) -> None:
        with self._lock:
            self.discard(key)
            self._entries[key] = entry
            self._byte_count += entry.vectors.nbytes
            usable_bytes = get_available_memory() + self._byte_count
            while self._byte_count > min(_MAX_CACHE_BYTES, _MAX_CACHE_FRACTION * usable_bytes):
                self.discard(next(iter(self._entries)))

    def discard(self, key: str) -> None:
        with self._lock:
            if (entry := self._entries.pop(key, None)) is not None:
                self._byte_count -= entry.vectors.nbytes

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._byte_count = 0


_cache = _VectorCache()
_key_locks_lock = threading.Lock()
_key_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class VectorProvider:
    """Computes each embedding once, as far as the store and this process's cache allow."""

    store: Store | None
    keep: bool
    """Whether new vectors are saved to the store."""
    use_cache: bool
    """Whether vectors that are not saved are cached, because later cells may read them."""

    def get_vectors(
        self,
        candidate: Candidate,
        graph: Graph,
        graph_key: str,
        seed: int,
        save: bool = True,
        threads: int = 1,
    ) -> TimedVectors:
        """Return the candidate's vectors, which the caller must not modify.

        Without `save`, new vectors are left to their own cell to save, if the study has one.
        """
        key = candidate.get_embedding_key(graph_key, seed)
        with _key_locks_lock:
            key_lock = _key_locks.setdefault(key, threading.Lock())
        with key_lock:
            if stored := self._load_if_intact(key):
                _cache.discard(key)
                return stored
            arguments = candidate, graph, graph_key, seed, save, threads
            result = _cache.get(key) or self._compute_vectors(*arguments)
            if not (self.store and self.keep and save):
                if self.use_cache or not save:
                    _cache.add(key, result)
                return result
            _cache.discard(key)
            trained_on = candidate.get_training_nodes(graph, seed)
            attributes: dict[str, Any] = {"algorithm": candidate.name, "seed": seed}
            attributes["similarity"] = candidate.vector_similarity
            for _ in range(_MAX_SAVE_ATTEMPTS):
                # If another process has saved first, the metrics must describe its vectors.
                if stored := self._load_if_intact(key):
                    return stored
                contents = result, graph.nodes, trained_on
                if artifacts.save_embedding(self.store, key, *contents, **attributes):
                    return result
            url = self.store.get_url(artifacts.get_embedding_path(key))
            raise StoreError(f"{url} was damaged after each of {_MAX_SAVE_ATTEMPTS} writes")

    def _load_if_intact(self, key: str) -> TimedVectors | None:
        """Return the stored vectors, or remove them if they are damaged."""
        if self.store is None or not artifacts.has_embedding(self.store, key):
            return None
        try:
            return artifacts.load_timed_vectors(self.store, key)
        except DamagedFileError as error:
            logger.warning(f"{error.description}; recomputing it")
            self.store.remove(artifacts.get_embedding_path(key))
            return None

    def _compute_vectors(
        self,
        candidate: Candidate,
        graph: Graph,
        graph_key: str,
        seed: int,
        save: bool,
        threads: int,
    ) -> TimedVectors:
        parents = [
            self.get_vectors(parent, graph, graph_key, seed, save, threads)
            for parent in candidate.get_needed_parents(graph.n_nodes)
        ]
        candidate.warm_up(graph)
        start = time.perf_counter()
        vectors = candidate.compute_vectors(
            graph, seed, [parent.vectors for parent in parents], threads
        )
        seconds = time.perf_counter() - start + sum(parent.seconds for parent in parents)
        return TimedVectors(vectors, seconds, artifacts.compute_vector_checksum(vectors))


def clear_vector_cache() -> None:
    """Free the vectors that this process has cached."""
    _cache.clear()
