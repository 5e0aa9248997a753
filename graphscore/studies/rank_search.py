"""The stage of `select` that searches the dimension of each method on held-out edges."""

import math
from collections.abc import Iterator

from graphscore.graphs.graph import Graph
from graphscore.studies.cells import Cell
from graphscore.studies.selection_search import SelectionSearch

_COARSE_DIMENSIONS = (8, 32)
_MAX_DIMENSION = 256
_METHODS_PER_ROUND = (4, 2, 2)
"""How many of the leading methods each round of bisection refines."""
_MIN_TEST_EDGES, _MAX_REPEATS = 20_000, 3


def choose_split_count(graph: Graph, test_fraction: float) -> int:
    """Return the number of repeats, each with its own split, that hold out enough edges in total.

    Recall varies more between splits than between good candidates, so all must use the same ones.
    """
    if graph.edge_times is not None:
        return 1
    return min(math.ceil(_MIN_TEST_EDGES / (test_fraction * graph.n_edges)), _MAX_REPEATS)


def run_rank_search(
    search: SelectionSearch, repeat_count: int, max_seconds: float
) -> Iterator[list[Cell]]:
    """Evaluate a coarse grid, then bisect around each leading method's best dimension.

    Bisection stops once its estimated time exceeds `max_seconds`.
    """
    config = search.study.embeddings
    labels, largest = list(config.algorithms), config.dimensions[-1]
    yield search.request(labels, [d for d in _COARSE_DIMENSIONS if d < largest], repeat_count)
    max_dimension = min(_MAX_DIMENSION, search.source.n_nodes // 2)
    for method_count in _METHODS_PER_ROUND:
        if max_seconds < 0 or (table := search.rank()).empty:
            return
        table, cells = table[table["algorithm"].isin(labels)], []
        for label in table["algorithm"].unique()[:method_count]:
            dimensions = table["dimension"][table["algorithm"] == label].tolist()
            midpoints = find_midpoints(dimensions[0], dimensions, max_dimension)
            cells += search.request([label], midpoints, repeat_count)
        max_seconds -= sum(map(search.plan.estimate_seconds, cells))
        yield cells


def find_midpoints(best: int, evaluated: list[int], max_dimension: int) -> list[int]:
    """Return the new geometric midpoints beside `best`, or half or twice it at an end."""
    lower = max((d for d in evaluated if d < best), default=best / 4)
    upper = min((d for d in evaluated if d > best), default=best * 4)
    midpoints = {round(math.sqrt(best * neighbor)) for neighbor in (lower, upper)}
    return sorted(d for d in midpoints - set(evaluated) if 1 <= d <= max_dimension)
