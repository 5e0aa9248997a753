"""The trial table: the primary record of a store, with one row per cell that it has run."""

import json
import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

import pandas as pd
import pyarrow as pa

from graphscore.logging_utils import logger
from graphscore.store.checksums import DamagedFileError
from graphscore.store.store import TRIALS, Store
from graphscore.store.tables import load_table, save_table

type Trial = dict[str, Any]
"""One row: `cell`, `status`, `message`, the `IDENTITY_COLUMNS`, and the metrics' variables."""

IDENTITY_COLUMNS = (
    "graph_key",
    "partition_key",
    "algorithm",
    "parameters",
    "dimension",
    "repeat",
    "seed",
    "embedding",
)
METRIC_INDEX_COLUMN = "metrics"
"""JSON that maps each metric's key to its seconds and to the columns that hold its values."""
CHECKSUM_COLUMN = "checksum"
"""The checksum of the vectors on which all of a trial's metrics were computed."""
DAMAGED_TRIALS = f"{TRIALS}.damaged"

# The file is replaced whole, so it is always valid. The interval between saves is this multiple of
# the duration of a save, which limits saving to a twentieth of the run.
_SAVE_INTERVAL_FACTOR = 20


class MetricRecord(NamedTuple):
    """The result of one metric on one embedding."""

    seconds: float
    values: Mapping[str, Any]


def encode_metric_records(records: Mapping[str, MetricRecord]) -> Trial:
    """Return the columns of a trial that hold `records`, which are indexed by metric key."""
    index = {key: [record.seconds, list(record.values)] for key, record in records.items()}
    values = {name: value for record in records.values() for name, value in record.values.items()}
    return {**values, METRIC_INDEX_COLUMN: json.dumps(index, separators=(",", ":"))}


class TrialTable:
    """The trials of a store, or of one run if `store` is None."""

    def __init__(self, store: Store | None) -> None:
        self._store = store
        self._appended: list[Trial] = []
        self._failed_reruns: dict[str, Trial] = {}
        self._is_dirty = False
        self._next_save_time = 0.0
        self._frame = pd.DataFrame({"cell": [], "status": []}, dtype="str").set_index("cell")
        if store is not None and store.exists(TRIALS):
            self._frame = load_table(store, TRIALS)[0].to_pandas().set_index("cell")
        self._ok_keys = set(self._frame.index[self._frame["status"] == "ok"])

    @classmethod
    def open_or_create(cls, store: Store) -> Self:
        """Open the table of a locked store. A damaged table is backed up and starts empty."""
        if store.exists(TRIALS):
            try:
                return cls(store)
            except DamagedFileError:
                store.write_file(DAMAGED_TRIALS, store.read_file(TRIALS))
                logger.warning(
                    f"{store.get_url(TRIALS)} is damaged, and was copied to {DAMAGED_TRIALS}; "
                    "the scores are recomputed from the stored vectors"
                )
        table = cls(None)
        table._store, table._is_dirty = store, True
        table.save()
        return table

    def to_frame(self) -> pd.DataFrame:
        """Return one row per cell, indexed by its key. A failure never replaces an `ok` row."""
        self._frame, self._appended = _replace_rows(self._frame, self._appended), []
        return self._frame

    def to_run_frame(self) -> pd.DataFrame:
        """Return `to_frame` with this run's failures in place of the `ok` rows of their cells."""
        return _replace_rows(self.to_frame(), list(self._failed_reruns.values()))

    def get_column(self, name: str) -> pd.Series:
        """Return the text column `name`, with an empty string where a trial has no value."""
        frame = self.to_frame()
        return frame[name].fillna("") if name in frame else pd.Series("", frame.index)

    def find_metric_records(self, checksums: Mapping[str, str]) -> dict[str, MetricRecord]:
        """Return, by metric key, the metrics of the vectors with `checksums`, by embedding key."""
        if not checksums:
            return {}
        expected = self.get_column("embedding").astype(object).map(checksums)
        is_match = self.get_column(CHECKSUM_COLUMN).astype(object) == expected
        rows = self.to_frame()[is_match & (self.get_column(METRIC_INDEX_COLUMN) != "")]
        return {
            key: MetricRecord(seconds, {name: row[name] for name in names})
            for row in rows.to_dict("records")
            for key, (seconds, names) in json.loads(row[METRIC_INDEX_COLUMN]).items()
        }

    def append(self, trial: Trial) -> None:
        """Add a trial in memory."""
        key, status = trial["cell"], trial["status"]
        if status in ("failed", "skipped") and key in self._ok_keys:
            self._failed_reruns[key] = trial
            return
        self._failed_reruns.pop(key, None)
        (self._ok_keys.add if status == "ok" else self._ok_keys.discard)(key)
        self._appended.append(trial)
        self._is_dirty = True

    def retain_cells(self, keys: Collection[str]) -> None:
        """Remove, in memory, the trials of all cells except `keys`."""
        frame = self.to_frame()
        self._frame, self._is_dirty = frame[frame.index.isin(keys)], True

    def save_if_due(self) -> None:
        """Save, unless the previous save was too recent."""
        if time.monotonic() >= self._next_save_time:
            self.save()

    def save(self) -> None:
        """Write the table to the store if it has changed."""
        if self._store is None or not self._is_dirty:
            return
        start = time.monotonic()
        save_table(self._store, TRIALS, pa.Table.from_pandas(self.to_frame().reset_index()))
        self._is_dirty = False
        self._next_save_time = start + (time.monotonic() - start) * _SAVE_INTERVAL_FACTOR


def _replace_rows(frame: pd.DataFrame, trials: list[Trial]) -> pd.DataFrame:
    if not trials:
        return frame
    merged = pd.concat([frame, pd.DataFrame(trials).set_index("cell")])
    return merged[~merged.index.duplicated(keep="last")]
