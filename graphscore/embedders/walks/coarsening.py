"""Graph coarsening for HARP."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import kernel

_HUB_RATIO = 4
"""A node is a star leaf if a neighbor has at least this multiple of its degree."""


class Level(NamedTuple):
    """One graph of the hierarchy, and its mapping to the next coarser graph."""

    graph: Graph
    merges: list[np.ndarray]
    """Maps from nodes to groups of one or two. Their composition gives the next level's nodes."""


def build_hierarchy(graph: Graph, max_nodes: int, rng: np.random.Generator) -> list[Level]:
    """Coarsen the undirected `graph` until at most `max_nodes` nodes have edges; finest first."""
    levels = []
    while np.count_nonzero(np.diff(graph.arcs.offsets)) > max_nodes:
        star_groups = _assign_groups(match_star_leaves(graph))
        intermediate = _merge_groups(graph, star_groups)
        edge_groups = _assign_groups(match_edges(intermediate, rng))
        coarser = _merge_groups(intermediate, edge_groups)
        if coarser.n_edges == 0:
            break
        levels.append(Level(graph, [star_groups, edge_groups]))
        graph = coarser
    return [*levels, Level(graph, [])]


def match_star_leaves(graph: Graph) -> np.ndarray:
    """Pair nodes whose highest-degree neighbor is the same hub; others map to themselves."""
    offsets, targets, _ = graph.arcs
    degrees, n_nodes = np.diff(offsets), graph.n_nodes
    nodes = np.flatnonzero(degrees)
    ranks = degrees * n_nodes + np.arange(n_nodes)
    hubs = np.maximum.reduceat(ranks[targets], offsets[nodes]) % n_nodes
    in_star = degrees[hubs] >= _HUB_RATIO * degrees[nodes]
    nodes, hubs = nodes[in_star], hubs[in_star]
    order = np.lexsort((degrees[nodes], hubs))
    nodes, hubs = nodes[order], hubs[order]
    odd_indices = np.flatnonzero((np.arange(len(hubs)) - np.searchsorted(hubs, hubs)) % 2)
    partners = np.arange(n_nodes)
    left, right = nodes[odd_indices - 1], nodes[odd_indices]
    partners[right], partners[left] = left, right
    return partners


def match_edges(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """Return each node's partner in a maximal matching; unmatched nodes map to themselves."""
    partners = np.arange(graph.n_nodes)
    _match_greedily(
        *graph.arcs, graph.adjacency.sum(axis=1), rng.permutation(graph.n_nodes), partners
    )
    return partners


@kernel(allocates=False)
def _match_greedily(
    offsets: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    order: np.ndarray,
    partners: np.ndarray,
) -> None:
    """Match each node with the unmatched neighbor that maximizes weight / neighbor strength."""
    for node in order:
        if partners[node] != node:
            continue
        best, best_fraction = node, -1.0
        for arc in range(offsets[node], offsets[node + 1]):
            neighbor = targets[arc]
            if (
                partners[neighbor] == neighbor
                and weights[arc] / strengths[neighbor] > best_fraction
            ):
                best, best_fraction = neighbor, weights[arc] / strengths[neighbor]
        partners[node], partners[best] = best, node


def _assign_groups(partners: np.ndarray) -> np.ndarray:
    nodes = np.arange(len(partners))
    return (np.cumsum(nodes <= partners) - 1)[np.minimum(nodes, partners)]


def _merge_groups(graph: Graph, groups: np.ndarray) -> Graph:
    """Contract each group to one node, summing parallel edges and dropping self-loops."""
    sources, targets, weights = graph.edges()
    sources, targets, n_groups = groups[sources], groups[targets], groups.max() + 1
    mask = sources != targets
    one_way = sparse.csr_array((weights[mask], (sources[mask], targets[mask])), (n_groups,) * 2)
    return Graph(pd.RangeIndex(n_groups), one_way + one_way.T)
