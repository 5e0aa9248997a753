"""The results Dataset: a view of the trial table over a study's axes."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import graphscore.results.accessor  # noqa: F401 (registers `Dataset.gs`)
from graphscore.results.variables import DESCRIPTIONS, LAYOUT_VARIABLES, STATUS_VARIABLES, VARIABLES
from graphscore.scoring.metric import get_metric_types
from graphscore.store.layouts import Layout
from graphscore.store.trials import IDENTITY_COLUMNS, METRIC_INDEX_COLUMN


def create_dataset(layout: Layout, trials: pd.DataFrame) -> xr.Dataset:
    """Arrange `trials` over the axes. A point without a trial is `pending`."""
    axes = layout.axes
    shape = [len(values) for values in axes.values()]
    # With an index or `fastpath`, xarray does not inspect the values, which imports dask.array.
    arrays = {name: _to_coordinate(values) for name, values in axes.items()}
    coords: dict[str, Any] = {name: pd.Index(array, array.dtype) for name, array in arrays.items()}
    graph_axes = layout.metadata["graph_axes"]
    for name in "graph_key", "partition_key":
        keys = _to_coordinate(layout.metadata[name]).reshape(shape[: len(graph_axes)])
        coords[name] = xr.Variable(graph_axes, keys, fastpath=True)
    variables = {
        name: xr.Variable(
            list(axes),
            values.reshape(shape),
            {"description": DESCRIPTIONS.get(name, name)},
            fastpath=True,
        )
        for name, values in _gather_columns(layout, trials).items()
    }
    return xr.Dataset(variables, coords, dict(layout.metadata["attrs"]))


def _gather_columns(layout: Layout, trials: pd.DataFrame) -> dict[str, np.ndarray]:
    rows = trials.drop(columns=[*IDENTITY_COLUMNS, METRIC_INDEX_COLUMN], errors="ignore")
    rows = rows.reindex(layout.points["cell"]).dropna(axis=1, how="all")
    names = list(dict.fromkeys([*_list_required_variables(layout), *sorted(rows)]))
    rows = rows.reindex(columns=names)
    text_names = [
        name
        for name in dict.fromkeys([*STATUS_VARIABLES, *names])
        if (VARIABLES[name].kind != "number" if name in VARIABLES else rows[name].dtype == "str")
    ]
    columns = {
        name: rows[name].to_numpy(np.float64, copy=True) for name in names if name not in text_names
    }
    for name in text_names:
        default = "pending" if name == "status" else ""
        values = rows[name].to_numpy(object)
        columns[name] = np.where(pd.isna(values), default, values)
    is_unplanned = (layout.points["cell"] == "").to_numpy()
    columns["status"][is_unplanned] = "skipped"
    columns["message"][is_unplanned] = "the study has no cell at this point"
    return columns | {name: layout.points[name].to_numpy(copy=True) for name in LAYOUT_VARIABLES}


def _list_required_variables(layout: Layout) -> list[str]:
    """List the variables that exist even if no cell has a value."""
    switches = layout.study["score"]
    metric_variables = [
        variable
        for name, metric_type in get_metric_types().items()
        if switches.get(name, metric_type.enabled_by_default)
        for variable in metric_type.variables
    ]
    return [*metric_variables, "embed_seconds", "score_seconds", *STATUS_VARIABLES]


def _to_coordinate(values: list[Any]) -> np.ndarray:
    """Convert to an array. Text gets the object dtype, which Zarr stores at any length."""
    return np.array(values, object if isinstance(values[0], str) else None)
