"""Seeded random numbers for kernels. The state is a one-element array, passed as an argument."""

import numpy as np

from graphscore.kernels.jit import inline, kernel

_HALF_BITS = np.uint64(32)
_LOW_MASK = np.uint64(0xFFFFFFFF)


def create_random_state(seed: int, *keys: int) -> np.ndarray:
    """Create the state of an independent stream for `keys`, such as a stream id and block index."""
    return np.random.SeedSequence(seed, spawn_key=keys).generate_state(1, np.uint64)


@inline
def draw_bits(state: np.ndarray) -> np.uint64:
    """Draw 64 random bits with SplitMix64."""
    bits = state[0] + np.uint64(0x9E3779B97F4A7C15)
    state[0] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def scale_below(bits: np.uint64, bound: int) -> int:
    """Map the high 32 bits of `bits` to an integer in [0, bound), for bound < 2³²."""
    return np.int64(((bits >> _HALF_BITS) * np.uint64(bound)) >> _HALF_BITS)  # type: ignore[return-value]


@inline
def draw_below(state: np.ndarray, bound: int) -> int:
    """Draw a uniform integer in [0, bound), for bound < 2³²."""
    return scale_below(draw_bits(state), bound)


@inline
def draw_uniform(state: np.ndarray) -> float:
    """Draw a uniform float64 in [0, 1)."""
    return float(np.int64(draw_bits(state) >> np.uint64(11))) * 2.0**-53


@inline
def shuffle(values: np.ndarray, state: np.ndarray) -> None:
    """Shuffle `values` in place with the Fisher-Yates algorithm."""
    for index in range(len(values) - 1, 0, -1):
        swap_index = draw_below(state, index + 1)
        values[index], values[swap_index] = values[swap_index], values[index]


def build_alias_table(weights: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
    """Build the table for `draw_alias`, with one distribution per range of consecutive `bounds`.

    Without `bounds`, all of `weights` form one distribution. An entry packs the acceptance
    probability of its slot (low 32 bits) and the alias slot (high 32 bits).
    """
    ranges = np.array([0, len(weights)] if bounds is None else bounds, np.int64)
    table = np.empty(len(weights), np.uint64)
    _fill_alias_table(
        np.array(weights, np.float64), ranges, table, np.empty(len(weights), np.int32)
    )
    return table


@kernel(allocates=False)
def _fill_alias_table(
    mass: np.ndarray, bounds: np.ndarray, table: np.ndarray, worklist: np.ndarray
) -> None:
    for row in range(len(bounds) - 1):
        start, count = bounds[row], bounds[row + 1] - bounds[row]
        total_mass = 0.0
        for slot in range(count):
            total_mass += mass[start + slot]
        # `worklist` holds two stacks: slots with mass < 1 at the front, the others at the back.
        n_small, first_large = 0, count
        for slot in range(count):
            mass[start + slot] = mass[start + slot] / total_mass * count if total_mass > 0 else 1.0
            table[start + slot] = np.uint64(slot) << _HALF_BITS
            if mass[start + slot] < 1:
                worklist[n_small] = slot
                n_small += 1
            else:
                first_large -= 1
                worklist[first_large] = slot
        while n_small > 0 and first_large < count:
            n_small -= 1
            small, large = worklist[n_small], worklist[first_large]
            threshold = np.uint64(mass[start + small] * 2.0**32)
            table[start + small] = np.uint64(large) << _HALF_BITS | threshold
            mass[start + large] -= 1 - mass[start + small]
            if mass[start + large] < 1:
                first_large += 1
                worklist[n_small] = large
                n_small += 1


@inline
def draw_alias(table: np.ndarray, start: int, count: int, state: np.ndarray) -> int:
    """Draw an index in [start, start + count) with probability proportional to its weight."""
    bits = draw_bits(state)
    slot = scale_below(bits, count)
    entry = table[start + slot]
    is_accepted = (bits & _LOW_MASK) < (entry & _LOW_MASK)
    return start + (slot if is_accepted else np.int64(entry >> _HALF_BITS))  # type: ignore[return-value]
