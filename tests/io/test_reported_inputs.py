"""Files from public bug reports, each with its correct result or an acceptable error."""

import csv
import re

import graphscore as gs


def summarize_file(path, reader):
    if reader == "graph":
        graph = gs.read_graph(path)
        return f"{graph.n_nodes} nodes, {graph.n_edges} edges, weight {graph.edges()[2].sum():g}"
    if reader == "embedding":
        vectors = gs.read_embedding(path)
        return f"{vectors.shape[0]} x {vectors.shape[1]}, first id {vectors.node.values[0]}"
    labels = gs.read_labels(path)
    return f"{len(labels)} rows, {labels.nunique()} classes"


def test_every_reported_input_is_read_or_rejected_as_expected(data):
    with (data / "inputs/expected.csv").open() as file:
        cases = list(csv.DictReader(file))
    failures = {}
    for case in cases:
        path, pattern = data / "inputs" / case["file"], case["or_error_matching"]
        try:
            is_expected = (actual := summarize_file(path, case["reader"])) == case["expected"]
        except gs.GraphscoreError as error:
            actual = str(error).replace(str(path), "")
            is_expected = pattern and re.search(pattern, actual)
        if not is_expected:
            failures[case["file"]] = actual
    assert cases
    assert failures == {}
