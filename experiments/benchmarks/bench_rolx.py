"""RolX against GraphRole, and the structural scores of role and proximity embeddings.

GraphRole requires old versions of pandas and NumPy, so it runs in a separate virtual environment:
`--peer graphrole=PATH`, where PATH is that environment's directory.
"""

import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import graphscore as gs
from experiments.benchmarks.harness import BenchmarkContext, Measurement, time_call
from experiments.benchmarks.quality import compute_micro_f1
from graphscore.embedders.core.registry import make_embedder
from graphscore.scoring.structural import StructuralScorer

ROLE_COUNT = 8
_GRAPHROLE_SCRIPT = """
import sys, time, graphrole, networkx, numpy
directory, role_count = sys.argv[1], int(sys.argv[2])
graph = networkx.Graph(numpy.load(directory + "/edges.npy").tolist())
start = time.perf_counter()
roles = graphrole.RoleExtractor(role_count)
roles.extract_role_factors(graphrole.RecursiveFeatureExtractor(graph).extract_features())
print(time.perf_counter() - start)
numpy.save(directory + "/roles.npy", roles.node_role_factor.sort_index().values)
"""


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield the times of RolX and of the structural scorer's setup on each air traffic graph."""
    work_directory = context.work_directory
    for region in ("brazil", "europe", "usa"):
        directory = context.data_directory / f"{region}-air-traffic"
        edges = np.loadtxt(directory / f"{region}-airports.edgelist", dtype=int)
        graph = gs.Graph.from_edges(edges)
        table = pd.read_csv(directory / f"labels-{region}-airports.txt", sep=" ", index_col="node")
        labels = table.label.reindex(graph.nodes).to_numpy()

        seconds, roles = time_call(partial(make_embedder("rolx").embed, graph, ROLE_COUNT))
        peer_seconds, details = None, f"F1 {compute_micro_f1(roles, labels):.3f}"
        if environment := context.peer_paths.get("graphrole"):
            np.save(work_directory / "edges.npy", np.column_stack(graph.edges()[:2]))
            arguments = ["-c", _GRAPHROLE_SCRIPT, str(work_directory), str(ROLE_COUNT)]
            peer_seconds = float(subprocess.check_output([environment / "bin/python", *arguments]))
            peer_roles = np.load(work_directory / "roles.npy")
            details += f"; peer {compute_micro_f1(peer_roles, labels):.3f}"
        yield Measurement(f"RolX, {region}", seconds, "GraphRole", peer_seconds, details=details)

        seconds, scorer = time_call(partial(StructuralScorer, graph))
        scores = (
            f"{algorithm} {scorer.score(gs.embed(graph, algorithm, 128).values):.2f}"
            for algorithm in ("struc2vec", "rolx", "deepwalk", "verse")
        )
        yield Measurement(f"Structural score, {region}", seconds, details=", ".join(scores))
