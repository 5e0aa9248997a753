"""Conversion of a `Graph` to the types of other libraries; implements `Graph.to_*`."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from graphscore.errors import MissingExtraError, import_extra

if TYPE_CHECKING:
    import igraph
    import networkx
    from torch_geometric.data import Data

    from graphscore.graphs.graph import Graph


def to_pandas(graph: "Graph") -> pd.DataFrame:
    """Convert `graph` to an edge table."""
    sources, targets, weights = graph.edges()
    frame = pd.DataFrame({"source": graph.nodes[sources], "target": graph.nodes[targets]})
    return frame.assign(weight=weights) if graph.weighted else frame


def to_igraph(graph: "Graph") -> "igraph.Graph":
    """Convert `graph` to an igraph graph."""
    import igraph

    sources, targets, weights = graph.edges()
    return igraph.Graph(
        graph.n_nodes,
        np.column_stack([sources, targets]),
        graph.directed,
        vertex_attrs={"name": graph.nodes.tolist()},
        edge_attrs={"weight": weights.tolist()} if graph.weighted else {},
    )


def to_networkx(graph: "Graph") -> "networkx.Graph":
    """Convert `graph` to a NetworkX graph."""
    try:
        import networkx
    except ModuleNotFoundError:
        raise MissingExtraError("networkx is not installed. Run: pip install networkx") from None

    network = networkx.DiGraph() if graph.directed else networkx.Graph()
    network.add_nodes_from(graph.nodes.tolist())
    edges = to_pandas(graph).itertuples(index=False, name=None)
    (network.add_weighted_edges_from if graph.weighted else network.add_edges_from)(edges)
    return network


def to_pyg(graph: "Graph") -> "Data":
    """Convert `graph` to PyTorch Geometric `Data`."""
    torch = import_extra("torch", "gnn")
    entries = graph.adjacency.tocoo()
    data = import_extra("torch_geometric.data", "gnn").Data(
        edge_index=torch.tensor(np.array(entries.coords, np.int64)),
        num_nodes=graph.n_nodes,
        node_ids=graph.nodes.tolist(),
    )
    if graph.weighted:
        data.edge_weight = torch.tensor(entries.data, dtype=torch.float32)
    if graph.features is not None:
        data.x = torch.tensor(graph.features.toarray())
    if graph.labels is not None:
        rows = graph.nodes.get_indexer(graph.labels.index)
        codes, classes = pd.factorize(graph.labels, sort=graph.labels.dtype != object)
        if graph.labels.index.is_unique:
            y = np.full(graph.n_nodes, -1)
            y[rows] = codes
        else:
            y = np.zeros((graph.n_nodes, len(classes)), np.int64)
            y[rows, codes] = 1
        data.y, data.classes = torch.tensor(y), classes.tolist()
    return data
