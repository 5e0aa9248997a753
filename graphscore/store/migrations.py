"""Upgrades of older store formats. Readers need none, as each format only adds to the previous."""

import itertools
import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from graphscore.store.checksums import DamagedFileError
from graphscore.store.store import FORMAT_VERSION, LAYOUT, TRIALS, Store
from graphscore.store.tables import load_table, save_table
from graphscore.store.trials import IDENTITY_COLUMNS


def migrate_store(store: Store) -> None:
    """Upgrade a locked store to `FORMAT_VERSION`. An interrupted migration can be repeated."""
    marker = store.read_marker()
    if marker.format_version == FORMAT_VERSION:
        return
    with suppress(DamagedFileError):  # the run recomputes what a missing or damaged table held
        _add_identity_columns(store)
    store.write_marker(marker._replace(format_version=FORMAT_VERSION))


def _add_identity_columns(store: Store) -> None:
    """Copy each cell's identity into the trial table. Format 1 holds it only in the layout."""
    trials = load_table(store, TRIALS)[0].to_pandas()
    if set(IDENTITY_COLUMNS) <= set(trials):
        return
    table, metadata = load_table(store, LAYOUT)
    axes = dict(metadata["axes"])
    coordinates = pd.DataFrame(itertools.product(*axes.values()), columns=list(axes), dtype=object)
    points = table.to_pandas().join(coordinates.drop(columns=metadata["graph_axes"]))
    for name in "graph_key", "partition_key":
        points[name] = np.repeat(metadata[name], len(points) // len(metadata[name]))
    points = points[points["cell"] != ""].drop_duplicates("cell")
    swept_axes = json.loads(metadata["attrs"]["swept"])
    points["parameters"] = [
        json.dumps({axis: point[axis] for axis in swept_axes[point["algorithm"]]})
        for point in points.to_dict("records")
    ]
    trials = trials.drop(columns=list(IDENTITY_COLUMNS), errors="ignore")
    trials = trials.merge(points[["cell", *IDENTITY_COLUMNS]], "left", "cell")
    save_table(store, TRIALS, pa.Table.from_pandas(trials))
