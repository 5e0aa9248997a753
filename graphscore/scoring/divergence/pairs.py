"""Sums of a model over node pairs, independent of how the pairs are selected and scheduled."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from graphscore.limits import check_memory
from graphscore.scoring.divergence.distances import CHUNK, LEAF, allocate_leaf_rows
from graphscore.scoring.divergence.listed_pairs import BATCH_SIZE, ListedPairs, sum_listed_pairs
from graphscore.scoring.divergence.paging import Paging, generate_squared_distances
from graphscore.scoring.divergence.pair_kernels import (
    EMPTY,
    HAS_LOGS,
    HAS_SQUARES,
    ONE_CHUNK,
    sum_leaves,
)
from graphscore.scoring.divergence.preconditioner import estimate_step_bytes


class Model(NamedTuple):
    """The model p_ij = 2^(log_t[0, i] + log_t[−1, j]) · K_ij; `log_t` has two rows if directed."""

    alpha: float
    log_t: np.ndarray
    half: int = 0
    """0 for all pairs of the set; k and −k for the two halves of a sample's k-th split."""
    thresholds: np.ndarray | None = None
    """If set, the pass lists the *heavy pairs*: those with p above either endpoint's threshold."""
    is_one_sided: bool = False
    """Whether a node's degree counts only the partners of its own leaf, at twice their weight, and
    not the few leaves that drew the node. Its variance is several times lower."""


class Sums(NamedTuple):
    """The result of one pass for one model."""

    degrees: np.ndarray
    """Expected degrees, shaped like `log_t`."""
    table: np.ndarray
    """Expected weight between communities; an undirected pair counts from both endpoints."""
    heavy_pairs: np.ndarray = np.empty((0, 2), np.int32)
    """The endpoints of each heavy pair, as flat indices into `log_t`."""
    heavy_weights: np.ndarray = np.empty(0, np.float32)
    """The expected weights of the heavy pairs."""


PairPass = Callable[[Sequence[Model]], list[Sums]]
"""A function that sums several models in one pass over the pairs."""


class BandSums(NamedTuple):
    """One band's partial sums, by batch entry. Tables have rows for its own communities only."""

    degrees: np.ndarray
    tables: np.ndarray
    heavy_pairs: list[np.ndarray]
    heavy_weights: list[np.ndarray]


class Partners(NamedTuple):
    """The nodes paired with each leaf: leaf k has the sorted `nodes[spans[k, 0] : spans[k, 1]]`."""

    nodes: np.ndarray  # int32
    weights: np.ndarray  # float32
    half_signs: np.ndarray  # int8: ±1 for the sample half that drew the partner, 0 if not sampled
    spans: np.ndarray  # int64
    exclusions: np.ndarray = np.empty(0, np.int64)
    """The listed pairs and self-loops to omit, as ascending slot · `LEAF` + lane."""


def list_all_partners(n_nodes: int) -> Partners:
    """Pair each leaf with its own and all later nodes, which covers every pair once."""
    spans = np.array([(first_leaf, n_nodes) for first_leaf in range(0, n_nodes, LEAF)], np.int64)
    nodes = np.arange(n_nodes, dtype=np.int32)
    return Partners(nodes, np.ones(n_nodes, np.float32), np.zeros(n_nodes, np.int8), spans)


class ModelBatch(NamedTuple):
    """Models as arguments of `sum_leaves`: one entry per model, or two if directed."""

    alphas: np.ndarray
    signs: np.ndarray
    node_weights: np.ndarray
    side_mask: int
    is_one_sided: np.ndarray


@dataclass(frozen=True, eq=False)
class PairSet:
    """The pairs to sum, partitioned into bands of leaves with about equal pair counts.

    The bands depend only on the pairs and are added in order, so the result does not depend on
    threads, memory or workers.
    """

    points: np.ndarray
    max_distance: float
    codes: np.ndarray
    """Each point's community, ascending."""
    partners: Partners
    listed_pairs: ListedPairs | None = None
    leaf_groups: np.ndarray | None = None
    """Leaves with the same value have dependent samples, so a split treats them as one."""

    @cached_property
    def _cumulative_pairs(self) -> np.ndarray:
        return np.append(0, np.cumsum(np.diff(self.partners.spans))) * LEAF

    @property
    def pair_count(self) -> int:
        """The number of pairs, including padding."""
        return int(self._cumulative_pairs[-1])

    @cached_property
    def bands(self) -> list[tuple[int, int]]:
        """The start and stop leaf of each band."""
        n_bands = 4 * round(self.pair_count**0.25 / 28) if self.pair_count > 2e6 else 1
        boundaries = np.unique(
            np.searchsorted(self._cumulative_pairs, np.linspace(0, self.pair_count, n_bands + 1))
        )
        return list(zip(boundaries[:-1].tolist(), boundaries[1:].tolist(), strict=True))

    @cached_property
    def _padded_codes(self) -> np.ndarray:
        return np.pad(self.codes, (0, -len(self.codes) % LEAF), "edge")

    def count_band_pairs(self, band: int) -> int:
        """Return the number of pairs in `band`, including padding."""
        first_leaf, stop_leaf = self.bands[band]
        return int(self._cumulative_pairs[stop_leaf] - self._cumulative_pairs[first_leaf])

    def sum_band(
        self,
        band: int,
        batch: ModelBatch,
        cache: np.ndarray | None = None,
        is_cached: bool = False,
        paging: Paging | None = None,
    ) -> BandSums:
        """Sum one band. `cache` receives its distances, or already has them if `is_cached`."""
        first_leaf, stop_leaf = self.bands[band]
        codes, batch_size = self._padded_codes, len(batch.alphas)
        n_rows = codes[stop_leaf * LEAF - 1] - codes[first_leaf * LEAF] + 1
        sums = np.zeros((batch_size, len(codes)), np.float32)
        tables = np.zeros((batch_size, n_rows, codes[-1] + 1))
        has_thresholds = batch.node_weights.shape[1] > 2
        capacity = 16 * LEAF * (stop_leaf - first_leaf) + len(codes) // 4 if has_thresholds else 0
        heavy_pairs = np.empty((batch_size, capacity, 2), np.int32)
        heavy_weights = np.empty((batch_size, capacity), np.float32)
        counts = np.zeros(batch_size, np.int64)
        if self.listed_pairs is not None:
            node_range = first_leaf * LEAF, min(stop_leaf * LEAF, len(self.codes))
            workspaces = [np.zeros((2, BATCH_SIZE), dtype) for dtype in (np.int32, np.float32)]
            for entry, alpha in enumerate(batch.alphas):
                other = entry ^ batch.side_mask
                counts[entry] = sum_listed_pairs(
                    *self.listed_pairs, *node_range, codes, alpha,
                    batch.node_weights[entry], batch.node_weights[other], sums[entry], sums[other],
                    tables[entry], heavy_pairs[entry], heavy_weights[entry], *workspaces,
                )  # fmt: skip
        nodes, weights, half_signs, spans, exclusions = self.partners
        leaves = range(first_leaf, stop_leaf)
        groups: Iterable[tuple[range, np.ndarray]]
        if paging and self.points.nbytes > paging.max_bytes:
            arguments = self.points, nodes, spans, leaves, paging
            groups, content = generate_squared_distances(*arguments), HAS_SQUARES
        elif cache is None:
            groups, content = [(leaves, allocate_leaf_rows(CHUNK))], ONE_CHUNK
        else:
            groups, content = [(leaves, cache)], HAS_LOGS if is_cached else EMPTY
        for group, logs in groups:
            first_exclusion = exclusions.searchsorted(spans[group.start, 0] * LEAF)
            sum_leaves(
                self.points, self.max_distance, codes, nodes, weights, half_signs, spans,
                exclusions[first_exclusion:],
                self.listed_pairs is not None, codes[first_leaf * LEAF], group.start, group.stop,
                logs, content, *batch, sums, tables, heavy_pairs, heavy_weights, counts,
                allocate_leaf_rows(self.points.shape[1]), allocate_leaf_rows(CHUNK),
            )  # fmt: skip
        return BandSums(
            sums,
            tables,
            [values[:count].copy() for values, count in zip(heavy_pairs, counts, strict=True)],
            [values[:count].copy() for values, count in zip(heavy_weights, counts, strict=True)],
        )

    def run_pass(self, models: Sequence[Model], runner: BandRunner) -> list[Sums]:
        """Sum all `models` in one pass over the pairs."""
        batch = self._create_batch(models)
        n_nodes, n_communities = len(self.codes), self.codes[-1] + 1
        batch_size, sides = len(batch.alphas), batch.side_mask + 1
        degrees = np.zeros((batch_size, n_nodes))
        tables = np.zeros((batch_size, n_communities, n_communities))
        heavy_pairs, heavy_weights = ([bytearray() for _ in models] for _ in range(2))
        for (first_leaf, _), band in zip(self.bands, runner(batch), strict=True):
            degrees += band.degrees[:, :n_nodes]
            if any(heavy_weights):  # leave room for the next bands, and then for one step
                step_bytes = estimate_step_bytes(sides * n_nodes, max(map(len, heavy_weights)) // 4)
                check_memory(f"a step of the fit at α = {batch.alphas[-1]:.3g}", step_bytes)
            first_code = self.codes[first_leaf * LEAF]
            tables[:, first_code : first_code + band.tables.shape[1]] += band.tables
            for entry in range(batch_size):
                model, side = divmod(entry, sides)
                offsets = np.array([side, side ^ batch.side_mask], np.int32) * n_nodes
                heavy_pairs[model] += (band.heavy_pairs[entry] + offsets).data
                heavy_weights[model] += band.heavy_weights[entry].data
        return [
            Sums(
                degrees[first_entry : first_entry + sides],
                tables[first_entry] + tables[first_entry + batch.side_mask].T,
                np.frombuffer(heavy_pairs[model], np.int32).reshape(-1, 2),
                np.frombuffer(heavy_weights[model], np.float32),
            )
            for model, first_entry in enumerate(range(0, batch_size, sides))
        ]

    def _create_batch(self, models: Sequence[Model]) -> ModelBatch:
        sides, n_nodes = models[0].log_t.shape
        has_thresholds = any(model.thresholds is not None for model in models)
        node_weights = np.zeros(
            (len(models), sides, 2 + has_thresholds, len(self._padded_codes)), np.float32
        )
        node_weights[:, :, 0, n_nodes:] = -1e9
        signs = np.zeros((len(models), sides, len(self.partners.spans)), np.int8)
        for model, weights, sign in zip(models, node_weights, signs, strict=True):
            # The sum of two integer exponents must be exact in float32, so large exponents are
            # rounded to a coarser unit.
            unit = max(np.spacing(np.float32(2 * model.log_t.max())), 1.0)
            weights[:, 0, :n_nodes] = np.rint(np.maximum(model.log_t, -1e9) / unit) * unit
            np.exp2(
                model.log_t - weights[:, 0, :n_nodes], out=weights[:, 1, :n_nodes], dtype=np.float32
            )
            if has_thresholds:
                weights[:, 2, :n_nodes] = np.inf if model.thresholds is None else model.thresholds
            if model.half:
                rng = np.random.default_rng(abs(model.half))
                random_signs = np.where(rng.random(sign.shape[1]) < 0.5, -1, 1)
                groups = slice(None) if self.leaf_groups is None else self.leaf_groups
                sign[:] = random_signs[groups] * np.sign(model.half)
        alphas = np.repeat([float(model.alpha) for model in models], sides)
        shape = len(alphas), -1
        flat_weights = node_weights.reshape(*shape, node_weights.shape[-1])
        is_one_sided = np.repeat([model.is_one_sided for model in models], sides)
        return ModelBatch(alphas, signs.reshape(shape), flat_weights, sides - 1, is_one_sided)


class BandRunner(Protocol):
    """An executor of the bands of one `PairSet`."""

    def __call__(self, batch: ModelBatch) -> Iterable[BandSums]:
        """Return `PairSet.sum_band` of every band, in order."""


class ThreadRunner:
    """An in-process `BandRunner` that caches up to `memory` bytes of distances."""

    def __init__(self, pairs: PairSet, threads: int, memory: float) -> None:
        self._pairs, self._threads = pairs, min(threads, len(pairs.bands))
        # All passes share one pool, because a pass can be shorter than a thread's start-up. The
        # threads exit when the runner is garbage-collected.
        self._map: Callable = ThreadPoolExecutor(self._threads).map if self._threads > 1 else map
        band_bytes = [4 * pairs.count_band_pairs(band) for band in range(len(pairs.bands))]
        self._is_cacheable = np.cumsum(band_bytes) <= memory
        if self._is_cacheable.mean() < 0.25:  # the speedup would not justify the memory
            self._is_cacheable[:] = False
        self._cache: dict[int, np.ndarray] = {}

    def __call__(self, batch: ModelBatch) -> Iterator[BandSums]:
        """Yield `PairSet.sum_band` of every band, in order."""

        def sum_band(band: int) -> BandSums:
            is_cached = band in self._cache
            if self._is_cacheable[band] and not is_cached:
                self._cache[band] = allocate_leaf_rows(self._pairs.count_band_pairs(band) // LEAF)
            return self._pairs.sum_band(band, batch, self._cache.get(band), is_cached)

        # Submit the bands in groups, to bound the memory of pending results.
        bands = range(len(self._pairs.bands))
        group_size = self._threads * math.ceil(2**25 / batch.node_weights.nbytes / self._threads)
        for start in bands[::group_size]:
            yield from self._map(sum_band, bands[start : start + group_size])


def sum_without_geometry(models: Sequence[Model], codes: np.ndarray) -> list[Sums]:
    """Compute the sums at α = 0 in closed form, since K is 1 for every pair."""
    results = []
    for model in models:
        t = np.exp2(model.log_t)
        degrees = t * (t.sum(axis=1, keepdims=True) - t)[::-1]
        table = np.outer(np.bincount(codes, t[0]), np.bincount(codes, t[-1]))
        results.append(Sums(degrees, table - np.diag(np.bincount(codes, t[0] * t[-1]))))
    return results
