"""Constructors of the arrays, indexed by node id, that public functions return."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import xarray as xr


def create_embedding_array(
    vectors: np.ndarray, nodes: pd.Index, trained_on: np.ndarray | None = None, **attributes: Any
) -> "xr.DataArray":
    """Create a (node, component) DataArray; `trained_on` indexes the training nodes."""
    import xarray as xr

    coords: dict[str, Any] = {"node": nodes.to_numpy(None if nodes.dtype.kind in "iuf" else object)}
    if trained_on is not None:
        coords["trained_on"] = ("node", np.isin(np.arange(len(nodes)), trained_on))
    return xr.DataArray(vectors, coords, ("node", "component"), "vectors", attributes)


def create_community_series(codes: np.ndarray, nodes: pd.Index) -> pd.Series:
    """Create a Series of community codes indexed by node id."""
    return pd.Series(codes, index=nodes, name="community")
