"""The layouts of a store's runs: the latest in `layout.parquet`, and the others in `layouts/`."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from graphscore.errors import StoreError
from graphscore.logging_utils import logger
from graphscore.store.checksums import DamagedFileError, create_damage_error
from graphscore.store.store import LAYOUT, Store
from graphscore.store.tables import load_table, save_table

_DIRECTORY = "layouts"


@dataclass(frozen=True)
class Layout:
    """Maps each point of a study's axes to a cell. Reading it needs no graph and no method."""

    points: pd.DataFrame
    """The `cell`, `embedding` and `seed` at each point, the last axis changing fastest."""
    metadata: dict[str, Any]
    """`axes`, `graph_axes`, each graph's `graph_key` and `partition_key`, and `attrs`.

    From format 2, a stored layout also has `run`, `earlier_runs`, `is_finished` and `metrics`.
    """

    @property
    def run(self) -> int:
        """The number of the run in its store, from 1."""
        return self.metadata.get("run", 1)

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The labels of each axis."""
        return dict(self.metadata["axes"])

    @property
    def study(self) -> dict[str, Any]:
        """The study's configuration."""
        return json.loads(self.metadata["attrs"]["study"])

    def with_metadata(self, **fields: object) -> Layout:
        """Return a copy with `fields` added to the metadata."""
        return replace(self, metadata=self.metadata | fields)

    def has_same_cells(self, other: Layout) -> bool:
        """Return whether `other` has the same cells on the same axes."""
        return self.axes == other.axes and self.points["cell"].equals(other.points["cell"])

    def count_statuses(self, trials: pd.DataFrame) -> dict[str, int]:
        """Return the number of distinct cells with each status that occurs."""
        keys = self.points["cell"].drop_duplicates()
        statuses = trials["status"].reindex(keys[keys != ""]).fillna("pending")
        return {str(status): int(count) for status, count in statuses.value_counts().items()}


def load_layouts(store: Store) -> list[Layout]:
    """Return the layout of each run, the latest first."""
    if not store.exists(LAYOUT):
        if store.list_directory("graphs") or store.list_directory(_DIRECTORY):
            raise create_damage_error(store.get_url(LAYOUT))
        raise StoreError(f"no study has run in {store.location} yet")
    latest = load_layout(store, LAYOUT)
    return [latest, *(load_layout(store, name) for name in list_earlier_layout_names(latest))]


def load_layout(store: Store, name: str) -> Layout:
    """Read the layout in the file `name`."""
    points, metadata = load_table(store, name)
    return Layout(points.to_pandas(), metadata)


def list_earlier_layout_names(latest: Layout) -> list[str]:
    """Return the files of the runs before `latest`, the most recent first."""
    return [_get_layout_name(run) for run in latest.metadata.get("earlier_runs", [])]


class LayoutHistory:
    """Changes the layouts of a locked store. It leaves out those that are damaged."""

    def __init__(self, store: Store) -> None:
        self._store, self._is_recording = store, False
        latest = self._load_if_intact(LAYOUT) if store.exists(LAYOUT) else None
        names = list_earlier_layout_names(latest) if latest else self._list_stored_names()
        earlier = list(filter(None, map(self._load_if_intact, names)))
        earlier.sort(key=lambda layout: -layout.run)
        self.layouts = [latest, *earlier] if latest else earlier
        """The latest first."""
        self._archived_runs = {layout.run for layout in earlier}
        if latest and len(earlier) < len(names):
            self._save()
        self._remove_unlisted_files()

    def record_run(self, layout: Layout, is_finished: bool) -> None:
        """Make `layout` the latest. Later calls update the same run.

        The previous run is kept, unless it has the same cells.
        """
        earlier = self.layouts
        if earlier and (self._is_recording or earlier[0].has_same_cells(layout)):
            run, earlier = earlier[0].run, earlier[1:]
        else:
            run = earlier[0].run + 1 if earlier else 1
        if is_finished:
            earlier = [other for other in earlier if not other.has_same_cells(layout)]
        self.layouts = [layout.with_metadata(run=run, is_finished=is_finished), *earlier]
        self._is_recording = True
        self._save()

    def remove_runs(self, runs: Collection[int]) -> None:
        """Remove `runs`. At least one run must remain."""
        self.layouts = [layout for layout in self.layouts if layout.run not in runs]
        self._save()
        self._archived_runs = {layout.run for layout in self.layouts[1:]}
        self._remove_unlisted_files()

    def _list_stored_names(self) -> list[str]:
        names = (f"{_DIRECTORY}/{name}" for name in self._store.list_directory(_DIRECTORY))
        return [name for name in names if name.endswith(".parquet")]

    def _remove_unlisted_files(self) -> None:
        for name in set(self._list_stored_names()) - set(
            map(_get_layout_name, self._archived_runs)
        ):
            self._store.remove(name)

    def _save(self) -> None:
        """Write `layouts`. The last write, of `layout.parquet`, commits the change."""
        latest, *earlier = self.layouts
        for layout in earlier:
            if layout.run not in self._archived_runs:
                self._save_layout(_get_layout_name(layout.run), layout)
                self._archived_runs.add(layout.run)
        self._save_layout(LAYOUT, latest.with_metadata(earlier_runs=[item.run for item in earlier]))

    def _save_layout(self, name: str, layout: Layout) -> None:
        save_table(self._store, name, pa.Table.from_pandas(layout.points), layout.metadata)

    def _load_if_intact(self, name: str) -> Layout | None:
        try:
            return load_layout(self._store, name)
        except DamagedFileError:
            logger.warning(
                f"{self._store.get_url(name)} is damaged or missing. The cells of that run are "
                "preserved, and are listed again when its command is rerun"
            )
            return None


def _get_layout_name(run: int) -> str:
    return f"{_DIRECTORY}/{run}.parquet"
