"""`run_study`, and the loop that evaluates what a search strategy proposes."""

import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass

import xarray as xr

from graphscore.errors import StoreError
from graphscore.grid.executor_selection import ClientLike, ExecutorSelector
from graphscore.grid.jobs import JobGroup
from graphscore.grid.submission import JobScheduler
from graphscore.io.types import PathLike
from graphscore.logging_utils import create_progress_bar, format_count, logger
from graphscore.results.dataset import create_dataset
from graphscore.results.merging import merge_layouts
from graphscore.results.sources import MEMORY_SOURCE_KEY
from graphscore.store import artifacts
from graphscore.store.keys import compute_key
from graphscore.store.layouts import Layout, LayoutHistory
from graphscore.store.migrations import migrate_store
from graphscore.store.store import Store
from graphscore.store.trials import Trial, TrialTable
from graphscore.studies.budget import Budget
from graphscore.studies.candidates import TrainedCandidate
from graphscore.studies.cells import Cell
from graphscore.studies.config import StudyLike
from graphscore.studies.job_profiles import JobProfiler
from graphscore.studies.plan import Plan, plan_study
from graphscore.studies.plan_source import PlanSource
from graphscore.studies.resume import StoredWork
from graphscore.studies.search import GridSearch, SearchStrategy
from graphscore.studies.vectors import VectorProvider
from graphscore.studies.warmup import warm_up_embedder, warm_up_metric
from graphscore.studies.worker import CellJob, CellWorkload, prepare_graph_context

_PUBLISH_INTERVAL_SECONDS = 60
_MAX_SUBMISSIONS = 3

on_run_recorded: ContextVar[Callable[[], None]] = ContextVar(
    "on_run_recorded", default=lambda: None
)
"""Called once `open_results` can read a successful run, before `results.zarr` is written."""


def run_study(
    study: StudyLike,
    store: PathLike | None = None,
    client: ClientLike | None = None,
    *,
    workers: int | None = None,
    retry_failed: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Run a study, or resume it.

    Parameters
    ----------
    study : str, path or dict
        A TOML file, or a dict of the same shape.
    store : str or path, optional
        The directory or fsspec URL that holds the results. Cells and metrics that it already has
        are not computed again.
    client : distributed.Client, optional
        The Dask cluster that runs the cells. By default they run on threads of this process.
    workers : int, optional
        The number of threads if there is no `client`; by default one per core.
    retry_failed : bool, default False
        Whether cells that failed in an earlier run are run again. Those that lacked memory or were
        killed always are.
    progress : bool, default True
        Whether to show a progress bar on standard error.

    Returns
    -------
    xarray.Dataset
        One variable per metric over the study's axes. Its `gs` accessor analyzes it.

    Examples
    --------
    >>> study = {
    ...     "graphs": {"abcd": {"n": 300, "xi": [0.1, 0.4], "samples": 2}},
    ...     "embeddings": {"algorithms": ["hope"], "dimensions": [8]},
    ... }
    >>> run_study(study).divergence.dims
    ('xi', 'sample', 'algorithm', 'dimension', 'repeat')
    """
    options = RunOptions(store, client, workers, retry_failed, progress)
    return run_search(GridSearch(plan_study(study, store)), options)


@dataclass(frozen=True)
class RunOptions:
    """Where and how a search runs. None of these changes the value of a cell."""

    store: PathLike | None = None
    client: ClientLike | None = None
    workers: int | None = None
    retry_failed: bool = False
    progress: bool = True
    deadline: float | None = None
    """On the clock of `time.monotonic`."""
    raise_graph_errors: bool = False
    """Whether a graph that cannot be prepared ends the run, or only fails its own cells."""


def run_search(strategy: SearchStrategy, options: RunOptions, **attributes: object) -> xr.Dataset:
    """Evaluate the strategy's batches, and return the results with `attributes` added."""
    results = _Run(strategy, options, attributes).execute()
    for message, count in Counter(get_failure_messages(results)).most_common(5):
        logger.warning(f"{format_count(count, 'cell')} failed: {message}")
    return results


def get_failure_messages(results: xr.Dataset) -> list[str]:
    """Return the message of each failed cell."""
    is_failed = results["status"].values == "failed"
    keys, messages = results["cell"].values[is_failed], results["message"].values[is_failed]
    return list(dict(zip(keys, messages, strict=True)).values())


class _Run:
    def __init__(
        self, strategy: SearchStrategy, options: RunOptions, attributes: dict[str, object]
    ) -> None:
        self._strategy, self._options, self._attributes = strategy, options, attributes
        self._executors = ExecutorSelector(options.client, options.workers)
        self._store = None if options.store is None else Store.open_or_create(options.store)
        self._resources = ExitStack()
        self._layout_cache: tuple[Plan, Layout] | None = None
        self._history: LayoutHistory | None = None
        self._recorded_layout: Layout | None = None
        self._budget = None
        if options.deadline is not None:
            self._budget = Budget(options.deadline, strategy.plan.sources)

    def execute(self) -> xr.Dataset:
        with ExitStack() as stack:
            self._trials = TrialTable(None)
            if self._store:
                self._store = stack.enter_context(self._store.lock())
                migrate_store(self._store)
                self._trials = TrialTable.open_or_create(self._store)
                self._history = LayoutHistory(self._store)
            keep = self._strategy.plan.study.embeddings.keep
            self._stored_work = StoredWork(
                self._trials, self._store, keep, self._options.retry_failed
            )
            try:
                with self._resources:
                    while cells := self._strategy.ask():
                        self._evaluate_batch(cells)
                        trials, keys = self._trials.to_run_frame(), {cell.key for cell in cells}
                        self._strategy.tell(trials[trials.index.isin(keys)])
            except BaseException:
                with suppress(StoreError):  # the first error is the one to report
                    self._publish_results()
                raise
            layout, trials = self._get_layout(), self._trials.to_run_frame()
            has_succeeded = "ok" in layout.count_statuses(trials)
            self._record_layout(has_succeeded, is_finished=True)
            if has_succeeded:
                on_run_recorded.get()()
            if earlier_count := self._publish_results():
                logger.info(
                    f"the store also has {format_count(earlier_count, 'cell')} from earlier runs, "
                    "which export, report and open_results include"
                )
        results = create_dataset(layout, trials)
        if self._store:
            return results.assign_attrs(store=self._store.location)
        results.encoding[MEMORY_SOURCE_KEY] = PlanSource(self._strategy.plan)
        return results

    def _evaluate_batch(self, cells: list[Cell]) -> None:
        self._record_layout(has_succeeded=False)
        self._repair_sources(cells)
        missing = self._stored_work.find_missing_cells(cells, self._options.progress)
        if stored_count := len(cells) - len(missing):
            logger.info(f"the store has {stored_count:,} of {format_count(len(cells), 'cell')}")
        if self._budget and self._store:
            self._budget.add_stored_embeddings(artifacts.list_embedding_keys(self._store))
        for _ in range(_MAX_SUBMISSIONS):
            jobs, complete_trials = self._stored_work.create_jobs(missing)
            for trial in complete_trials:
                self._trials.append(trial)
            if not jobs or not (missing := self._run_jobs(jobs)):
                break
            self._stored_work.refresh_embeddings(missing)

    def _repair_sources(self, cells: list[Cell]) -> None:
        """Save the new in-memory graphs, and restore the graphs and partitions of earlier runs."""
        if self._store is None:
            return
        statuses = self._trials.get_column("status")
        finished_keys = set(statuses.index[statuses == "ok"])
        finished = [cell for cell in cells if cell.key in finished_keys]
        stored_keys = set(self._store.list_directory("graphs"))
        expected_keys = stored_keys | {cell.graph_key for cell in finished}
        partition_keys = {
            cell.partition_key
            for cell in finished
            if any(metric.needs_communities for metric in cell.metric_set.metrics)
        }
        for source in self._strategy.plan.sources:
            if source.graph_key not in stored_keys:
                source.move_to_store(self._store)  # no job runs if every metric is reused
            if source.graph_key in expected_keys:
                self._stored_work.repair_source(source, source.partition_key in partition_keys)

    def _get_layout(self) -> Layout:
        """Return the layout of the strategy's current plan."""
        plan = self._strategy.plan
        if self._layout_cache is None or self._layout_cache[0] is not plan:
            metric_sets = {cell.metric_set.key: cell.metric_set for cell in plan.cells}.values()
            metric_keys = {
                metric.name: compute_key(metric.get_key_parts())
                for metric_set in metric_sets
                for metric in metric_set.metrics
            }
            layout = plan.to_layout(**self._attributes).with_metadata(metrics=metric_keys)
            self._layout_cache = plan, layout
        return self._layout_cache[1]

    def _has_finished_cell(self, layout: Layout) -> bool:
        return "ok" in layout.count_statuses(self._trials.to_frame())

    def _record_layout(self, has_succeeded: bool, is_finished: bool = False) -> None:
        """Make this run the store's latest, unless it would hide results while it has none."""
        if self._history is None:
            return
        is_allowed = has_succeeded or self._recorded_layout is not None
        if not is_allowed and any(map(self._has_finished_cell, self._history.layouts)):
            return
        layout = self._get_layout()
        if is_finished or layout is not self._recorded_layout:
            self._trials.save()
            self._history.record_run(layout, is_finished)
            self._recorded_layout = layout

    def _run_jobs(self, jobs: list[CellJob]) -> list[Cell]:
        """Run `jobs`, and return the cells whose stored metrics describe other vectors."""
        outdated_cells = []
        scheduler, groups = self._scheduler, self._group_jobs(jobs)
        warmup_functions = _list_warmup_functions(jobs) if self._budget is None else []
        publish_time = time.monotonic() + _PUBLISH_INTERVAL_SECONDS
        disable = not self._options.progress
        with create_progress_bar("embed and score", len(jobs), "cell", disable=disable) as bar:
            try:
                for completed in scheduler.run_groups(groups, warmup_functions):
                    if completed is not None:
                        bar.update()
                        job, trial = completed
                        self._record_trial(job, trial)
                        if trial["status"] == "pending":
                            outdated_cells.append(job.cell)
                    self._trials.save_if_due()
                    if completed and time.monotonic() > publish_time:
                        self._publish_results()
                        publish_time = time.monotonic() + _PUBLISH_INTERVAL_SECONDS
            finally:
                self._trials.save()  # before the cluster closes, which a second Ctrl-C may abort
        return sorted(outdated_cells, key=lambda cell: cell.graph_index)

    def _record_trial(self, job: CellJob, trial: Trial) -> None:
        self._trials.append(trial)
        if trial["status"] == "ok":
            self._record_layout(has_succeeded=True)
        if self._budget and trial["status"] != "pending":
            self._budget.record_trial(job.cell, trial)

    def _group_jobs(self, jobs: list[CellJob]) -> list[JobGroup[CellJob]]:
        groups = []
        for graph_index, same_graph in itertools.groupby(jobs, lambda job: job.cell.graph_index):
            graph_jobs = list(same_graph)
            metrics = {metric.name: metric for job in graph_jobs for metric in job.missing_metrics}
            source = self._strategy.plan.sources[graph_index]
            source = source.move_to_store(self._store) if self._store else source
            prepare = functools.partial(
                prepare_graph_context, source, list(metrics.values()), self._store
            )
            key, profiler = (graph_index, frozenset(metrics)), JobProfiler(source)
            groups.append(JobGroup(key, prepare, graph_jobs, profiler.get_profile))
        return groups

    @functools.cached_property
    def _scheduler(self) -> JobScheduler[CellJob, Trial]:
        plan = self._strategy.plan
        is_reused = not isinstance(self._strategy, GridSearch) or any(
            cell.candidate.parents for cell in plan.cells
        )
        scheduler = JobScheduler(
            self._executors,
            CellWorkload(VectorProvider(self._store, plan.study.embeddings.keep, is_reused)),
            self._store,
            plan.study.time_limit,
            self._budget,
            self._options.raise_graph_errors,
        )
        self._resources.callback(scheduler.close)
        return scheduler

    def _publish_results(self) -> int:
        """Save the trials and `results.zarr`, and return how many cells earlier runs add to it."""
        self._trials.save()
        if self._store is None or self._history is None or self._recorded_layout is None:
            return 0
        (latest, *earlier), trials = self._history.layouts, self._trials.to_frame()
        merged = merge_layouts(latest, earlier, trials)
        artifacts.save_results(self._store, create_dataset(merged, trials))
        return len(set(merged.points["embedding"]) - {"", *latest.points["embedding"]})


def _list_warmup_functions(jobs: list[CellJob]) -> list[Callable[[], None]]:
    """Return one function per built-in method, and one for the divergence's kernels."""
    candidates = {job.cell.candidate.name: job.cell.candidate for job in jobs}.values()
    metrics = {metric.name: metric for job in jobs for metric in job.missing_metrics}.values()
    return [
        *(functools.partial(warm_up_metric, item) for item in metrics if item.needs_communities),
        *(
            functools.partial(warm_up_embedder, candidate.embedder)
            for candidate in candidates
            if isinstance(candidate, TrainedCandidate)
        ),
    ]
