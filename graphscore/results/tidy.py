"""Conversion of the results Dataset to a table with one row per cell."""

import json
from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from graphscore.errors import ParameterError


def get_swept_axes(results: xr.Dataset) -> dict[str, list[str]]:
    """Return the names of the swept parameters of each algorithm."""
    return json.loads(results.attrs["swept"])


def get_parameter_axes(results: xr.Dataset) -> list[str]:
    """Return the coordinates of `results` that are parameters of an algorithm."""
    names = dict.fromkeys(axis for axes in get_swept_axes(results).values() for axis in axes)
    return [axis for axis in names if axis in results.coords]


def get_numeric_variables(results: xr.Dataset) -> list[str]:
    """Return the names of the floating-point variables."""
    return [str(name) for name, dtype in results.dtypes.items() if dtype.kind == "f"]


def has_values(data: xr.Dataset | pd.DataFrame, name: str) -> bool:
    """Return whether the variable or column `name` exists and is not entirely NaN."""
    return name in data and bool(pd.notna(data[name].values).any())


def to_tidy_frame(results: xr.Dataset) -> pd.DataFrame:
    """Return one row per cell. A parameter is NA in the rows of algorithms that do not sweep it."""
    coordinates, sizes = [str(name) for name in results.coords], dict(results.sizes)

    def flatten(name: Hashable) -> np.ndarray:
        return results.variables[name].set_dims(sizes).values.ravel()

    is_cell = flatten("cell") != ""
    frame = pd.DataFrame({name: flatten(name)[is_cell] for name in [*coordinates, *results]})
    swept_axes = get_swept_axes(results)
    for axis in get_parameter_axes(results):
        algorithms = [algorithm for algorithm, axes in swept_axes.items() if axis in axes]
        frame[axis] = frame[axis].convert_dtypes().where(frame["algorithm"].isin(algorithms))
    return frame.drop_duplicates(coordinates, ignore_index=True)


def require_single_graph(results: xr.Dataset) -> xr.Dataset:
    """Return `results`, or raise `ParameterError` unless they cover exactly one graph."""
    if results["graph_key"].size != 1:
        axes = ", ".join(map(str, results["graph_key"].dims))
        raise ParameterError(f"the results contain several graphs; select one by {axes}")
    return results
