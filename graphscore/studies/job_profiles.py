"""Estimates the time and memory of each cell, from which `grid` decides where and when it runs."""

from graphscore.embedders.core.custom import FunctionEmbedder
from graphscore.graphs.graph import Graph
from graphscore.grid.jobs import JobProfile
from graphscore.studies.candidates import Candidate, TrainedCandidate
from graphscore.studies.sources import GraphSource
from graphscore.studies.worker import CellJob

_GIL_SECONDS_PER_CELL = 0.03
"""The Python code between kernels, and the writes to the store."""
_GIL_SECONDS_PER_TASK_SUITE = 1.0
_CONTEXT_BYTES_PER_EDGE, _CONTEXT_BYTES_PER_NODE = 50, 200


class JobProfiler:
    """Profiles the jobs of one graph, once for all repeats of a candidate."""

    def __init__(self, source: GraphSource | Graph) -> None:
        self._size = source.n_nodes, source.n_edges
        self._context_bytes = (
            _CONTEXT_BYTES_PER_EDGE * source.n_edges + _CONTEXT_BYTES_PER_NODE * source.n_nodes
        )
        self._profiles: dict[tuple[object, ...], JobProfile] = {}

    def get_profile(self, job: CellJob) -> JobProfile:
        """Return the estimates for `job`."""
        candidate = job.cell.candidate
        key = candidate.key, candidate.dimension, *(metric.name for metric in job.missing_metrics)
        if key not in self._profiles:
            self._profiles[key] = self._create_profile(job)
        return self._profiles[key]

    def estimate_bytes(self, candidate: Candidate) -> float:
        """Estimate the memory of the graph's context and of computing the candidate's vectors."""
        return self._context_bytes + self._estimate_training_bytes(candidate)

    def _create_profile(self, job: CellJob) -> JobProfile:
        candidate, metrics = job.cell.candidate, job.missing_metrics
        n_nodes, n_edges = self._size
        shape = n_nodes, n_edges, candidate.dimension
        vector_bytes = self._get_vector_bytes(candidate)
        training_bytes = self._estimate_training_bytes(candidate)
        scoring_bytes = vector_bytes + max((m.estimate_bytes(*shape) for m in metrics), default=0)
        cache_bytes = max((metric.estimate_cache_bytes(*shape) for metric in metrics), default=0)
        runs_tasks = any(metric.timer == "task_seconds" for metric in metrics)
        gil_seconds = _GIL_SECONDS_PER_CELL + runs_tasks * _GIL_SECONDS_PER_TASK_SUITE
        seconds = candidate.estimate_seconds(n_nodes, n_edges)
        seconds += sum(metric.estimate_seconds(*shape) for metric in metrics)
        return JobProfile(
            description=f"{candidate.name} at dimension {candidate.dimension}",
            seconds=seconds + gil_seconds,
            gil_seconds=gil_seconds,
            # A cell with stored metrics usually has stored vectors too.
            required_bytes=max(0 if job.stored_records else training_bytes, scoring_bytes),
            # Tasks train again while they hold the vectors.
            peak_bytes=max(training_bytes + runs_tasks * vector_bytes, scoring_bytes + cache_bytes),
            context_bytes=self._context_bytes,
            is_thread_safe=all(map(_is_thread_safe, [candidate, *candidate.ancestors])),
            code=candidate.embedder if isinstance(candidate, TrainedCandidate) else None,
        )

    def _get_vector_bytes(self, candidate: Candidate) -> float:
        return 4.0 * self._size[0] * candidate.dimension

    def _estimate_training_bytes(self, candidate: Candidate) -> float:
        """Return the peak over training each parent in turn and then the candidate itself."""
        peak_bytes = held_bytes = 0.0
        for parent in candidate.get_needed_parents(self._size[0]):
            peak_bytes = max(peak_bytes, held_bytes + self._estimate_training_bytes(parent))
            held_bytes += self._get_vector_bytes(parent)
        own_bytes = self._get_vector_bytes(candidate)
        if isinstance(candidate, TrainedCandidate):
            own_bytes = candidate.embedder.estimate_bytes(*self._size, candidate.dimension)
        return max(peak_bytes, held_bytes + own_bytes)


def _is_thread_safe(candidate: Candidate) -> bool:
    """Users' code may crash, and the neural methods share PyTorch's global random state."""
    if not isinstance(candidate, TrainedCandidate):
        return True
    modules = [base.__module__ for base in type(candidate.embedder).__mro__]
    return (
        modules[0].startswith("graphscore.")
        and not isinstance(candidate.embedder, FunctionEmbedder)
        and not any(name.startswith("graphscore.embedders.neural") for name in modules)
    )
