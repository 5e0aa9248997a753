"""One timed run of `graphscore score` on precomputed vectors and communities."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import graphscore as gs
from experiments.benchmarks.harness import GRAPHSCORE_COMMAND, Measurement, measure_process


def write_inputs(
    directory: Path, graph: gs.Graph, communities: np.ndarray, algorithm: str, dimension: int
) -> list[object]:
    """Write the graph, its communities and an embedding, and return the command's arguments."""
    edges_path, vectors_path, partition_path = (
        directory / name for name in ("edges.parquet", "vectors.npy", "communities.txt")
    )
    edges_path.unlink(missing_ok=True)
    gs.write_graph(graph, edges_path)
    np.save(vectors_path, gs.embed(graph, algorithm, dimension=dimension).to_numpy())
    np.savetxt(partition_path, communities, "%d")
    return [edges_path, vectors_path, "-c", partition_path]


def measure_score(case: str, arguments: Sequence[object], peer: Path | None = None) -> Measurement:
    """Time the command and, if `peer` is given, that executable of another version."""

    def run_command(executable: Sequence[object]) -> tuple[float, float, str]:
        seconds, megabytes, stdout = measure_process([*executable, "score", *arguments, "--json"])
        template = "divergence {divergence:.4g} ± {error:.2g} at α {alpha:.3g}"
        return seconds, megabytes, template.format(**json.loads(stdout)[0])

    seconds, megabytes, details = run_command(GRAPHSCORE_COMMAND)
    if peer is None:
        return Measurement(case, seconds, megabytes=megabytes, details=details)
    peer_seconds, peer_megabytes, peer_details = run_command([peer])
    details += f"; the peer {peer_details}, {peer_megabytes:,.0f} MB"
    return Measurement(case, seconds, "another version", peer_seconds, megabytes, details)
