"""Converts the user's own embeddings to candidates."""

import os
from collections.abc import Mapping
from pathlib import Path

from graphscore.embedders.core.steps import parse_steps
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import as_ids, get_indexer
from graphscore.io.coercion import as_vectors
from graphscore.io.embedding_files import read_embedding
from graphscore.io.types import EmbeddingLike
from graphscore.studies.candidates import Candidate, PostProcessedVectors, PrecomputedCandidate
from graphscore.studies.config import StudyConfig
from graphscore.studies.sources import GraphSource, resolve_path


def load_embedding_files(
    study: StudyConfig, sources: list[GraphSource], base_directory: Path
) -> StudyConfig:
    """Return `study` with each of `embeddings.files` as an algorithm: a candidate per graph."""
    config = study.embeddings
    candidates: dict[str, list[PrecomputedCandidate]] = {name: [] for name in config.files}
    for source in sources if config.files else []:
        if source.graph is None:
            raise ParameterError("embeddings.files needs graphs from files or datasets, not ABCD")
        for name, embedding in config.files.items():
            if isinstance(embedding, str | os.PathLike):
                path = os.fspath(embedding).replace("{graph}", source.name)
                embedding = resolve_path(path, base_directory)
            candidates[name].append(_load_candidate(name, embedding, source.graph))
    # The study is recorded in the results, so it must hold no vectors.
    update = {
        "algorithms": config.algorithms | candidates,
        "files": dict.fromkeys(candidates, True),
    }
    return study.model_copy(update={"embeddings": config.model_copy(update=update)})


def create_file_candidates(
    parent: PrecomputedCandidate, parameters: Mapping[str, object], dimensions: list[int]
) -> list[Candidate]:
    """Apply the parameter `postprocess`; "pca" also reduces to each smaller one of `dimensions`."""
    for name in parameters.keys() - {"postprocess"}:
        raise ParameterError(
            f"the embedding {parent.name!r} accepts only the parameter postprocess, got {name!r}"
        )
    if not (steps := parse_steps(parameters.get("postprocess"))):
        return [parent]
    smaller = [size for size in dimensions if size < parent.dimension and "pca" in steps]
    return [PostProcessedVectors(parent, steps, size) for size in [*smaller, parent.dimension]]


def _load_candidate(name: str, embedding: EmbeddingLike, graph: Graph) -> PrecomputedCandidate:
    """Align an embedding with the graph's nodes, keeping its `trained_on` mark."""
    vectors = as_vectors(embedding, graph)
    if isinstance(embedding, str | os.PathLike):
        embedding = read_embedding(embedding)
    trained_on = None
    if (mark := getattr(embedding, "coords", {}).get("trained_on")) is not None:
        indices = get_indexer(as_ids(mark["node"].values)[mark.values.astype(bool)], graph.nodes)
        trained_on = indices[indices >= 0]
    similarity = getattr(embedding, "attrs", {}).get("similarity", "cosine")
    return PrecomputedCandidate(name, graph.fingerprint, vectors, trained_on, similarity)
