"""Vectors, processor times and metrics, cached in a directory under their content keys."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import graphscore as gs
from experiments.quality import protocol
from graphscore.io.atomic import replace_atomically
from graphscore.studies.candidates import Candidate


@dataclass(frozen=True)
class QualityCache:
    """A cache that several processes may share. `refresh` recomputes what is requested."""

    directory: Path
    refresh: bool = False

    def get_vectors(
        self, candidate: Candidate, graph: gs.Graph, seed: int, refresh: bool = False
    ) -> tuple[np.ndarray, float]:
        """Return the vectors, and the processor seconds of computing them and their parents."""
        path = self.directory / f"{candidate.get_embedding_key(graph.fingerprint, seed)}.npz"
        if path.exists() and not refresh:
            with np.load(path) as entry:
                return entry["vectors"], float(entry["seconds"])
        parents = [
            self.get_vectors(parent, graph, seed)
            for parent in candidate.get_needed_parents(graph.n_nodes)
        ]
        candidate.warm_up(graph)
        start = time.process_time()
        vectors = candidate.compute_vectors(graph, seed, [parent[0] for parent in parents])
        seconds = time.process_time() - start + sum(parent[1] for parent in parents)
        self.directory.mkdir(parents=True, exist_ok=True)
        with replace_atomically(path) as temporary_path:
            np.savez(temporary_path, vectors=vectors, seconds=seconds)
        return vectors, seconds

    def get_metrics(
        self, candidate: Candidate, split: protocol.EvaluationSplit, seed: int
    ) -> dict[str, float]:
        """Return `f1`, `ami`, `auc` and `seconds`."""
        key = candidate.get_embedding_key(split.graph.fingerprint, seed)
        path = self.directory / f"{key}-{protocol.VERSION}.json"
        if path.exists() and not self.refresh:
            return json.loads(path.read_text())
        vectors, seconds = self.get_vectors(candidate, split.graph, seed, self.refresh)
        metrics = split.evaluate(vectors) | {"seconds": seconds}
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(metrics))
        return metrics
