"""Descriptive graph statistics, as in Table 1 of "Evaluating Node Embeddings"."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphscore.graphs.graph import Graph
from graphscore.graphs.paths import compute_path_lengths
from graphscore.graphs.structure import compute_core_numbers, sum_triangle_weights
from graphscore.parameters import Seed, validate_parameter


def compute_statistics(
    graph: Graph, seed: int = 0, threads: int = 1, exact: bool = False
) -> dict[str, Any]:
    """Compute the statistics as Python scalars by name; undefined values are NaN.

    In a directed graph, `edges` and `density` count arcs. `max_degree` and the statistics after it
    ignore directions and weights.
    """
    seed, exact = validate_parameter("seed", seed, Seed), validate_parameter("exact", exact, bool)
    simple = graph.unweighted().undirected()
    degrees = np.diff(simple.arcs.offsets)
    n_closed_triplets = sum_triangle_weights(simple.adjacency).sum()
    # On a symmetric matrix, "strong" gives the connected components and avoids a transpose.
    n_components, components = connected_components(simple.adjacency, connection="strong")
    paths = compute_path_lengths(simple, components, seed, threads, exact)
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "directed": graph.directed,
        "weighted": graph.weighted,
        "density": _divide_or_nan(graph.adjacency.nnz, graph.n_nodes * (graph.n_nodes - 1)),
        **(_compute_directed_statistics(graph, simple.n_edges) if graph.directed else {}),
        "max_degree": int(degrees.max()),
        "min_degree": int(degrees.min()),
        "average_degree": float(degrees.mean()),
        "assortativity": _compute_assortativity(simple, degrees),
        "triangles": round(n_closed_triplets / 3),
        "clustering": _divide_or_nan(n_closed_triplets, np.sum(degrees * (degrees - 1)) / 2),
        "max_core": int(compute_core_numbers(simple).max()),
        "components": int(n_components),
        "largest_component": int(np.bincount(components).max()),
        "diameter": paths.diameter,
        "average_path_length": paths.mean,
        "path_length_error": paths.error,
        "paths_exact": paths.exact,
    }


def _compute_directed_statistics(graph: Graph, n_adjacent_pairs: int) -> dict[str, Any]:
    offsets, targets, _ = graph.arcs
    return {
        "reciprocity": _divide_or_nan(2 * (graph.n_edges - n_adjacent_pairs), graph.n_edges),
        "max_in_degree": int(np.bincount(targets, minlength=1).max()),
        "max_out_degree": int(np.diff(offsets).max()),
        "strong_components": int(connected_components(graph.adjacency, connection="strong")[0]),
    }


def _compute_assortativity(graph: Graph, degrees: np.ndarray) -> float:
    """Compute the Pearson correlation between the degrees of the endpoints of an edge."""
    centered = degrees - _divide_or_nan(degrees @ degrees, degrees.sum())
    return _divide_or_nan(centered @ (graph.adjacency @ centered), degrees @ np.square(centered))


def _divide_or_nan(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else float("nan")
