"""Edge sampling for simple graphs with communities: the configuration and Chung-Lu models.

Edge i joins `endpoints[2 * i]` and `endpoints[2 * i + 1]`. `edge_set` is a linear-probing hash
set of the accepted edges, in which 0 marks an empty slot.
"""

import numpy as np

from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.random import build_alias_table, draw_alias, draw_below, draw_bits, shuffle

# Limits the running time on nearly complete graphs.
_MAX_ATTEMPTS_PER_EDGE = 60
_MIN_FAILURE_LIMIT = 2000


def generate_configuration_edges(
    degrees: np.ndarray, internal_degrees: np.ndarray, communities: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """Generate edges with the specified `degrees`, of which `internal_degrees` are in-community.

    `internal_degrees` must have an even sum in each community. Stubs that cannot form a simple
    edge in their community move to the background graph, and are dropped if they fail there too.
    """
    members = np.argsort(communities, stable=True).astype(np.int32)
    bounds = _compute_offsets(np.bincount(communities, internal_degrees).astype(np.int64) // 2)
    edge_set = _create_edge_set(degrees.sum() // 2)
    endpoints = np.repeat(members, internal_degrees[members])
    is_accepted = np.zeros(len(endpoints) // 2, np.bool_)
    _match_stubs(endpoints, is_accepted, edge_set, bounds, state)
    _rewire_edges(
        endpoints, is_accepted, edge_set, bounds, np.empty(len(is_accepted), np.int64), True, state
    )

    background_degrees = (
        degrees
        - internal_degrees
        + np.bincount(endpoints[np.repeat(~is_accepted, 2)], minlength=len(degrees))
    )
    background_degrees[np.argmax(background_degrees > 0)] -= background_degrees.sum() % 2
    n_internal = is_accepted.sum()
    background = np.repeat(np.arange(len(degrees), dtype=np.int32), background_degrees)
    endpoints = np.concatenate([endpoints[np.repeat(is_accepted, 2)], background])
    is_accepted = np.arange(len(endpoints) // 2) < n_internal
    bounds, queue = np.array([n_internal, len(is_accepted)]), np.empty(len(is_accepted), np.int64)
    _match_stubs(endpoints, is_accepted, edge_set, bounds, state)
    _rewire_edges(endpoints, is_accepted, edge_set, bounds, queue, False, state)
    _rewire_edges(
        endpoints, is_accepted, edge_set, np.array([0, len(is_accepted)]), queue, True, state
    )
    return endpoints.reshape(-1, 2)[is_accepted]


def generate_chung_lu_edges(
    degrees: np.ndarray,
    counts: np.ndarray,
    communities: np.ndarray,
    background: np.ndarray,
    state: np.ndarray,
) -> np.ndarray:
    """Generate `counts` edges per community, drawing endpoints in proportion to `degrees`.

    The remaining edges, up to a total of `degrees.sum() // 2`, have endpoints drawn in proportion
    to `background`.
    """
    members = np.argsort(communities, stable=True).astype(np.int32)
    bounds, n_edges = _compute_offsets(np.bincount(communities)), degrees.sum() // 2
    capacity = max(n_edges, counts.sum())
    endpoints, edge_set = np.empty(2 * capacity, np.int32), _create_edge_set(capacity)
    table = build_alias_table(degrees[members], bounds)
    n_drawn = _draw_edges(endpoints, 0, edge_set, members, table, bounds, counts, state)
    table, n_remaining = build_alias_table(background[members]), np.array([n_edges - n_drawn])
    n_drawn = _draw_edges(
        endpoints, n_drawn, edge_set, members, table, bounds[[0, -1]], n_remaining, state
    )
    return endpoints.reshape(-1, 2)[:n_drawn]


def _compute_offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)])


def _create_edge_set(n_edges: int) -> np.ndarray:
    return np.zeros(1 << int(1.5 * n_edges + 2).bit_length(), np.int64)


@inline
def _encode_edge(a: int, b: int) -> int:
    """Pack an undirected edge into a key; a self-loop has key 0."""
    return (np.int64(min(a, b)) << 32 | max(a, b)) * (a != b)  # type: ignore[return-value]


@inline
def _hash_key(edge_set: np.ndarray, key: int) -> int:
    return ((key ^ key >> 23) * 0x2545F4914F6CDD1D >> 28) & (len(edge_set) - 1)


@inline
def _find_slot(edge_set: np.ndarray, key: int) -> int:
    """Return the slot that contains `key`, or the empty slot for inserting it."""
    slot = _hash_key(edge_set, key)
    while edge_set[slot] != key and edge_set[slot] != 0:
        slot = (slot + 1) & (len(edge_set) - 1)
    return slot


@inline
def _is_new_edge(edge_set: np.ndarray, key: int) -> bool:
    return key != 0 and edge_set[_find_slot(edge_set, key)] == 0


@inline
def _add_edge(edge_set: np.ndarray, key: int) -> bool:
    """Insert `key` and return True, unless it is a self-loop or a duplicate."""
    if key == 0:
        return False
    slot = _find_slot(edge_set, key)
    is_new = edge_set[slot] == 0
    edge_set[slot] = key
    return is_new


@inline
def _remove_edge(edge_set: np.ndarray, key: int) -> None:
    mask = len(edge_set) - 1
    empty_slot = _find_slot(edge_set, key)
    slot = (empty_slot + 1) & mask
    while edge_set[slot] != 0:
        # Backward-shift deletion: move back the keys that probed past `empty_slot`.
        if (slot - _hash_key(edge_set, edge_set[slot])) & mask >= (slot - empty_slot) & mask:
            edge_set[empty_slot] = edge_set[slot]
            empty_slot = slot
        slot = (slot + 1) & mask
    edge_set[empty_slot] = 0


@kernel(allocates=False)
def _match_stubs(
    endpoints: np.ndarray,
    is_accepted: np.ndarray,
    edge_set: np.ndarray,
    bounds: np.ndarray,
    state: np.ndarray,
) -> None:
    for group in range(len(bounds) - 1):
        shuffle(endpoints[2 * bounds[group] : 2 * bounds[group + 1]], state)
        for edge in range(bounds[group], bounds[group + 1]):
            is_accepted[edge] = _add_edge(
                edge_set, _encode_edge(endpoints[2 * edge], endpoints[2 * edge + 1])
            )


@kernel(allocates=False)
def _rewire_edges(
    endpoints: np.ndarray,
    is_accepted: np.ndarray,
    edge_set: np.ndarray,
    bounds: np.ndarray,
    queue: np.ndarray,
    strict: bool,
    state: np.ndarray,
) -> None:
    """Remove each group's self-loops and duplicate edges by double edge swaps.

    A swap replaces {a, b} and a random {x, y} with {a, x} and {b, y}. If `strict`, both new edges
    must be valid; otherwise an invalid {b, y} stays in the queue.
    """
    for group in range(len(bounds) - 1):
        first, count = bounds[group], bounds[group + 1] - bounds[group]
        n_queued = 0
        for edge in range(first, first + count):
            queue[n_queued] = edge
            n_queued += not is_accepted[edge]
        max_failures, failures = count + _MIN_FAILURE_LIMIT, 0
        for _ in range(_MAX_ATTEMPTS_PER_EDGE * max_failures):
            if n_queued == 0 or failures == max_failures:
                break
            queue_index = draw_below(state, n_queued)
            edge = queue[queue_index]
            if is_accepted[edge] or _add_edge(
                edge_set, _encode_edge(endpoints[2 * edge], endpoints[2 * edge + 1])
            ):
                is_accepted[edge] = True
                n_queued, failures = n_queued - 1, 0
                queue[queue_index] = queue[n_queued]
                continue
            failures += 1
            a_index = 2 * edge + np.int64(draw_bits(state) & np.uint64(1))
            x_index = 2 * first + draw_below(state, 2 * count)
            a, b, x, y = (
                endpoints[a_index],
                endpoints[a_index ^ 1],
                endpoints[x_index],
                endpoints[x_index ^ 1],
            )
            other_edge, ax, by = x_index // 2, _encode_edge(a, x), _encode_edge(b, y)
            if other_edge == edge or not _is_new_edge(edge_set, ax):
                continue
            if strict and (by == ax or not _is_new_edge(edge_set, by)):
                continue
            if is_accepted[other_edge]:
                _remove_edge(edge_set, _encode_edge(x, y))
            endpoints[a_index], endpoints[x_index ^ 1] = y, a
            is_accepted[other_edge], is_accepted[edge] = (
                _add_edge(edge_set, ax),
                _add_edge(edge_set, by),
            )


@kernel(allocates=False)
def _draw_edges(
    endpoints: np.ndarray,
    n_drawn: int,
    edge_set: np.ndarray,
    members: np.ndarray,
    table: np.ndarray,
    bounds: np.ndarray,
    counts: np.ndarray,
    state: np.ndarray,
) -> int:
    for group in range(len(counts)):
        first, size = bounds[group], bounds[group + 1] - bounds[group]
        stop = n_drawn + counts[group]
        for _ in range(_MAX_ATTEMPTS_PER_EDGE * (counts[group] + _MIN_FAILURE_LIMIT)):
            if n_drawn >= stop:
                break
            a = members[draw_alias(table, first, size, state)]
            b = members[draw_alias(table, first, size, state)]
            endpoints[2 * n_drawn], endpoints[2 * n_drawn + 1] = a, b
            n_drawn += _add_edge(edge_set, _encode_edge(a, b))
    return n_drawn
