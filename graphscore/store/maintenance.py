"""Verifies the files of a store, and removes those that no run needs."""

import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from graphscore.errors import ParameterError, format_unknown_name
from graphscore.store import artifacts
from graphscore.store.checksums import DamagedFileError, create_damage_error
from graphscore.store.layouts import (
    Layout,
    LayoutHistory,
    list_earlier_layout_names,
    load_layout,
    load_layouts,
)
from graphscore.store.migrations import migrate_store
from graphscore.store.store import LAYOUT, RESULTS, TRIALS, Store
from graphscore.store.tables import verify_table
from graphscore.store.trials import CHECKSUM_COLUMN, DAMAGED_TRIALS, METRIC_INDEX_COLUMN, TrialTable
from graphscore.store.zarr_groups import StoredGroup

_ARTIFACT_NAME = re.compile(r"[0-9a-f]{16,}(\.zarr|\.parquet)?")
# For each directory of tables: the trials' column of keys, and the function from key to path.
_TABLE_PATHS = {
    "partitions": ("partition_key", artifacts.get_partition_path),
    "diagnostics": ("diagnostics", artifacts.get_diagnostics_path),
}


@dataclass
class Verification:
    """The result of `verify_store`. An artifact is one table, graph or Zarr group."""

    artifact_count: int = 0
    without_checksum_count: int = 0
    """Artifacts of format 1, for which only the structure is verified."""
    problems: list[str] = field(default_factory=list)

    def record_artifact(self, verify: Callable[[], object]) -> bool:
        """Call `verify`, which returns whether its artifact has checksums; return if intact."""
        self.artifact_count += 1
        try:
            self.without_checksum_count += not verify()
        except DamagedFileError as error:
            self.problems.append(error.description)
            return False
        return True


def verify_store(store: Store, track: Callable[[list[str]], Iterable[str]] = iter) -> Verification:
    """Read every artifact that exists or that a finished cell refers to. Nothing is written.

    `track` wraps the embedding keys, for example in a progress bar.
    """
    result, layouts, trials = Verification(), [], TrialTable(None)
    if not store.exists(LAYOUT) and not store.exists(TRIALS):
        store.read_marker()
        return result
    result.record_artifact(store.read_marker)
    if result.record_artifact(partial(verify_table, store, LAYOUT)):
        layouts.append(load_layout(store, LAYOUT))
        for name in list_earlier_layout_names(layouts[0]):
            if result.record_artifact(partial(verify_table, store, name)):
                layouts.append(load_layout(store, name))
    if result.record_artifact(partial(verify_table, store, TRIALS)):
        trials = TrialTable(store)
    if store.has_directory(RESULTS) or (layouts and layouts[0].metadata.get("is_finished")):
        result.record_artifact(partial(_verify_results, store))

    is_ok = trials.get_column("status") == "ok"
    is_listed = is_ok & is_ok.index.isin(_collect_keys(layouts, "cell"))
    graph_keys = _collect_graph_keys(layouts, is_ok.index[is_ok])
    graph_keys.update(k for k in store.list_directory("graphs") if artifacts.has_graph(store, k))
    for key in sorted(graph_keys):
        result.record_artifact(partial(artifacts.verify_graph, store, key))
    is_scored = trials.to_frame().reindex(columns=["divergence"])["divergence"].notna()
    names = {f"{parent}/{name}" for parent in _TABLE_PATHS for name in store.list_directory(parent)}
    for column, get_path in _TABLE_PATHS.values():
        names.update(map(get_path, set(trials.get_column(column)[is_listed & is_scored]) - {""}))
    for name in sorted(names):
        if _ARTIFACT_NAME.fullmatch(name.partition("/")[2]):
            result.record_artifact(partial(verify_table, store, name))

    points = [layout.points for layout in layouts if layout.study["embeddings"]["keep"]]
    expected: dict[str, set[str]] = {key: set() for key in artifacts.list_embedding_keys(store)}
    checksums = trials.get_column(CHECKSUM_COLUMN)[is_ok].to_dict()
    for frame in points:
        for cell, key in zip(frame["cell"], frame["embedding"], strict=True):
            if cell in checksums:
                expected.setdefault(key, set()).add(checksums[cell])
    for key in track(sorted(expected)):
        result.record_artifact(partial(artifacts.verify_embedding, store, key, expected[key]))
    return result


def prune_store(
    store: Store, runs: Collection[int] = (), dry_run: bool = False, remove_unlisted: bool = False
) -> tuple[dict[str, int], int]:
    """Remove `runs` from a locked store, then the trials and artifacts that no run refers to.

    An `ok` trial whose scores no run lists is kept with its artifacts, unless `remove_unlisted`.
    Return the bytes of each removed artifact by its name, and the number of such trials.
    """
    if not dry_run:
        migrate_store(store)
    layouts = load_layouts(store)  # raises if one is damaged, since it may refer to any artifact
    for run in set(runs) - {layout.run for layout in layouts}:
        raise ParameterError(format_unknown_name("run", run, (str(item.run) for item in layouts)))
    if not (remaining := [layout for layout in layouts if layout.run not in runs]):
        raise ParameterError(f"no run would remain; to remove all, delete {store.location}")
    if not store.exists(TRIALS):
        raise create_damage_error(store.get_url(TRIALS))
    trials = TrialTable(store)
    unlisted_keys = _find_unlisted_cells(layouts, trials)
    kept_keys = set() if remove_unlisted else unlisted_keys
    trials.retain_cells(_collect_keys(remaining, "cell") | kept_keys)
    names = _list_artifact_names(store)
    if (trials.get_column("embedding").loc[list(kept_keys)] == "").any():
        # Format 1 did not record the artifacts of an earlier run, so any unlisted one may be its.
        names &= _list_used_names(layouts, trials)
    names -= _list_used_names(remaining, trials)
    sizes = {name: store.get_size(name) for name in sorted(names)}
    if not dry_run:
        LayoutHistory(store).remove_runs(runs)
        trials.save()
        for name in sizes:
            store.remove(name)
    return sizes, len(unlisted_keys)


def _verify_results(store: Store) -> bool:
    (group := StoredGroup(store, RESULTS)).verify_files()
    return group.has_checksums


def _collect_keys(layouts: list[Layout], column: str) -> set[str]:
    return {key for layout in layouts for key in layout.points[column].tolist()}


def _collect_graph_keys(layouts: list[Layout], cell_keys: pd.Index) -> set[str]:
    """Return the graphs on which `layouts` have one of `cell_keys`."""
    graph_keys: set[str] = set()
    for layout in layouts:
        keys = layout.metadata["graph_key"]
        has_cell = layout.points["cell"].isin(cell_keys).to_numpy().reshape(len(keys), -1)
        graph_keys.update(itertools.compress(keys, has_cell.any(axis=1)))
    return graph_keys


def _find_unlisted_cells(layouts: list[Layout], trials: TrialTable) -> set[str]:
    """Return the `ok` cells that no layout has, except those whose metrics listed cells have."""
    listed_keys = _collect_keys(layouts, "cell")
    indices = trials.get_column(METRIC_INDEX_COLUMN)[trials.get_column("status") == "ok"]
    # A trial of format 1 has no metric keys.
    metrics = {str(key): set(json.loads(text)) if text else {key} for key, text in indices.items()}
    listed_metrics = set().union(*(metrics[key] for key in listed_keys & metrics.keys()))
    return {key for key, metric_keys in metrics.items() if not metric_keys <= listed_metrics}


def _list_used_names(layouts: list[Layout], trials: TrialTable) -> set[str]:
    used = set(map(artifacts.get_embedding_path, _collect_keys(layouts, "embedding")))
    for layout in layouts:
        used.update(f"graphs/{key}" for key in layout.metadata["graph_key"])
        used.update(map(artifacts.get_partition_path, layout.metadata["partition_key"]))
    used.update(map(artifacts.get_embedding_path, trials.get_column("embedding")))
    used.update(f"graphs/{key}" for key in trials.get_column("graph_key"))
    for column, get_path in _TABLE_PATHS.values():
        used.update(map(get_path, trials.get_column(column)))
    return used


def _list_artifact_names(store: Store) -> set[str]:
    names = {
        f"{directory}/{name}"
        for directory in ("embeddings", "graphs", *_TABLE_PATHS)
        for name in store.list_directory(directory)
        if _ARTIFACT_NAME.fullmatch(name)
    }
    return names.union([DAMAGED_TRIALS] * store.exists(DAMAGED_TRIALS))
