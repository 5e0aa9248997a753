"""Reads the results of a store's runs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import pandas as pd
import xarray as xr

from graphscore.errors import NoScoreError, ParameterError, format_unknown_name
from graphscore.io.types import PathLike
from graphscore.logging_utils import format_count, logger
from graphscore.results.dataset import create_dataset
from graphscore.results.merging import merge_layouts
from graphscore.results.recommendation import describe_candidate
from graphscore.store.checksums import create_damage_error
from graphscore.store.layouts import Layout, load_layouts
from graphscore.store.store import TRIALS, Store
from graphscore.store.trials import TrialTable


@dataclass(frozen=True)
class StoredRuns:
    """The layouts and the trials of a store."""

    store: Store
    layouts: list[Layout]
    """The latest first."""
    trials: pd.DataFrame

    @classmethod
    def load(cls, location: PathLike) -> Self:
        """Read a store, even while a run writes to it."""
        store = Store.open(location)
        layouts = load_layouts(store)
        # From format 2, the trial table is created before the first layout.
        if "run" in layouts[0].metadata and not store.exists(TRIALS):
            raise create_damage_error(store.get_url(TRIALS))
        return cls(store, layouts, TrialTable(store).to_frame())

    def find_layouts(self, run: int | None = None, graph: str | None = None) -> list[Layout]:
        """Return the layouts that have the number `run` and a graph named `graph`."""
        layouts = [layout for layout in self.layouts if run in (None, layout.run)]
        if not layouts:
            runs = (str(layout.run) for layout in self.layouts)
            raise ParameterError(format_unknown_name("run", run, runs))
        names = [layout.axes.get("graph", []) for layout in layouts]
        if graph is not None and not any(graph in item for item in names):
            choices = dict.fromkeys(name for item in names for name in item)
            raise ParameterError(format_unknown_name("graph", graph, choices))
        return [item for item in layouts if graph is None or graph in item.axes.get("graph", [])]

    def create_results(
        self, layout: Layout, *, merge: bool = True, graph: str | None = None
    ) -> xr.Dataset:
        """Return the results of `layout`, and with `merge` the other runs' comparable cells."""
        others = [other for other in self.layouts if merge and other is not layout]
        results = create_dataset(merge_layouts(layout, others, self.trials), self.trials)
        results = results if graph is None else results.sel(graph=[graph])
        return results.assign_attrs(store=self.store.location)

    def warn_if_incomplete(self, layout: Layout) -> None:
        """Log how many cells of `layout` are pending, or that its search has not finished."""
        counts = layout.count_statuses(self.trials)
        consequence = "so the best candidate may change; rerun the command to resume"
        if pending_count := counts.get("pending"):
            total = format_count(sum(counts.values()), "cell")
            verb = "is" if pending_count == 1 else "are"
            logger.warning(f"{pending_count:,} of {total} {verb} pending, {consequence}")
        elif not layout.metadata.get("is_finished", True):
            logger.warning(f"the run has not finished, {consequence}")


def open_results(
    store: PathLike, *, run: int | None = None, graph: str | None = None
) -> xr.Dataset:
    """Open the results in a store, even while a study runs.

    By default these are the cells of the latest run, together with the finished cells that
    earlier runs have for the same graphs, seed and score settings.

    Parameters
    ----------
    store : str or path
        The directory or fsspec URL that was passed to `select` or `run_study`.
    run : int, optional
        Open only the cells of this run. `graphscore store list` prints the numbers.
    graph : str, optional
        Open the graph of this name, starting from the latest run that has it.

    Returns
    -------
    xarray.Dataset
        One variable per metric over the study's axes. Its `gs` accessor analyzes it.

    Raises
    ------
    StoreError
        If there is no store at that location, no study has run in it, or a file is damaged.
    ParameterError
        If the store has no such `run` or `graph`.
    """
    runs = StoredRuns.load(store)
    return runs.create_results(runs.find_layouts(run, graph)[0], merge=run is None, graph=graph)


def warn_if_earlier_run_is_recommended(results: xr.Dataset) -> None:
    """Log if the store of the latest run, `results`, recommends a candidate of an earlier run."""
    if len(load_layouts(Store.open(results.attrs["store"]))) == 1:
        return
    runs = StoredRuns.load(results.attrs["store"])
    latest = runs.layouts[0]
    with suppress(NoScoreError):
        own, overall = (item.gs.recommendation() for item in (results, runs.create_results(latest)))
        if describe_candidate(own) != describe_candidate(overall):
            logger.warning(
                f"with its earlier runs, the store recommends {describe_candidate(overall)}. "
                f"This run alone recommends {describe_candidate(own)}, "
                f"which `graphscore export --run {latest.run}` writes"
            )
