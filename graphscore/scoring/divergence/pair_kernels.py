"""The kernels that sum a model over node pairs.

Each leaf is paired with a list of *partners*, one at a time: all later nodes for the exact score,
or a weighted sample of nodes for the sampled score.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from graphscore.kernels.jit import inline, kernel, subroutine
from graphscore.kernels.simd import (
    WIDTH,
    Lanes,
    clamp_max,
    clamp_min,
    compare_less,
    fma,
    load,
    prefetch,
    scale_by_power_of_two,
    splat,
    store,
    sum_lanes,
)
from graphscore.scoring.divergence.distances import (
    CHUNK,
    LEAF,
    compute_squared_distances,
    convert_squares_to_logs,
    load_leaf,
    store_leaf,
    transpose_leaf,
)

ONE_CHUNK, EMPTY, HAS_SQUARES, HAS_LOGS = range(4)
"""The content of `logs`: a workspace for one chunk, or one value for each pair, which is not yet
computed, is its squared distance, or is its log₂(1 − d/D)."""
_MASKED_LOG = -1e30
_SCALE_OFFSET, _EXPONENT_OFFSET, _ROW_SUM_OFFSET = LEAF, LEAF + CHUNK, LEAF + 2 * CHUNK
_CODE_OFFSET = _ROW_SUM_OFFSET + CHUNK * WIDTH
"""The offsets of the sections of `workspace`."""


@inline
def compute_power(alpha: Lanes, logs: Lanes, base_exponents: Lanes) -> Lanes:
    """Compute 2^(α · logs + base_exponents) with a cubic: error 8e-5, a third faster than `exp2`.

    The error depends only on α · logs, so it is a fixed perturbation of K and adds no noise to the
    fit.
    """
    exponents = clamp_max(clamp_min(fma(alpha, logs, base_exponents), -90.0), 60.0)
    shifted = exponents + 12582912.0
    fraction = exponents - (shifted - 12582912.0)
    series = fma(
        fraction, fma(fraction, fma(fraction, 0.055171667, 0.24261112), 0.69326099), 0.99992807
    )
    return scale_by_power_of_two(series, shifted)


@inline
def _mask_repeated_pairs(logs: np.ndarray, leaf_start: int, partners: np.ndarray) -> None:
    """Mask pairs within the leaf, so that each counts once."""
    for slot in range(len(partners)):
        if leaf_start <= partners[slot] < leaf_start + LEAF:
            for lane in range(partners[slot] - leaf_start, LEAF):
                logs[slot * LEAF + lane] = _MASKED_LOG


@subroutine()
def _add_chunk(
    logs: np.ndarray,
    alpha: float,
    leaf_start: int,
    partners: np.ndarray,
    weights: np.ndarray,
    half_signs: np.ndarray,
    sign: int,
    codes: np.ndarray,
    leaf_t: np.ndarray,
    partner_t: np.ndarray,
    leaf_sums: np.ndarray,
    partner_sums: np.ndarray,
    table: np.ndarray,
    first_code: int,
    is_sampled: bool,
    is_one_sided: bool,
    workspace: np.ndarray,
    next_t: np.ndarray,
    next_partners: np.ndarray,
) -> None:
    """Add each pair's expected weight to both of its nodes and to its block.

    `leaf_t` and `partner_t` store t as an integer power of two (row 0) and a factor near 1 (row 1).
    The integer exponents add exactly, so α in the millions loses no precision. The values that the
    next call reads, `next_t` at `next_partners`, are prefetched.
    """
    alpha_lanes = splat(alpha)
    u0, u1, u2, u3 = load_leaf(leaf_t, leaf_start)
    f0, f1, f2, f3 = load_leaf(leaf_t, leaf_t.shape[1] + leaf_start)
    for slot in range(len(partners)):
        node = np.uint32(partners[slot])
        workspace[_SCALE_OFFSET + slot] = (
            weights[slot] * np.float32(1 + half_signs[slot] * sign) * partner_t[1, node]
        )
        workspace[_EXPONENT_OFFSET + slot] = partner_t[0, node]
    # A sample has few consecutive partners per community, so the table is updated per partner.
    is_single_run = is_sampled and codes[leaf_start] == codes[leaf_start + LEAF - 1]
    start, last_slot = 0, np.uint32(len(next_partners) - 1)
    while start < len(partners):
        community, stop = codes[partners[start]], start + 1
        if is_single_run or codes[partners[-1]] == community:
            stop = len(partners)
        while stop < len(partners) and codes[partners[stop]] == community:
            stop += 1
        s0 = s1 = s2 = s3 = splat(0.0)
        for slot in range(np.uint32(start), np.uint32(stop)):
            if is_sampled:
                node = np.uint32(next_partners[slot if slot < last_slot else last_slot])
                prefetch(next_t, node)
                prefetch(next_t, next_t.shape[1] + node)
                prefetch(codes, node)
                if not is_one_sided:
                    prefetch(partner_sums, partners[slot])
            if workspace[_SCALE_OFFSET + slot] == 0:  # a partner of the other half
                continue
            weight = splat(workspace[_SCALE_OFFSET + slot])
            exponent = splat(workspace[_EXPONENT_OFFSET + slot])
            l0, l1, l2, l3 = load_leaf(logs, slot * LEAF)
            for cache_line in range(4):
                prefetch(logs, (slot + 32) * LEAF + cache_line * WIDTH)
            k0 = compute_power(alpha_lanes, l0, u0 + exponent)
            k1 = compute_power(alpha_lanes, l1, u1 + exponent)
            k2 = compute_power(alpha_lanes, l2, u2 + exponent)
            k3 = compute_power(alpha_lanes, l3, u3 + exponent)
            s0, s1 = fma(k0, weight, s0), fma(k1, weight, s1)
            s2, s3 = fma(k2, weight, s2), fma(k3, weight, s3)
            store(
                workspace,
                _ROW_SUM_OFFSET + slot * WIDTH,
                fma(k0, f0, k1 * f1) + fma(k2, f2, k3 * f3),
            )
        start = stop
        s0, s1, s2, s3 = s0 * f0, s1 * f1, s2 * f2, s3 * f3
        a, b, c, d = load_leaf(leaf_sums, leaf_start)
        if is_one_sided:
            a, b, c, d = a + s0, b + s1, c + s2, d + s3
        store_leaf(leaf_sums, leaf_start, a + s0, b + s1, c + s2, d + s3)
        if is_single_run:
            break
        if codes[leaf_start] == codes[leaf_start + LEAF - 1]:
            table[codes[leaf_start] - first_code, community] += sum_lanes((s0 + s1) + (s2 + s3))
        else:
            store_leaf(workspace, 0, s0, s1, s2, s3)
            run_sum = np.float32(0)
            for lane in range(LEAF):
                run_sum += workspace[lane]
                if lane == LEAF - 1 or codes[leaf_start + lane + 1] != codes[leaf_start + lane]:
                    table[codes[leaf_start + lane] - first_code, community] += run_sum
                    run_sum = np.float32(0)
    # These horizontal sums are deferred, because their latency would stall the loop above.
    table_row = table[codes[leaf_start] - first_code]
    for slot in range(len(partners)):
        node, row_sum = np.uint32(partners[slot]), load(workspace, _ROW_SUM_OFFSET + slot * WIDTH)
        partner_weight = workspace[_SCALE_OFFSET + slot] * sum_lanes(row_sum)
        if not is_one_sided:
            partner_sums[node] += partner_weight
        if is_single_run:
            table_row[np.uint32(workspace[_CODE_OFFSET + slot])] += partner_weight


@subroutine()
def _append_heavy_pairs(
    logs: np.ndarray,
    alpha: float,
    leaf_start: int,
    partners: np.ndarray,
    leaf_t: np.ndarray,
    partner_t: np.ndarray,
    heavy_pairs: np.ndarray,
    heavy_weights: np.ndarray,
    count: int,
    workspace: np.ndarray,
) -> int:
    """Append the pairs with p above either endpoint's threshold (row 2), up to the capacity.

    Call it after `_add_chunk`, whose row sums in `workspace` exclude most partners.
    """
    alpha_lanes, width = splat(alpha), leaf_t.shape[1]
    a, b, c, d = load_leaf(leaf_t, 2 * width + leaf_start)
    min_thresholds = clamp_max(clamp_max(a, b), clamp_max(c, d))
    for slot in range(len(partners)):
        node, scale = np.uint32(partners[slot]), workspace[_SCALE_OFFSET + slot]
        threshold = splat(partner_t[2, node])
        if not compare_less(
            clamp_max(min_thresholds, threshold),
            load(workspace, _ROW_SUM_OFFSET + slot * WIDTH) * scale,
        ):
            continue
        for offset in range(0, LEAF, WIDTH):
            base_exponents = load(leaf_t, leaf_start + offset) + workspace[_EXPONENT_OFFSET + slot]
            weights = compute_power(alpha_lanes, load(logs, slot * LEAF + offset), base_exponents)
            weights *= load(leaf_t, width + leaf_start + offset) * scale
            mask = compare_less(
                clamp_max(load(leaf_t, 2 * width + leaf_start + offset), threshold), weights
            )
            store(workspace, 0, weights)
            while mask and count < len(heavy_weights):
                lane = trailing_zeros(mask)
                mask &= mask - 1
                heavy_pairs[count, 0] = leaf_start + offset + lane
                heavy_pairs[count, 1] = node
                heavy_weights[count] = workspace[lane]
                count += 1
    return count


@kernel(allocates=False)
def sum_leaves(
    points: np.ndarray,
    max_distance: float,
    codes: np.ndarray,
    partners: np.ndarray,
    weights: np.ndarray,
    half_signs: np.ndarray,
    spans: np.ndarray,
    exclusions: np.ndarray,
    is_sampled: bool,
    first_code: int,
    first_leaf: int,
    stop_leaf: int,
    logs: np.ndarray,
    content: int,
    alphas: np.ndarray,
    signs: np.ndarray,
    node_weights: np.ndarray,
    side_mask: int,
    is_one_sided: np.ndarray,
    sums: np.ndarray,
    tables: np.ndarray,
    heavy_pairs: np.ndarray,
    heavy_weights: np.ndarray,
    heavy_counts: np.ndarray,
    panel: np.ndarray,
    workspace: np.ndarray,
) -> None:
    """Sum a batch of models over a band of leaves, computing each distance once.

    Entry e reads the leaf's t from `node_weights[e]` and the partner's from
    `node_weights[e ^ side_mask]`, so a directed model is two adjacent entries with `side_mask` 1.
    `content` describes `logs`. `exclusions` starts at the entries of `first_leaf`, and `tables` at
    the community `first_code`. Heavy pairs are listed if `heavy_weights` has nonzero capacity.
    """
    offset = exclusion = 0
    for leaf in range(first_leaf, stop_leaf):
        leaf_start = leaf * LEAF
        if content < HAS_SQUARES:
            transpose_leaf(points[leaf_start:], panel)
        for start in range(spans[leaf, 0], spans[leaf, 1], CHUNK):
            stop = min(start + CHUNK, spans[leaf, 1])
            chunk, chunk_logs = partners[start:stop], logs[offset:]
            if content < HAS_SQUARES:
                compute_squared_distances(points, panel, chunk, chunk_logs)
            if content < HAS_LOGS:
                convert_squares_to_logs(chunk_logs, max_distance, len(chunk))
                if not is_sampled:
                    _mask_repeated_pairs(chunk_logs, leaf_start, chunk)
                while exclusion < len(exclusions) and exclusions[exclusion] < stop * LEAF:
                    chunk_logs[exclusions[exclusion] - start * LEAF] = _MASKED_LOG
                    exclusion += 1
            for slot in range(len(chunk) if is_sampled else 0):
                workspace[_CODE_OFFSET + slot] = codes[np.uint32(chunk[slot])]
            chunk_weights, chunk_signs = weights[start:stop], half_signs[start:stop]
            for entry in range(len(alphas)):
                alpha, sign = alphas[entry], signs[entry, leaf]
                leaf_t, partner_t = node_weights[entry], node_weights[entry ^ side_mask]
                next_entry = (entry + 1) % len(alphas)
                next_start = start if next_entry else min(stop, len(partners) - 1)
                _add_chunk(
                    chunk_logs, alpha, leaf_start, chunk, chunk_weights, chunk_signs, sign, codes,
                    leaf_t, partner_t, sums[entry], sums[entry ^ side_mask], tables[entry],
                    first_code, is_sampled, is_one_sided[entry], workspace,
                    node_weights[next_entry ^ side_mask], partners[next_start:],
                )  # fmt: skip
                if heavy_weights.shape[1]:
                    heavy_counts[entry] = _append_heavy_pairs(
                        chunk_logs, alpha, leaf_start, chunk, leaf_t, partner_t,
                        heavy_pairs[entry], heavy_weights[entry], heavy_counts[entry], workspace,
                    )  # fmt: skip
            if content != ONE_CHUNK:
                offset += (stop - start) * LEAF
