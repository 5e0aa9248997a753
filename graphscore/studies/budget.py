"""A time budget, which admits only the cells that are expected to finish before the deadline."""

import statistics
import time
from collections.abc import Iterable

from graphscore.store.trials import Trial
from graphscore.studies.candidates import Candidate
from graphscore.studies.cells import Cell
from graphscore.studies.sources import GraphSource
from graphscore.studies.worker import CellJob

_OVERHEAD_SECONDS = 0.1
"""Added to each estimate, for the scores and the writes that have no estimate of their own."""


class Budget:
    """An admission policy that scales its estimates by the speed measured on finished cells.

    The deadline does not apply until this run has finished one cell, so every run makes progress.
    """

    def __init__(self, deadline: float, sources: list[GraphSource]) -> None:
        self._deadline, self._sources = deadline, sources
        self._has_progress = False
        self._available_embeddings: set[str] = set()
        self._admissions: dict[str, tuple[float, float]] = {}
        """By cell key: the start time and the unscaled estimate."""
        self._time_ratios: dict[str, float] = {}
        """By method: the measured time of its latest cell over the estimate."""

    def add_stored_embeddings(self, keys: Iterable[str]) -> None:
        """Note the vectors that need no training."""
        self._available_embeddings.update(keys)

    def is_exhausted(self) -> bool:
        """Return whether the deadline has passed and the run has finished a cell."""
        return self._has_progress and time.monotonic() >= self._deadline

    def should_admit(self, job: CellJob, others_running: bool) -> bool:
        """Return whether the cell fits, or is the only way to make progress."""
        estimate, now = self._estimate_job_seconds(job), time.monotonic()
        typical_ratio = statistics.median([1.0, *self._time_ratios.values()])
        seconds = estimate * self._time_ratios.get(job.cell.candidate.name, typical_ratio)
        if now + seconds >= self._deadline and (self._has_progress or others_running):
            return False
        self._admissions[job.cell.key] = now, estimate
        return True

    def record_trial(self, cell: Cell, trial: Trial) -> None:
        """Compare the measured time of a finished cell with its estimate."""
        # With stored results to report, a failure is progress too, so retries respect the deadline.
        self._has_progress |= bool(self._available_embeddings)
        if trial["status"] == "ok" and cell.key in self._admissions:
            self._has_progress = True
            start, estimate = self._admissions.pop(cell.key)
            # The recorded times exclude compilation, and the elapsed time excludes reused vectors.
            recorded = sum(trial.get(f"{step}_seconds", 0) for step in ("embed", "score", "task"))
            seconds = min(time.monotonic() - start, recorded + _OVERHEAD_SECONDS)
            self._time_ratios[cell.candidate.name] = seconds / estimate
            self._available_embeddings.update(
                candidate.get_embedding_key(cell.vector_graph_key, cell.seed)
                for candidate in [cell.candidate, *cell.candidate.ancestors]
            )

    def _estimate_job_seconds(self, job: CellJob) -> float:
        cell, source = job.cell, self._sources[job.cell.graph_index]
        size = source.n_nodes, source.n_edges

        def estimate_training(candidate: Candidate) -> float:
            key = candidate.get_embedding_key(cell.vector_graph_key, cell.seed)
            if key in self._available_embeddings:
                return 0.0
            parents = candidate.get_needed_parents(source.n_nodes)
            own = candidate.estimate_seconds(*size) - sum(
                p.estimate_seconds(*size) for p in parents
            )
            return max(own, 0) + sum(map(estimate_training, parents))

        dimension = cell.candidate.dimension
        scoring = sum(metric.estimate_seconds(*size, dimension) for metric in job.missing_metrics)
        return estimate_training(cell.candidate) + scoring + _OVERHEAD_SECONDS
