"""Restricts the adaptive search of `select` to the methods and the dimension that fit in memory."""

import psutil

from graphscore.embedders.core.registry import make_embedder
from graphscore.graphs.graph import Graph
from graphscore.limits import format_bytes, list_memory_limits
from graphscore.logging_utils import logger
from graphscore.studies.candidates import create_candidate
from graphscore.studies.job_profiles import JobProfiler

_MIN_DIMENSION = 8
_USABLE_FRACTION = 0.9
_LIBRARY_BYTES = 250_000_000
"""The libraries and kernels that are loaded after planning."""


def restrict_to_memory(graph: Graph, labels: list[str], dimension: int) -> tuple[list[str], int]:
    """Return the `labels` that fit, and the largest dimension at which any of them does.

    If none fits, return the arguments, so that each cell is refused with its estimate.
    """
    profiler, capacity = JobProfiler(graph), _get_capacity_bytes()
    embedders = {label: make_embedder(label) for label in labels}
    reduced_dimension = dimension
    while reduced_dimension >= _MIN_DIMENSION:
        fitting = [
            label
            for label, embedder in embedders.items()
            if profiler.estimate_bytes(create_candidate(embedder, reduced_dimension)) <= capacity
        ]
        if fitting:
            if (fitting, reduced_dimension) != (labels, dimension):
                logger.warning(
                    f"with {format_bytes(capacity)} of memory, the search is limited to "
                    f"{', '.join(fitting)} at dimension {reduced_dimension}"
                )
            return fitting, reduced_dimension
        reduced_dimension //= 2
    return labels, dimension


def _get_capacity_bytes() -> float:
    """Return the memory left to this process, ignoring others so that the plan is reproducible."""
    resident_bytes = psutil.Process().memory_info().rss
    free_bytes = min(
        limit.total_bytes - resident_bytes if limit.is_shared else limit.available_bytes
        for limit in list_memory_limits()
    )
    return _USABLE_FRACTION * free_bytes - _LIBRARY_BYTES
