"""An importance sample of node pairs, of a size linear in the node count.

Nodes are ordered so that each leaf is spatially compact. A leaf has *fixed* partners (its own
nodes, those of the nearest leaves and the hubs) and a sample of the other nodes. The sampling
probability decreases with the rank of the distance, which is effective for every α. Given an
approximate model, further partners are drawn in proportion to their weight under it.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy import sparse

from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.scratch import concatenate_columns
from graphscore.kernels.simd import WIDTH, load, prefetch, sum_lanes
from graphscore.kernels.threads import map_blocks
from graphscore.scoring.divergence.distances import LEAF
from graphscore.scoring.divergence.fit import Fit
from graphscore.scoring.divergence.listed_pairs import list_pairs
from graphscore.scoring.divergence.model_rates import (
    FIXED_RATE,
    GROUPS_PER_BATCH,
    NO_GROUP_RATES,
    GroupRates,
    ModelRates,
)
from graphscore.scoring.divergence.pairs import Model, PairPass, PairSet, Partners
from graphscore.scoring.divergence.spatial_order import Regions

_UNIFORM_FRACTION = 0.4
"""The fraction of the sample that ignores distance, which covers small α and distant blocks."""
_FILTER_SIZE = 2**16
_REGIONS_PER_BATCH = 128


def reduce_noise(fits: Sequence[Fit], run_pass: PairPass) -> None:
    """Move each t of `fits` from its solution on a small sample toward the one on all pairs."""
    for batch in itertools.batched((fit for fit in fits if not fit.is_one_sided), 4, strict=False):
        models = [fit.to_model()._replace(thresholds=None, is_one_sided=True) for fit in batch]
        for fit, sums in zip(batch, run_pass(models), strict=True):
            ratios = sums.degrees.take(fit.degrees.active_indices) / fit.degrees.active_targets
            fit.unknowns = fit.unknowns - np.log2(np.clip(ratios, 1 / 16, 16))


class _RegionRates(NamedTuple):
    """The expected draws per unit of mass in each region, and their sum before each region."""

    rates: np.ndarray
    cumulative_rates: np.ndarray
    fixed_partners: np.ndarray


class PairSampler:
    """A sampler of partners for each leaf.

    All arguments are in the order of `compute_spatial_order`. `adjacency` is symmetric, and
    contains the listed pairs, which every sample excludes.
    """

    def __init__(
        self,
        points: np.ndarray,
        max_distance: float,
        codes: np.ndarray,
        degrees: np.ndarray,
        adjacency: sparse.csr_array,
        threads: int,
    ) -> None:
        self._points, self._max_distance, self._codes = points, max_distance, codes
        self._listed_pairs = list_pairs(points, max_distance, adjacency, threads)
        self._threads = threads
        self._mass = degrees / degrees.mean() + 0.1
        self._cumulative = np.append(0, np.cumsum(self._mass))
        self._nodes_by_mass = np.argsort(-self._mass, stable=True).astype(np.int32)
        self._regions = Regions(points, np.arange(len(points)))
        self._span, self._bounds = self._regions.span, self._regions.bounds
        self._region_mass = np.diff(self._cumulative[self._bounds])

    def draw(
        self, size: int, rng: np.random.Generator, model: Model | None = None, model_size: int = 0
    ) -> PairSet:
        """Draw about `size` partners per leaf by distance rank, and `model_size` under `model`."""
        region_rngs = rng.spawn(len(self._regions))

        def draw_region(group_rates: GroupRates, region: int) -> list[tuple[np.ndarray, ...]]:
            rates = size * self._compute_probabilities(region)
            region_rates = _RegionRates(
                rates,
                np.append(0, np.cumsum(rates * self._region_mass)),
                self._select_fixed_partners(rates, size),
            )
            return [
                self._draw_leaf(*leaf, region_rates, group_rates, region_rngs[region])
                for leaf in self._regions.get_leaves(region)
            ]

        def generate_leaves() -> Iterator[tuple[np.ndarray, ...]]:
            offset = 0
            for regions, group_rates in self._generate_batches(model_rates):
                samples = map_blocks(partial(draw_region, group_rates), regions, self._threads)
                for nodes, weights, half_signs, exclusions in itertools.chain(*samples):
                    span = np.array([offset, offset + len(nodes)])
                    yield nodes, weights, half_signs, span, exclusions + offset * LEAF
                    offset += len(nodes)

        arguments = self._points, self._max_distance, self._codes
        model_rates = model and ModelRates(*arguments, model, model_size, rng)
        nodes, weights, half_signs, spans, exclusions = concatenate_columns(generate_leaves())
        partners = Partners(nodes, weights, half_signs, spans.reshape(-1, 2), exclusions)
        leaf_groups = model_rates.find_leaf_groups() if model_rates else None
        return PairSet(*arguments, partners, self._listed_pairs, leaf_groups)

    def _generate_batches(self, rates: ModelRates | None) -> Iterator[tuple[range, GroupRates]]:
        """Yield ranges of regions, with the rates of their groups, which are too large to keep."""
        if rates is None:
            for start in range(0, len(self._regions), _REGIONS_PER_BATCH):
                yield range(len(self._regions))[start : start + _REGIONS_PER_BATCH], NO_GROUP_RATES
            return
        batch_starts = np.unique(rates.bounds[: -1 : GROUPS_PER_BATCH - 4] // self._span)
        for start, stop in itertools.pairwise([*batch_starts, len(self._regions)]):
            group_rates = rates.compute(self._bounds[start], self._bounds[stop], self._threads)
            yield range(start, stop), group_rates

    def _compute_probabilities(self, region: int) -> np.ndarray:
        """Compute, for each region, the probability per draw and per unit of its mass."""
        order = self._regions.sort_by_distance(region)
        proximity = np.empty(len(order))
        proximity[order] = 1 / (np.cumsum(self._region_mass[order]) + 2 * LEAF)
        proximity /= np.sum(proximity * self._region_mass)
        return _UNIFORM_FRACTION / self._cumulative[-1] + (1 - _UNIFORM_FRACTION) * proximity

    def _select_fixed_partners(self, rates: np.ndarray, size: int) -> np.ndarray:
        """Select the nodes with about one expected draw or more: hubs and nodes of near regions."""
        near_regions = np.flatnonzero(rates * self._region_mass > 0.3 * np.diff(self._bounds))
        nodes = np.append(self._nodes_by_mass[:size], self._regions.get_nodes(near_regions))
        return nodes[rates[nodes // self._span] * self._mass[nodes] > FIXED_RATE]

    def _draw_leaf(
        self,
        start: int,
        stop: int,
        region_rates: _RegionRates,
        group_rates: GroupRates,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the leaf's `Partners` fields, with exclusions relative to its first slot."""
        first_group, last_group = group_rates.bounds.searchsorted((start, stop - 1), "right") - 1
        groups = slice(first_group, last_group + 1)
        values, scales = group_rates.values[groups], group_rates.scales[groups]
        fixed_nodes = np.concatenate(
            [
                np.arange(start, stop),
                region_rates.fixed_partners,
                *group_rates.fixed_partners[groups],
            ]
        )
        keys = np.concatenate(
            [
                4 * fixed_nodes,
                _draw_by_region(self._cumulative, self._bounds, *region_rates[:2], *rng.random(2)),
                *(
                    _draw_by_group(
                        group_rates.values[group],
                        group_rates.scales[group],
                        group_rates.cumulative_values[group],
                        *group_rates.get_phases(group, start // LEAF),
                    )
                    for group in range(len(group_rates.scales))[groups]
                ),
            ],
            dtype=np.int32,
        )
        keys.sort()
        nodes, weights, signs = (np.empty(len(keys), dtype) for dtype in ("i4", "f4", "i1"))
        count = _compute_partner_weights(
            keys, self._mass, self._span, region_rates.rates, values, scales,
            nodes, weights, signs,
        )  # fmt: skip
        exclusions = _find_exclusions(*self._listed_pairs[:2], start, stop, nodes[:count])
        return nodes[:count], weights[:count], signs[:count], exclusions


@inline
def _find_last_at_most(values: np.ndarray, start: int, count: int, value: float) -> int:
    """Search `count` ascending values from `start`, without branches; the default is `start`."""
    while count > 1:
        half = count >> 1
        start += half * (values[np.uint64(start + half)] <= value)
        count -= half
    return start


@inline
def _get_quantile(draw: int, first_phase: float, second_phase: float) -> float:
    """Return the cumulative rate at `draw`.

    Even and odd draws are the two halves. Each is a systematic sample with its own phase, so it
    covers every community proportionally.
    """
    return (draw & ~1) + 2 * (second_phase if draw & 1 else first_phase)


@kernel
def _draw_by_region(
    cumulative_mass: np.ndarray,
    bounds: np.ndarray,
    rates: np.ndarray,
    cumulative_rates: np.ndarray,
    first_phase: float,
    second_phase: float,
) -> np.ndarray:
    """Draw by mass at each region's rate. A key is 4 · node + 1 or 2, for its half."""
    count = round(cumulative_rates[-1])
    keys, masses = np.empty(count, np.int32), np.empty(count)
    for draw in range(count):
        quantile = _get_quantile(draw, first_phase, second_phase)
        region = _find_last_at_most(cumulative_rates, 0, len(rates), quantile)
        keys[draw], remainder = bounds[region], quantile - cumulative_rates[region]
        masses[draw] = cumulative_mass[bounds[region]] + remainder / rates[region]
    # The binary searches advance together, so that their cache misses overlap.
    size, last_node = bounds[1], bounds[-1] - 1
    while size > 1:
        half = size >> 1
        for draw in range(count):
            node = min(keys[draw] + half, last_node)
            keys[draw] = node if cumulative_mass[np.uint64(node)] <= masses[draw] else keys[draw]
        size -= half
    for draw in range(count):
        keys[draw] = 4 * keys[draw] + 1 + (draw & 1)
    return keys


@kernel
def _draw_by_group(
    values: np.ndarray,
    scale: float,
    cumulative_values: np.ndarray,
    first_phase: float,
    second_phase: float,
) -> np.ndarray:
    """Draw at the rates of one group, and return keys as `_draw_by_region` does."""
    capacity, leaf_count = int(cumulative_values[-1] * scale) + 3, len(cumulative_values) - 1
    keys, remainders, count = np.empty(capacity, np.int32), np.empty(capacity, np.float32), 0
    for draw in range(capacity):
        value = _get_quantile(draw, first_phase, second_phase) / scale
        if value < cumulative_values[-1]:
            leaf = _find_last_at_most(cumulative_values, 0, leaf_count, value)
            keys[count] = 4 * LEAF * leaf + 1 + (draw & 1)
            remainders[count], count = value - cumulative_values[leaf], count + 1
    for index in range(count):
        for offset in range(0, LEAF, WIDTH):
            prefetch(values, (keys[min(index + 6, count - 1)] >> 2) + offset)
        node, remainder = keys[index] >> 2, remainders[index]
        stop = node + LEAF
        # Skip whole vectors, then single values.
        for _ in range(LEAF // WIDTH - 1):
            total = sum_lanes(load(values, node))
            if total > remainder:
                break
            node, remainder = node + WIDTH, remainder - total
        while node + 1 < stop and values[node] <= remainder:
            node, remainder = node + 1, remainder - values[node]
        keys[index] = 4 * node + (keys[index] & 3)
    return keys[:count]


@kernel(allocates=False)
def _compute_partner_weights(
    keys: np.ndarray,
    mass: np.ndarray,
    span: int,
    region_rates: np.ndarray,
    group_values: np.ndarray,
    group_scales: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    half_signs: np.ndarray,
) -> int:
    """Write the partners of the sorted `keys`, with each fixed node once, and return their count.

    A pair is sampled from both of its nodes, so each contributes half of its weight.
    """
    count, last_fixed = 0, -1
    for index in range(len(keys)):
        later_node = keys[min(index + 16, len(keys) - 1)] >> 2
        prefetch(mass, later_node)
        for group in range(len(group_scales)):
            prefetch(group_values, group * group_values.shape[1] + later_node)
        node, tag = keys[index] >> 2, keys[index] & 3
        if node == last_fixed or node >= len(mass):  # rounding can select the padding
            continue
        if tag == 0:
            last_fixed, weights[count], half_signs[count] = node, 0.5, 0
        else:
            rate = region_rates[np.uint32(node) // np.uint32(span)] * mass[node]
            for group in range(len(group_scales)):
                rate += group_values[group, node] * group_scales[group]
            weights[count], half_signs[count] = 0.5 / rate, 3 - 2 * tag
        nodes[count], count = node, count + 1
    return count


@kernel
def _find_exclusions(
    offsets: np.ndarray, targets: np.ndarray, start: int, stop: int, partners: np.ndarray
) -> np.ndarray:
    """Return slot · `LEAF` + lane, ascending, for the leaf's listed pairs and self-loops.

    `offsets` and `targets` are those of `ListedPairs`, which has each pair at its earlier node.
    """
    is_candidate, masks = np.zeros(_FILTER_SIZE, np.bool_), np.zeros(len(partners), np.int64)
    count, last = stop - start, len(partners) - 1
    for slot in range(len(partners)):
        partner = partners[slot]
        if partner >= start:
            is_candidate[partner & _FILTER_SIZE - 1] = True
            continue
        prefetch(offsets, partners[min(slot + 16, last)])
        for line in range(3):
            prefetch(targets, offsets[partners[min(slot + 8, last)]] + line * WIDTH)
        first, stop_index = offsets[partner], offsets[partner + 1]
        index = _find_last_at_most(targets, first, stop_index - first, start - 1)
        while index < stop_index and targets[index] < stop:
            if targets[index] >= start:
                masks[slot] |= 1 << targets[index] - start
                count += 1
            index += 1
    for node in range(start, stop):
        masks[_find_last_at_most(partners, 0, len(partners), node)] = 1 << node - start
        for target in targets[offsets[node] : offsets[node + 1]]:
            if is_candidate[target & _FILTER_SIZE - 1]:
                slot = _find_last_at_most(partners, 0, len(partners), target)
                while slot >= 0 and partners[slot] == target:
                    masks[slot] |= 1 << node - start
                    slot, count = slot - 1, count + 1
    exclusions, count = np.empty(count, np.int64), 0
    for slot in range(len(masks)):
        mask = masks[slot]
        while mask:
            exclusions[count] = slot * LEAF + trailing_zeros(mask)
            mask, count = mask & mask - 1, count + 1
    return exclusions[:count]
