"""Type aliases for the inputs that public functions accept. They are evaluated lazily."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import igraph
    import networkx
    import numpy as np
    import pandas as pd
    import xarray as xr
    from scipy import sparse
    from torch_geometric.data import Data

    from graphscore.graphs.graph import Graph

type PathLike = str | os.PathLike[str]
"""A path or a URL."""

type GraphLike = (
    Graph
    | PathLike
    | igraph.Graph
    | networkx.Graph
    | Data
    | sparse.sparray
    | sparse.spmatrix
    | pd.DataFrame
    | np.ndarray
    | Iterable[Sequence[Hashable]]
)
"""A `Graph`, a file, another library's graph, an adjacency matrix or a table of edges."""

type EmbeddingLike = (
    xr.DataArray | pd.DataFrame | np.ndarray | PathLike | Mapping[Hashable, Sequence[float]]
)
"""Vectors with node ids, an array in the order of `Graph.nodes`, or a file."""

type LabelsLike = (
    pd.Series | pd.DataFrame | np.ndarray | PathLike | Mapping[Hashable, object] | Sequence[object]
)
"""Labels or communities by node id, in the order of `Graph.nodes`, or in a file."""

type FeaturesLike = EmbeddingLike | sparse.sparray | sparse.spmatrix
"""Node features, dense or sparse."""

type ReaderOption = str | int | bool | None
"""The value of a reader's keyword option, such as `separator` or `weight`."""
