"""Zachary's karate club, the only real-world dataset that needs no download."""

from dataclasses import replace

import pandas as pd

from graphscore.graphs.graph import Graph

_OFFICER_NODES = [9, 14, 15, 18, 20, *range(22, 34)]


def load_karate() -> Graph:
    """Load Zachary's karate club (1977), labeled by each member's faction after the split.

    Examples
    --------
    >>> load_karate()
    <Graph: 34 nodes, 78 edges, undirected>
    """
    import igraph

    graph = Graph.from_edges(igraph.Graph.Famous("Zachary").get_edgelist())
    labels = ["Officer" if node in _OFFICER_NODES else "Mr. Hi" for node in graph.nodes]
    return replace(graph, labels=pd.Series(labels, graph.nodes, name="label"), name="karate")
