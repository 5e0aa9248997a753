"""Determines which work a store already holds, and which of it is damaged."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from graphscore.grid.errors import KILL_HINT, WORKER_DEATH
from graphscore.limits import is_memory_failure
from graphscore.logging_utils import create_progress_bar, logger
from graphscore.results.variables import ARRAY_VARIABLES
from graphscore.store import artifacts
from graphscore.store.checksums import DamagedFileError
from graphscore.store.store import Store
from graphscore.store.tables import verify_table
from graphscore.store.trials import CHECKSUM_COLUMN, MetricRecord, Trial, TrialTable
from graphscore.studies.cells import FORMAT_1_METRICS, Cell
from graphscore.studies.sources import GraphSource
from graphscore.studies.worker import CellJob

_VERIFY_THREAD_COUNT = 4


def find_missing_cells(
    cells: list[Cell], trials: TrialTable, vector_store: Store | None, retry_failed: bool
) -> list[Cell]:
    """Return the cells without a trial, without their vectors, or due for a retry.

    `vector_store` must hold each cell's vectors; it is None if the study does not keep them.
    """
    statuses, messages = (trials.get_column(name).to_dict() for name in ("status", "message"))
    stored_keys = artifacts.list_embedding_keys(vector_store) if vector_store else None

    def is_missing(cell: Cell) -> bool:
        status = statuses.get(cell.key, "pending")
        if status == "ok":
            return stored_keys is not None and cell.embedding_key not in stored_keys
        if status == "failed":
            return retry_failed or _is_transient_failure(messages[cell.key])
        return status == "pending"

    return [cell for cell in cells if is_missing(cell)]


def _is_transient_failure(message: str) -> bool:
    """Return whether the machine may have caused a failure: it lacked memory or killed the cell."""
    return is_memory_failure(message) or WORKER_DEATH in message or KILL_HINT in message


class StoredWork:
    """What one run can reuse. It verifies each file once, and removes those that are damaged."""

    def __init__(
        self, trials: TrialTable, store: Store | None, keep: bool, retry_failed: bool
    ) -> None:
        self._trials, self._store, self._retry_failed = trials, store, retry_failed
        self._vector_store = store if keep else None
        self._vector_checksums: dict[str, str] = {}
        self._intact_array_keys = {""}
        self._verified_sources: set[tuple[str, str, bool]] = set()

    def repair_source(self, source: GraphSource, needs_partition: bool) -> None:
        """Rewrite the graph and the partition of `source` if they are damaged.

        `needs_partition` says that a finished cell was scored on the partition.
        """
        store, keys = self._store, (source.graph_key, source.partition_key, needs_partition)
        if store is None or keys in self._verified_sources:
            return
        self._verified_sources.add(keys)
        partition_path = artifacts.get_partition_path(source.partition_key)
        is_partition_intact = not (needs_partition or store.exists(partition_path)) or _is_intact(
            lambda: verify_table(store, partition_path)
        )
        if not is_partition_intact:
            store.remove(partition_path)
        is_graph_intact = _is_intact(lambda: artifacts.verify_graph(store, source.graph_key))
        if not (is_graph_intact and is_partition_intact):
            graph, _ = source.load(store, needs_partition)
            artifacts.save_graph(store, source.graph_key, graph, overwrite=not is_graph_intact)

    def find_missing_cells(self, cells: list[Cell], show_progress: bool) -> list[Cell]:
        """Return the cells that are missing, or whose stored files are damaged or inconsistent."""
        self._verify_embeddings(cells, show_progress)
        missing = find_missing_cells(cells, self._trials, self._vector_store, self._retry_failed)
        keys = {cell.key for cell in missing} | self._find_inconsistent_cells(cells)
        return [cell for cell in cells if cell.key in keys]

    def create_jobs(self, cells: list[Cell]) -> tuple[list[CellJob], list[Trial]]:
        """Return jobs for the cells that need a worker, and trials for the others.

        A metric is reused from any trial of the same vectors, unless they must be recomputed.
        """
        trials = self._trials
        checksums = self._vector_checksums if self._vector_store else self._get_latest_checksums()
        keys = {cell.embedding_key for cell in cells}
        checksums = {key: checksums[key] for key in keys & checksums.keys()}
        records = {
            key: record
            for key, record in trials.find_metric_records(checksums).items()
            if all(record.values.get(n, "") in self._intact_array_keys for n in ARRAY_VARIABLES)
        }
        format_1_seconds = {}
        for cell, row in _find_format_1_trials(cells, trials):
            if checksums.get(cell.embedding_key, None if self._vector_store else "") == "":
                format_1_seconds[cell.embedding_key] = row["embed_seconds"]
                records |= _split_format_1_trial(cell, row)
        if not records:
            return [CellJob(cell, {}) for cell in cells], []
        successful = trials.to_frame().query("status == 'ok'")
        embed_seconds = format_1_seconds | dict(
            zip(successful["embedding"], successful["embed_seconds"], strict=True)
        )
        jobs, complete_trials = [], []
        for cell in cells:
            names = {cell.get_metric_key(metric): metric.name for metric in cell.metric_set.metrics}
            stored = {name: records[key] for key, name in names.items() if key in records}
            job = CellJob(cell, stored, checksums.get(cell.embedding_key, ""))
            if job.missing_metrics or not stored:
                jobs.append(job)
            else:
                seconds = embed_seconds[cell.embedding_key]
                complete_trials.append(job.create_trial(seconds, job.stored_checksum, {}))
        return jobs, complete_trials

    def refresh_embeddings(self, cells: list[Cell]) -> None:
        """Verify the vectors of `cells` again, since a worker has found others."""
        for cell in cells:
            self._vector_checksums.pop(cell.embedding_key, None)
        self._verify_embeddings(cells, show_progress=False)

    def _verify_embeddings(self, cells: list[Cell], show_progress: bool) -> None:
        if (store := self._vector_store) is None:
            return
        keys = {cell.embedding_key for cell in cells} | {
            ancestor.get_embedding_key(cell.vector_graph_key, cell.seed)
            for cell in cells
            for ancestor in cell.candidate.ancestors
        }
        keys = (keys - self._vector_checksums.keys()) & artifacts.list_embedding_keys(store)

        def verify_embedding(key: str) -> None:
            try:
                self._vector_checksums[key] = artifacts.verify_embedding(store, key)
            except DamagedFileError as error:
                _log_damage(error)
                store.remove(artifacts.get_embedding_path(key))

        with create_progress_bar(
            "verify", len(keys), "embedding", disable=not show_progress
        ) as bar:
            for _ in _map_in_threads(verify_embedding, keys):
                bar.update()

    def _find_inconsistent_cells(self, cells: list[Cell]) -> set[str]:
        """Return the keys of `ok` cells that were scored on other vectors, or lack their arrays."""
        if (store := self._store) is None:
            return set()
        trials, embedding_keys = self._trials, {cell.key: cell.embedding_key for cell in cells}
        is_ok = trials.get_column("status") == "ok"
        is_listed = is_ok & is_ok.index.isin(embedding_keys)
        keys = {
            key
            for key, checksum in trials.get_column(CHECKSUM_COLUMN)[is_listed].items()
            if self._vector_checksums.get(embedding_keys[str(key)], checksum) != checksum
        }

        def verify_arrays(key: str) -> None:
            if _is_intact(lambda: verify_table(store, artifacts.get_diagnostics_path(key))):
                self._intact_array_keys.add(key)

        is_related = is_ok & trials.get_column("embedding").isin(set(embedding_keys.values()))
        for name in ARRAY_VARIABLES:
            array_keys: pd.Series = trials.get_column(name)
            unverified_keys = set(array_keys[is_related]) - self._intact_array_keys
            list(_map_in_threads(verify_arrays, unverified_keys))
            keys.update(array_keys.index[is_listed & ~array_keys.isin(self._intact_array_keys)])
        return set(map(str, keys))

    def _get_latest_checksums(self) -> dict[str, str]:
        """Return, by embedding key, the checksum of the most recently computed vectors."""
        has_vectors = self._trials.get_column("status").isin(["ok", "pending"])
        columns = (self._trials.get_column(n)[has_vectors] for n in ("embedding", CHECKSUM_COLUMN))
        return dict(zip(*columns, strict=True))


def _map_in_threads(function: Callable[[str], None], keys: Iterable[str]) -> Iterable[None]:
    with ThreadPoolExecutor(_VERIFY_THREAD_COUNT) as pool:
        yield from pool.map(function, keys, buffersize=4 * _VERIFY_THREAD_COUNT)


def _is_intact(verify: Callable[[], object]) -> bool:
    try:
        verify()
    except DamagedFileError as error:
        _log_damage(error)
        return False
    return True


def _log_damage(error: DamagedFileError) -> None:
    logger.warning(f"{error.description}; recomputing it")


def _find_format_1_trials(cells: list[Cell], trials: TrialTable) -> list[tuple[Cell, Trial]]:
    """Match cells with the trials that have their format 1 metrics, which have no metric keys."""
    is_format_1 = (trials.get_column("status") == "ok") & (trials.get_column("metrics") == "")
    if not is_format_1.any():
        return []
    frame, keys = trials.to_frame()[is_format_1], {cell.format_1_key: cell for cell in cells}
    return [(keys[key], row) for key, row in frame[frame.index.isin(keys)].to_dict("index").items()]


def _split_format_1_trial(cell: Cell, row: Trial) -> dict[str, MetricRecord]:
    metrics = [metric for metric in cell.metric_set.metrics if metric.name in FORMAT_1_METRICS]
    return {
        cell.get_metric_key(metric): MetricRecord(
            row["score_seconds"] / len(metrics), {name: row.get(name) for name in metric.variables}
        )
        for metric in metrics
        if not cell.depends_on_sides(metric)
    }
