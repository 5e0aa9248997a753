"""The labeled graphs of the quality benchmark."""

import os
from pathlib import Path

import graphscore as gs

DEVELOPMENT_GRAPHS = [
    "europe-air-traffic",
    "email-eu-core",
    "polblogs",
    "squirrel-filtered",
    "acm",
    "cora",
    "us-counties",
    "flickr-7k",
    "blogcatalog",
    "amazon-clothing",
]
"""The graphs on which defaults are chosen."""
TEST_GRAPHS = [
    "football",
    "brazil-air-traffic",
    "usa-air-traffic",
    "eurosis",
    "citeseer",
    "twitch-de",
    "pubmed-links",
    "facebook-pages",
    "cora-full",
    "youtube-77k",
]
"""The graphs on which defaults are only reported."""
GRAPH_SETS = {
    "development": DEVELOPMENT_GRAPHS,
    "test": TEST_GRAPHS,
    "standard": [*DEVELOPMENT_GRAPHS, *TEST_GRAPHS],
    "all": [*DEVELOPMENT_GRAPHS, *TEST_GRAPHS, "com-dblp"],
}


def expand_graph_names(names: list[str]) -> list[str]:
    """Replace the name of each set of graphs with its members."""
    return [member for name in names for member in GRAPH_SETS.get(name, [name])]


def load_labeled_graph(name: str) -> gs.Graph:
    """Load a dataset, or a directory of `$GRAPHSCORE_DATA/labelled`.

    The suffix `:directed` keeps a dataset's directions, and `:plain` drops its node features.
    """
    name, *options = name.split(":")
    directory = Path(os.environ.get("GRAPHSCORE_DATA", ""), "labelled", name)
    if directory.is_dir():
        graph = gs.read_graph(directory / "edges.parquet")
        return gs.with_attributes(graph, labels=directory / "labels.parquet")
    graph = gs.datasets.load(name, directed="directed" in options)
    if "plain" in options:
        return gs.Graph(graph.nodes, graph.adjacency, graph.directed, None, graph.labels, name)
    return graph
