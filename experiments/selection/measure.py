"""Measure every candidate's label-free scores and true quality on the labeled graphs.

python -m experiments.selection.measure
"""

import argparse
import json
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import graphscore as gs
from experiments.quality.__main__ import DEFAULT_CACHE
from experiments.quality.cache import QualityCache
from experiments.quality.graphs import expand_graph_names, load_labeled_graph
from experiments.quality.protocol import EvaluationSplit
from graphscore.embedders.core.registry import make_embedder
from graphscore.errors import NotApplicableError
from graphscore.scoring.metric import EmbeddingInput, GraphInput
from graphscore.scoring.metrics.proxy import ProxyMetric
from graphscore.scoring.metrics.roles import RolesMetric
from graphscore.studies.candidates import create_candidate
from graphscore.studies.goals import ENSEMBLES
from graphscore.studies.selection import choose_dimensions
from graphscore.tasks.validation import ValidationMetric

TABLE_PATH = Path(__file__).with_name("candidates.csv")
LABEL_FRACTION, LABEL_DRAWS = 0.05, 2
_METHODS = [*ENSEMBLES, "netmf", "prone", "spectral", "sgc", "node2vec", "force2vec"]
"""Measured at the default dimension and at a quarter of it."""
_OTHER_METHODS = ["hope", "fastrp", "rolx", "verse", "deepwalk", "line", "sdne"]


def sample_labels(graph: gs.Graph, draw: int) -> pd.Series:
    """Return the labels of `LABEL_FRACTION` of the nodes, and of at least ten."""
    assert graph.labels is not None
    nodes = np.random.default_rng(draw).permutation(graph.labels.index.unique())
    count = max(10, round(LABEL_FRACTION * len(nodes)))
    return graph.labels[graph.labels.index.isin(nodes[:count])]


def measure_graph(name: str, cache: QualityCache) -> list[dict[str, object]]:
    """Return one row per method and dimension."""
    split = EvaluationSplit.from_graph(load_labeled_graph(name))
    graph, dimension = split.graph, choose_dimensions(split.graph)[-1]
    metrics = [(metric, "", graph) for metric in (ProxyMetric(), RolesMetric())] + [
        (ValidationMetric(), f"_{draw}", replace(graph, labels=sample_labels(graph, draw)))
        for draw in range(LABEL_DRAWS)
    ]
    states = [metric.prepare(GraphInput(inputs, None, 0)) for metric, _, inputs in metrics]
    settings = [(method, dimension) for method in [*_METHODS, *_OTHER_METHODS]]
    settings += [(method, dimension // 4) for method in _METHODS]
    rows = []
    for method, size in settings:
        candidate = create_candidate(make_embedder(method), size)
        path = cache.directory / f"{candidate.get_embedding_key(graph.fingerprint, 0)}-scores.json"
        with suppress(NotApplicableError):
            quality = cache.get_metrics(candidate, split, 0)
            if not path.exists():
                embedding = EmbeddingInput(cache.get_vectors(candidate, graph, 0)[0])
                scores = {
                    variable + suffix: value
                    for (metric, suffix, _), state in zip(metrics, states, strict=True)
                    # Labels rank only the candidates of the default dimension.
                    if not suffix or size == dimension
                    for variable, value in metric.compute(state, embedding).items()
                    if variable not in ("label_f1_error", "label_ami")
                }
                path.write_text(json.dumps(scores))
            identity = {"graph": name, "specification": method, "dimension": size}
            rows.append(identity | quality | json.loads(path.read_text()))
    return rows


def main() -> None:
    """Write `candidates.csv`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["standard"])
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE)
    options = parser.parse_args()
    logging.getLogger("graphscore").setLevel(logging.ERROR)
    rows = []
    for name in expand_graph_names(options.graphs):
        rows += measure_graph(name, QualityCache(options.cache))
        pd.DataFrame(rows).to_csv(TABLE_PATH, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
