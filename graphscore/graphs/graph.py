"""The `Graph` type: sorted node ids, a sparse adjacency matrix, features and labels."""

# Annotations of optional types are quoted so that `inspect.signature` can evaluate them.
# ruff: noqa: UP037

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from graphscore.errors import InputError
from graphscore.graphs import interop
from graphscore.graphs.adjacency import build_adjacency
from graphscore.graphs.node_ids import NodeIdsLike, argsort_ids, as_ids, factorize_ids, format_ids
from graphscore.graphs.node_kinds import infer_bipartite_from_names, is_user_name
from graphscore.limits import MAX_EDGES, MAX_NODES, check_limit
from graphscore.logging_utils import format_count, logger

if TYPE_CHECKING:
    import igraph
    import networkx
    from torch_geometric.data import Data

type EdgesLike = pd.DataFrame | np.ndarray | Iterable[Sequence[Hashable]]
"""An (m, 2) table or an iterable of (source, target) pairs."""

SIDE_PREFIXES = ("left:", "right:")
"""The prefixes of the node ids on the two sides of a bipartite graph."""


class Arcs(NamedTuple):
    """The adjacency matrix as the CSR arrays that kernels accept. Neighbors are sorted."""

    offsets: np.ndarray  # int64, n + 1
    targets: np.ndarray  # int32
    weights: np.ndarray  # float64


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A simple graph, directed or undirected, with positive edge weights.

    Create one with `from_edges` or `read_graph`, and do not modify its arrays.

    Attributes
    ----------
    nodes : pandas.Index
        Sorted node ids. A node's index here is its row in every matrix and unlabeled array.
    adjacency : scipy.sparse.csr_array
        float64 matrix with sorted indices and no self-loops; symmetric unless `directed`.
    directed : bool
        Whether edges are directed.
    features : scipy.sparse.csr_array or None
        float32 matrix with one row per node.
    labels : pandas.Series or None
        Labels indexed by node id. An unlabeled node is absent; a multi-label node is repeated.
    name : str
        The name that identifies the graph in results and reports.
    edge_times : scipy.sparse.csr_array or None
        If the graph was read with a time column, entry (i, j) with i < j is the chronological
        rank, from 1, of the earliest edge between those nodes.
    edge_history : pandas.DataFrame or None
        If such a graph sums the weights of repeated pairs, the rows of those pairs: the node
        indices `source` < `target`, the chronological rank `time`, and `weight`.

    Examples
    --------
    >>> graph = Graph.from_edges([("b", "a"), ("b", "c")])
    >>> list(graph.nodes), graph.n_edges
    (['a', 'b', 'c'], 2)
    """

    nodes: pd.Index
    adjacency: sparse.csr_array
    directed: bool = False
    features: sparse.csr_array | None = None
    labels: pd.Series | None = None
    name: str = "graph"
    edge_times: sparse.csr_array | None = None
    edge_history: pd.DataFrame | None = None

    @classmethod
    def from_edges(
        cls,
        edges: EdgesLike,
        weights: ArrayLike | None = None,
        directed: bool = False,
        *,
        nodes: NodeIdsLike | None = None,
        bipartite: bool | None = None,
    ) -> Graph:
        """Build a graph from pairs of node ids.

        Self-loops and edges of weight 0 are dropped. Repeated edges are merged, and their
        `weights`, if any, are summed.

        Parameters
        ----------
        edges : DataFrame, ndarray or iterable of pairs
            Source and target ids of any hashable type, with shape (m, 2).
        weights : array_like of shape (m,), optional
            Finite, non-negative edge weights. By default the graph is unweighted.
        directed : bool, default False
            Whether edges are directed from source to target.
        nodes : iterable of hashable, optional
            Additional node ids, such as those of isolated nodes.
        bipartite : bool, optional
            Whether sources and targets are two kinds of node, such as users and items. They are
            renamed `left:ID` and `right:ID`, and `nodes` must already have these prefixes. By
            default, True for a DataFrame with names such as `user_id` and `item_id`, whose users
            are the left side.

        Returns
        -------
        Graph
            The graph, with its node ids sorted.

        Raises
        ------
        InputError
            If the graph has no nodes, or an id, a weight or a shape is invalid.
        LimitError
            If the graph exceeds the size limits.

        Examples
        --------
        >>> Graph.from_edges([("a", "b")], weights=[2.5], nodes=["c"])
        <Graph: 3 nodes, 1 edge, undirected, weighted>
        >>> list(Graph.from_edges([(1, 1), (1, 2)], bipartite=True).nodes)
        ['left:1', 'right:1', 'right:2']
        """
        sources, targets = _split_endpoints(edges)
        if isinstance(edges, pd.DataFrame):
            first, second = edges.columns
            if bipartite is None and (bipartite := infer_bipartite_from_names(first, second)):
                logger.info(f"{first!r} and {second!r} are two kinds of node: left:ID, right:ID")
            if bipartite and is_user_name(second) and not is_user_name(first):
                sources, targets = targets, sources
        return cls.from_endpoints(
            sources, targets, weights, directed, nodes=nodes, bipartite=bool(bipartite)
        )

    @classmethod
    def from_endpoints(
        cls,
        sources: NodeIdsLike,
        targets: NodeIdsLike,
        weights: ArrayLike | None = None,
        directed: bool = False,
        *,
        nodes: NodeIdsLike | None = None,
        bipartite: bool = False,
    ) -> Graph:
        """Build a graph from two columns of node ids, with the rules of `from_edges`.

        Parameters
        ----------
        sources, targets : iterable of hashable
            The source id and the target id of each of the m edges.
        weights : array_like of shape (m,), optional
            Finite, non-negative edge weights. By default the graph is unweighted.
        directed : bool, default False
            Whether edges are directed from source to target.
        nodes : iterable of hashable, optional
            Additional node ids, such as those of isolated nodes.
        bipartite : bool, default False
            Whether sources and targets are two kinds of node, such as users and items. They are
            renamed `left:ID` and `right:ID`, and `nodes` must already have these prefixes.

        Returns
        -------
        Graph
            The graph, with its node ids sorted.

        Raises
        ------
        InputError
            If the graph has no nodes, or an id, a weight or a shape is invalid.
        LimitError
            If the graph exceeds the size limits.

        Examples
        --------
        >>> Graph.from_endpoints([1, 2], [2, 3], directed=True)
        <Graph: 3 nodes, 2 edges, directed>
        """
        columns = [as_ids(column) for column in (sources, targets, [] if nodes is None else nodes)]
        n_edges = len(columns[0])
        if n_edges != len(columns[1]):
            raise InputError(
                f"len(sources)={n_edges:,} differs from len(targets)={len(columns[1]):,}"
            )
        check_limit("edges", n_edges, MAX_EDGES)
        factorize = factorize_sides if bipartite else factorize_ids
        (source_indices, target_indices, _), ids = factorize(columns)
        return cls.from_indices(source_indices, target_indices, ids, weights, directed)

    @classmethod
    def from_indices(
        cls,
        sources: np.ndarray,
        targets: np.ndarray,
        nodes: NodeIdsLike,
        weights: ArrayLike | None = None,
        directed: bool = False,
    ) -> Graph:
        """Build a graph from two columns of indices into `nodes`, with the rules of `from_edges`.

        Parameters
        ----------
        sources, targets : ndarray of int, shape (m,)
            The indices in `nodes` of each edge's endpoints.
        nodes : iterable of hashable
            Unique node ids, in any order.
        weights : array_like of shape (m,), optional
            Finite, non-negative edge weights. By default the graph is unweighted.
        directed : bool, default False
            Whether edges are directed from source to target.

        Returns
        -------
        Graph
            The graph, with its node ids sorted.

        Raises
        ------
        InputError
            If the graph has no nodes, or an id, a weight or a shape is invalid.
        LimitError
            If the graph exceeds the size limits.

        Examples
        --------
        >>> Graph.from_indices(np.array([0]), np.array([2]), ["c", "b", "a"]).isolated.tolist()
        [False, True, False]
        """
        ids = as_ids(nodes)
        check_limit("nodes", len(ids), MAX_NODES)
        if len(ids) == 0:
            raise InputError("the graph is empty: it has no nodes")
        order = argsort_ids(ids)
        sources, targets = np.asarray(sources), np.asarray(targets)
        if (np.diff(order) != 1).any():
            rank = np.empty(len(ids), np.int32)
            rank[order] = np.arange(len(ids))
            sources, targets = rank[sources], rank[targets]
        sources, targets = (column.astype(np.int32, copy=False) for column in (sources, targets))
        adjacency = build_adjacency(sources, targets, len(ids), weights, directed)
        return cls(ids[order].rename("node"), adjacency, bool(directed))

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self.nodes)

    @property
    def n_edges(self) -> int:
        """The number of edges. An undirected edge is counted once."""
        return self.adjacency.nnz // (1 if self.directed else 2)

    @cached_property
    def weighted(self) -> bool:
        """Whether any edge weight differs from 1."""
        return bool(np.any(self.adjacency.data != 1))

    @cached_property
    def isolated(self) -> np.ndarray:
        """Boolean mask of the nodes with no incoming or outgoing edge."""
        is_isolated = np.diff(self.adjacency.indptr) == 0
        if self.directed:
            is_isolated[self.adjacency.indices] = False
        return is_isolated

    @cached_property
    def sides(self) -> np.ndarray | None:
        """For a bipartite graph, 0 for each `left:ID` node and 1 for each `right:ID` node.

        None unless every id has one of these prefixes and every edge joins the two sides.
        """
        if self.n_nodes == 0 or not str(self.nodes[0]).startswith(SIDE_PREFIXES):
            return None
        is_left, is_right = (format_ids(self.nodes).str.startswith(p) for p in SIDE_PREFIXES)
        sources, targets, _ = self.edges()
        is_bipartite = (is_left | is_right).all() and (is_left[sources] != is_left[targets]).all()
        return is_right.astype(np.int8) if is_bipartite else None

    @cached_property
    def arcs(self) -> Arcs:
        """The outgoing arcs in CSR form. An undirected edge is stored in both directions."""
        matrix = self.adjacency
        return Arcs(
            np.require(matrix.indptr, np.int64, ["C", "W"]),
            np.require(matrix.indices, np.int32, ["C", "W"]),
            np.require(matrix.data, np.float64, ["C", "W"]),
        )

    def edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return every edge once, sorted by source and then by target.

        Returns
        -------
        sources, targets : ndarray of int32
            The indices in `nodes` of each edge's endpoints.
        weights : ndarray of float64
            The edge weights.

        Examples
        --------
        >>> [array.tolist() for array in Graph.from_edges([("b", "a")]).edges()]
        [[0], [1], [1.0]]
        """
        offsets, targets, weights = self.arcs
        sources = np.repeat(np.arange(self.n_nodes, dtype=np.int32), np.diff(offsets))
        selection = slice(None) if self.directed else sources < targets
        return sources[selection], targets[selection], weights[selection]

    def undirected(self) -> Graph:
        """Drop edge directions, with the same result as reading the edges as undirected.

        Returns
        -------
        Graph
            The undirected graph. If `weighted`, the weights of reciprocal edges are summed.

        Examples
        --------
        >>> Graph.from_edges([(0, 1), (1, 0)], directed=True).undirected()
        <Graph: 2 nodes, 1 edge, undirected>
        """
        if not self.directed:
            return self
        symmetric = (self.adjacency + self.adjacency.T).tocsr()
        symmetric.sort_indices()
        merged = replace(self, adjacency=symmetric, directed=False)
        return merged if self.weighted else merged.unweighted()

    def unweighted(self) -> Graph:
        """Drop edge weights.

        Returns
        -------
        Graph
            The graph with every weight set to 1.

        Examples
        --------
        >>> Graph.from_edges([(0, 1)], weights=[3]).unweighted().weighted
        False
        """
        if not self.weighted:
            return self
        ones = (np.ones(self.adjacency.nnz), self.adjacency.indices, self.adjacency.indptr)
        adjacency = sparse.csr_array(ones, shape=self.adjacency.shape)
        return replace(self, adjacency=adjacency, edge_history=None)

    def subgraph(self, keep: np.ndarray) -> Graph:
        """Return the subgraph induced by a node mask.

        Parameters
        ----------
        keep : ndarray of bool, shape (n_nodes,)
            True for the nodes to include.

        Returns
        -------
        Graph
            The selected nodes with their edges, features and labels.

        Examples
        --------
        >>> Graph.from_edges([(0, 1), (1, 2)]).subgraph(np.array([True, True, False]))
        <Graph: 2 nodes, 1 edge, undirected>
        """
        nodes = self.nodes[keep]
        if (history := self.edge_history) is not None:
            indices = np.full(self.n_nodes, -1)
            indices[keep] = np.arange(len(nodes))
            history = history.assign(source=indices[history.source], target=indices[history.target])
            history = history[(history.source >= 0) & (history.target >= 0)]
        return replace(
            self,
            nodes=nodes,
            adjacency=self.adjacency[keep][:, keep],
            features=None if self.features is None else self.features[keep],
            labels=None if self.labels is None else self.labels[self.labels.index.isin(nodes)],
            edge_times=None if self.edge_times is None else self.edge_times[keep][:, keep],
            edge_history=history,
        )

    def to_pandas(self) -> pd.DataFrame:
        """Convert the graph to an edge table.

        Returns
        -------
        pandas.DataFrame
            One row per edge, with columns `source`, `target` and, if `weighted`, `weight`.

        Examples
        --------
        >>> Graph.from_edges([("a", "b")]).to_pandas().to_dict("records")
        [{'source': 'a', 'target': 'b'}]
        """
        return interop.to_pandas(self)

    def to_igraph(self) -> "igraph.Graph":
        """Convert the graph to igraph.

        Returns
        -------
        igraph.Graph
            Vertices are in `nodes` order, with the ids in the attribute `name`.

        Examples
        --------
        >>> Graph.from_edges([("b", "a")]).to_igraph().vs["name"]
        ['a', 'b']
        """
        return interop.to_igraph(self)

    def to_networkx(self) -> "networkx.Graph":
        """Convert the graph to NetworkX.

        Returns
        -------
        networkx.Graph or networkx.DiGraph
            If `weighted`, edges have the attribute `weight`.

        Raises
        ------
        MissingExtraError
            If networkx is not installed.
        """
        return interop.to_networkx(self)

    def to_pyg(self) -> "Data":
        """Convert the graph to PyTorch Geometric.

        Returns
        -------
        torch_geometric.data.Data
            Features are in `x`. `y` holds indices into `classes`, with −1 for unlabeled nodes,
            or is an indicator matrix if any node has multiple labels.

        Raises
        ------
        MissingExtraError
            If the `gnn` extra is not installed.
        """
        return interop.to_pyg(self)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the ids, edges, weights, direction and features. Labels are excluded."""
        digest = hashlib.sha256(f"{self.n_nodes} {self.directed}".encode())
        digest.update("\0".join(format_ids(self.nodes).tolist()).encode())
        for array in self.arcs:
            digest.update(array.data)
        if self.features is not None:
            digest.update(str(self.features.shape).encode())
            for array in (self.features.indptr, self.features.indices, self.features.data):
                digest.update(array.astype(np.float64).data)
        return digest.hexdigest()[:24]

    def __repr__(self) -> str:
        kind = ("directed" if self.directed else "undirected") + ", weighted" * self.weighted
        nodes, edges = format_count(self.n_nodes, "node"), format_count(self.n_edges, "edge")
        return f"<Graph: {nodes}, {edges}, {kind}>"


def _split_endpoints(edges: EdgesLike) -> tuple[NodeIdsLike, NodeIdsLike]:
    shape_error = InputError(
        "edges must be pairs of node ids, shape (m, 2); pass weights separately"
    )
    if isinstance(edges, pd.DataFrame | np.ndarray):
        if edges.ndim != 2 or edges.shape[1] != 2:
            raise shape_error
        columns = edges.iloc if isinstance(edges, pd.DataFrame) else edges
        return columns[:, 0], columns[:, 1]
    try:
        pairs = list(edges)
        if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
            raise shape_error
    except TypeError:
        raise shape_error from None
    return [source for source, _ in pairs], [target for _, target in pairs]


def factorize_sides(columns: list[pd.Index]) -> tuple[list[np.ndarray], pd.Index]:
    """Apply `factorize_ids` to sources, targets and extra nodes, with one id space per side."""
    (source_codes,), left_ids = factorize_ids(columns[:1])
    (target_codes,), right_ids = factorize_ids(columns[1:2])
    left_ids, right_ids, extra_ids = map(format_ids, (left_ids, right_ids, columns[2]))
    if not extra_ids.str.startswith(SIDE_PREFIXES).all():
        raise InputError("with bipartite=True, each id in nodes must start with left: or right:")
    if not all(ids.str.startswith(SIDE_PREFIXES).all() for ids in (left_ids, right_ids)):
        left_ids, right_ids = SIDE_PREFIXES[0] + left_ids, SIDE_PREFIXES[1] + right_ids
    (left, right, extra), ids = factorize_ids([left_ids, right_ids, extra_ids])
    return [left[source_codes], right[target_codes], extra], ids
