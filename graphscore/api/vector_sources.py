"""Vectors and methods from files, objects, stores, results and rows of a ranking."""

import json
import os
import re
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from graphscore.errors import InputError, ParameterError
from graphscore.graphs.node_ids import as_ids, format_id_sample, get_indexer
from graphscore.io.coercion import load_unaligned_vectors
from graphscore.io.embedding_files import read_embedding
from graphscore.io.files import InputFile
from graphscore.io.types import EmbeddingLike

if TYPE_CHECKING:
    import xarray as xr

    from graphscore.embedders.core.base import Embedder

type VectorSource = EmbeddingLike | xr.Dataset
"""An embedding or its file, the path or URL of a store, or results."""


class LoadedVectors(NamedTuple):
    """Vectors in their original order, with what they record."""

    values: np.ndarray
    ids: pd.Index | None
    origin: str
    is_trained_on: np.ndarray | None
    attributes: dict[str, Any]

    @property
    def similarity(self) -> str:
        """The recorded similarity, or else "cosine"."""
        return self.attributes.get("similarity", "cosine")


def is_store(source: object) -> bool:
    """Return whether `source` is the location of a store rather than of an embedding file."""
    if not isinstance(source, str | os.PathLike):
        return False
    from graphscore.store.store import MARKER

    return InputFile(source).join(MARKER).get_type() == "file"


def get_results(source: Any) -> xr.Dataset | None:
    """Return the results that `source` is or locates, or None if it is an embedding."""
    if is_store(source) or ("status" in getattr(source, "data_vars", ())):
        from graphscore.results.runs import open_results

        return open_results(source) if is_store(source) else source
    return None


def load_vector_source(source: VectorSource) -> LoadedVectors:
    """Load `source`; a store or results give their recommended vectors."""
    embedding: Any = source
    if (results := get_results(source)) is not None:
        embedding = results.gs.embedding()
    elif isinstance(source, str | os.PathLike):
        embedding = read_embedding(source)
    values, ids, origin = load_unaligned_vectors(embedding)
    is_trained_on = getattr(embedding, "coords", {}).get("trained_on")
    return LoadedVectors(
        values,
        ids,
        str(source) if isinstance(source, str | os.PathLike) else origin,
        None if is_trained_on is None else is_trained_on.to_numpy(),
        dict(embedding.attrs) if hasattr(embedding, "coords") else {},
    )


def locate_ids(nodes: Any, ids: pd.Index, origin: str) -> np.ndarray:
    """Return the indices in `ids` of one id or several, or raise `InputError` if any is absent."""
    is_single = isinstance(nodes, str | bytes) or not np.iterable(nodes)
    queries = as_ids([nodes] if is_single else nodes if hasattr(nodes, "dtype") else list(nodes))
    rows = get_indexer(queries, ids)
    if (rows < 0).any():
        raise InputError(
            f"{origin} has no nodes {format_id_sample(queries[rows < 0])}; "
            f"its ids are {format_id_sample(ids, 3)}"
        )
    return rows


def is_ranking_row(value: object) -> bool:
    """Return whether `value` is a row of `results.gs.ranking()`."""
    return isinstance(value, pd.Series) and {"algorithm", "dimension"} <= set(value.index)


def create_ranked_embedder(row: pd.Series, /, **overrides: object) -> Embedder:
    """Create the method of a ranking's `row`, with its fixed and its swept parameters."""
    from graphscore.embedders.core.registry import (
        STEP_PARAMETERS,
        get_parameter_names,
        make_embedder,
        parse_value,
    )

    label = row["algorithm"]
    if "study" not in row.attrs:
        raise ParameterError(
            f"the row of {label!r} does not record its study; pass a row of results.gs.ranking()"
        )
    config = json.loads(row.attrs["study"])["embeddings"]
    algorithm = config["algorithms"].get(label)
    # A store is data, so the `module:function` that it names is never imported.
    if not isinstance(algorithm, str) or ":" in algorithm.split()[0]:
        raise ParameterError(
            f"the candidate {label!r} is not a registered method, so it cannot be trained from "
            "the ranking; pass its function or its vectors"
        )
    # A swept parameter's axis has the label as a prefix if its own name is taken.
    names = "|".join(get_parameter_names(algorithm) | STEP_PARAMETERS)
    prefix = re.escape(re.sub(r"@\d+$", "", label))
    fields = re.split(rf"(?:^| )(?:{prefix}_)??({names})=", row["parameters"])
    swept = dict(zip(fields[1::2], fields[2::2], strict=True))
    parameters = config["parameters"].get(label, {}) | {
        name: parse_value({"True": "true", "False": "false", "None": "null"}.get(text, text))
        for name, text in swept.items()
    }
    return make_embedder(algorithm, **parameters | overrides)
