"""What a worker computes: the context of each graph, and the trial of each cell."""

import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from graphscore.errors import GraphscoreError, NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.kernels.threads import map_blocks
from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric
from graphscore.store import artifacts
from graphscore.store.keys import compute_key
from graphscore.store.store import Store
from graphscore.store.trials import CHECKSUM_COLUMN, MetricRecord, Trial, encode_metric_records
from graphscore.studies.cells import Cell
from graphscore.studies.sources import GraphSource
from graphscore.studies.vectors import VectorProvider, clear_vector_cache


@dataclass(frozen=True, slots=True)
class CellJob:
    """A cell, with those of its metrics that the trial table already has."""

    cell: Cell
    stored_records: Mapping[str, MetricRecord]
    """By metric name."""
    stored_checksum: str = ""
    """That of the vectors on which `stored_records` were computed."""

    @property
    def missing_metrics(self) -> list[Metric]:
        """The metrics that remain to be computed."""
        metrics = self.cell.metric_set.metrics
        return [metric for metric in metrics if metric.name not in self.stored_records]

    def create_trial(
        self, embed_seconds: float, checksum: str, new_records: Mapping[str, MetricRecord]
    ) -> Trial:
        """Return the row of a successful cell."""
        trial: Trial = self.cell.create_trial("ok") | {
            CHECKSUM_COLUMN: checksum,
            "embed_seconds": embed_seconds,
            "score_seconds": 0.0,
        }
        records = {}
        for metric in self.cell.metric_set.metrics:
            record = new_records.get(metric.name) or self.stored_records[metric.name]
            records[self.cell.get_metric_key(metric)] = record
            trial[metric.timer] = trial.get(metric.timer, 0.0) + record.seconds
        return trial | encode_metric_records(records)


@dataclass(frozen=True)
class GraphContext:
    """What all cells of one graph share."""

    graph: Graph
    metric_states: dict[str, object]
    """The result of each metric's `prepare`, by metric name."""


def prepare_graph_context(
    source: GraphSource, metrics: list[Metric], store: Store | None, threads: int
) -> GraphContext:
    """Load or generate the graph, and prepare `metrics` on it."""
    needs_communities = any(metric.needs_communities for metric in metrics)
    graph, communities = source.load(store, needs_communities, threads)
    _ = graph.arcs  # cached, so that workers share these arrays too
    inputs = GraphInput(graph, communities, source.seed)
    states = map_blocks(lambda metric: (metric.name, metric.prepare(inputs)), metrics, threads)
    return GraphContext(graph, dict(states))


@dataclass(frozen=True)
class CellWorkload:
    """Evaluates cells on a worker."""

    provider: VectorProvider

    def run_job(self, job: CellJob, context: GraphContext, threads: int) -> Trial:
        """Embed the graph, unless the vectors exist, and compute the missing metrics."""
        cell, candidate, graph = job.cell, job.cell.candidate, context.graph
        vectors, embed_seconds, checksum = self.provider.get_vectors(
            candidate, graph, cell.vector_graph_key, cell.seed, threads=threads
        )
        if job.stored_records and checksum != job.stored_checksum:
            # The method is not reproducible, so the run resubmits the cell with all its metrics.
            return cell.create_trial("pending") | {CHECKSUM_COLUMN: checksum}

        def refit(other_graph: Graph) -> np.ndarray:
            return candidate.refit(other_graph, cell.seed)

        def get_other_repeats() -> list[np.ndarray]:
            arguments = candidate, graph, cell.vector_graph_key, cell.get_neighbor_seed()
            return [self.provider.get_vectors(*arguments, save=False).vectors]

        embedding = EmbeddingInput(
            vectors,
            candidate.get_training_nodes(graph, cell.seed),
            cell.repeat,
            refit if candidate.supports_refit else None,
            get_other_repeats if candidate.supports_refit else list,
            candidate.vector_similarity,
            lambda: candidate.compute_test_accuracy(graph, cell.seed),
            needs_arrays=self.provider.store is not None and self.provider.keep,
            threads=threads,
        )
        records = {
            metric.name: self._compute_metric(metric, cell, context, embedding, checksum)
            for metric in job.missing_metrics
        }
        return job.create_trial(embed_seconds, checksum, records)

    def record_failure(self, job: CellJob, error: BaseException) -> Trial:
        """Return the row of a cell that failed, or that does not apply to its graph."""
        status = "skipped" if isinstance(error, NotApplicableError) else "failed"
        if isinstance(error, GraphscoreError):
            return job.cell.create_trial(status, str(error))
        message = "".join(traceback.format_exception_only(error)).strip()[:2000]
        return job.cell.create_trial(status, message)

    def release_resources(self) -> None:
        """Free the cached vectors."""
        clear_vector_cache()

    def _compute_metric(
        self,
        metric: Metric,
        cell: Cell,
        context: GraphContext,
        embedding: EmbeddingInput,
        checksum: str,
    ) -> MetricRecord:
        start = time.perf_counter()
        values = dict(metric.compute(context.metric_states[metric.name], embedding))
        seconds = time.perf_counter() - start
        for name, value in values.items():
            if isinstance(value, Mapping):
                values[name] = ""
                if self.provider.store and self.provider.keep:
                    values[name] = key = compute_key(cell.get_metric_key(metric), checksum)
                    artifacts.save_diagnostics(self.provider.store, key, value)
        return MetricRecord(seconds, values)
