"""Approximate nearest neighbors in the embedding, in time linear in the node count.

A few near pairs have most of the weight at large α, and most of the weight between communities at
any α. A random sample would omit them.
"""

import numpy as np
from scipy import sparse

from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.simd import (
    WIDTH,
    Lanes,
    compare_less,
    load,
    prefetch,
    select_less,
    splat,
    store,
)
from graphscore.kernels.threads import map_blocks
from graphscore.scoring.divergence.distances import (
    CHUNK,
    LEAF,
    allocate_leaf_rows,
    compute_squared_distances,
    transpose_leaf,
)
from graphscore.scoring.divergence.spatial_order import Regions, compute_spatial_order


def find_nearest_pairs(
    points: np.ndarray,
    codes: np.ndarray,
    adjacency: sparse.csr_array,
    neighbor_count: int,
    budget: int,
    threads: int,
) -> sparse.csr_array:
    """Connect each node to `neighbor_count` near nodes inside its community, and as many outside.

    They are the nearest among `budget` nodes of nearby regions and as many nodes within two hops in
    `adjacency`. The regions ignore communities; otherwise the sample would be biased in favor of
    the embedding.
    """
    order = compute_spatial_order(points, np.zeros(len(points), np.int32), threads)
    codes, regions = codes.astype(np.float32), Regions(points, order)
    neighbors = np.empty((len(points), 2 * neighbor_count), np.int32)
    arcs = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int32, copy=False)

    def search_region(region: int) -> None:
        near_regions = regions.sort_by_distance(region)[: -(-budget // regions.span)]
        region_nodes = order[regions.get_nodes(near_regions)]
        panel, workspace = allocate_leaf_rows(points.shape[1]), allocate_leaf_rows(CHUNK)
        squares, slots = (allocate_leaf_rows(2 * neighbor_count) for _ in range(2))
        one_hop, two_hops, degrees = np.empty((3, max(budget, LEAF)), np.int32)
        for start, stop in regions.get_leaves(region):
            leaf = order[start:stop]
            sources = one_hop[: _gather_neighbors(*arcs, leaf, degrees, one_hop[: budget // 2])]
            targets = two_hops[: _gather_neighbors(*arcs, sources, degrees, two_hops)]
            partners = np.concatenate([region_nodes, sources, targets])
            partners.sort()
            partners = partners[np.append(True, partners[1:] != partners[:-1])]
            transpose_leaf(points[leaf], panel)
            squares[:], slots[:] = np.inf, np.searchsorted(partners, leaf[0])
            both_codes = np.resize(codes[leaf], LEAF), codes.take(partners)
            _select_nearest(points, panel, partners, *both_codes, squares, slots, workspace)
            nearest = partners[slots.reshape(-1, LEAF).T[: len(leaf)].astype(np.intp, order="C")]
            nearest.sort()
            neighbors[leaf] = nearest

    map_blocks(search_region, range(len(regions)), threads)
    offsets = np.arange(len(points) + 1) * 2 * neighbor_count
    offsets = offsets.astype(sparse.get_index_dtype(maxval=neighbors.size))
    nearest_pairs = sparse.csr_array(
        (np.ones(neighbors.size, bool), neighbors.ravel(), offsets), adjacency.shape
    )
    nearest_pairs.sum_duplicates()
    return nearest_pairs


@kernel(allocates=False)
def _gather_neighbors(
    offsets: np.ndarray,
    targets: np.ndarray,
    nodes: np.ndarray,
    degrees: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write neighbors of `nodes` to `out`, lowest degrees first, and return their count."""
    for index in range(len(nodes)):
        degrees[index] = offsets[nodes[index] + 1] - offsets[nodes[index]]
        prefetch(targets, offsets[nodes[index]])
    count, min_degree = 0, 1
    while count + min_degree <= len(out):
        max_degree = min_degree + min_degree // 2
        for index in range(len(nodes)):
            degree = degrees[index]
            if min_degree <= degree <= max_degree and count + degree <= len(out):
                for arc in range(offsets[nodes[index]], offsets[nodes[index] + 1]):
                    out[count] = targets[arc]
                    count += 1
        min_degree = max_degree + 1
    return count


@kernel(allocates=False)
def _select_nearest(
    points: np.ndarray,
    panel: np.ndarray,
    partners: np.ndarray,
    leaf_codes: np.ndarray,
    partner_codes: np.ndarray,
    squares: np.ndarray,
    slots: np.ndarray,
    workspace: np.ndarray,
) -> None:
    """Fill two sorted lists per lane: one for the node's community, and one for all others.

    `squares` and `slots` have the shape (2, neighbor count, `LEAF`). `slots` indexes `partners`.
    """
    size = len(squares) // 2
    for start in range(0, len(partners), CHUNK):
        chunk = partners[start : start + CHUNK]
        compute_squared_distances(points, panel, chunk, workspace)
        for slot in range(len(chunk)):
            code, index = partner_codes[start + slot], splat(start + slot)
            for group in range(0, LEAF, WIDTH):
                difference = load(leaf_codes, group) - code
                difference, keys = difference * difference, load(workspace, slot * LEAF + group)
                inside_keys = select_less(difference, 0.5, keys, np.inf)
                _insert_sorted(squares, slots, group, size, inside_keys, index)
                outside_keys = select_less(difference, 0.5, np.inf, keys)
                _insert_sorted(squares, slots, size + group, size, outside_keys, index)


@inline
def _insert_sorted(
    keys: np.ndarray, values: np.ndarray, start: int, size: int, key: Lanes, value: Lanes
) -> None:
    """Insert into each lane's ascending list, which drops its last entry, or else the new one."""
    offset = start + size - LEAF
    upper_key, upper_value = load(keys, offset), load(values, offset)
    while compare_less(key, upper_key):
        lower_key, lower_value = splat(-1.0), value
        if offset > start:
            lower_key, lower_value = load(keys, offset - LEAF), load(values, offset - LEAF)
        new_key = select_less(key, lower_key, lower_key, key)
        new_value = select_less(key, lower_key, lower_value, value)
        store(keys, offset, select_less(key, upper_key, new_key, upper_key))
        store(values, offset, select_less(key, upper_key, new_value, upper_value))
        upper_key, upper_value, offset = lower_key, lower_value, offset - LEAF
