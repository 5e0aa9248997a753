"""The paths and layouts of graphs, partitions, embeddings and diagnostics in a store."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphscore.graphs.edge_times import get_edge_times, with_edge_times
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.graphs.node_ids import as_ids, get_indexer
from graphscore.io.outputs import to_storable_ids
from graphscore.io.zarr_embeddings import encode_zarr_embedding
from graphscore.store.checksums import DamagedFileError, compute_checksum
from graphscore.store.store import RESULTS, Store
from graphscore.store.tables import describe_table, load_table, save_table, verify_table
from graphscore.store.zarr_groups import StoredGroup, save_group

if TYPE_CHECKING:
    import xarray as xr

_VECTOR_CHECKSUM_ATTRIBUTE = "vector_checksum"


class TimedVectors(NamedTuple):
    """Vectors, with the time that computing them and their parents took."""

    vectors: np.ndarray
    seconds: float
    checksum: str
    """Tells two computations of one embedding apart. It is empty for vectors of format 1."""


def compute_vector_checksum(vectors: np.ndarray) -> str:
    """Return the checksum of the values of `vectors`."""
    return compute_checksum(np.ascontiguousarray(vectors).data)


def has_graph(store: Store, key: str) -> bool:
    """Return whether the graph has been written completely."""
    return store.exists(_get_graph_path(key, "nodes"))


def save_graph(store: Store, key: str, graph: Graph, overwrite: bool = False) -> None:
    """Write the graph's tables, unless the store has them and not `overwrite`."""
    if not overwrite and has_graph(store, key):
        return
    ids = pa.array(to_storable_ids(graph.nodes))
    sources, targets, weights = graph.edges()
    tables = {
        "edges": {"source": ids.take(sources), "target": ids.take(targets), "weight": weights}
    }
    if graph.edge_times is not None:
        tables["edges"]["time"] = get_edge_times(graph, sources, targets)
    if graph.edge_history is not None:  # `source` and `target` are rows of the node table
        tables["history"] = {
            str(name): pa.array(cells) for name, cells in graph.edge_history.items()
        }
    if graph.features is not None:
        entries = graph.features.tocoo()
        tables["features"] = {
            "node": ids.take(entries.row),
            "feature": entries.col,
            "value": entries.data,
        }
    if graph.labels is not None:
        tables["labels"] = {
            "node": ids.take(get_indexer(graph.labels.index, graph.nodes)),
            "label": pa.array(
                graph.labels.astype("str") if graph.labels.dtype == object else graph.labels
            ),
        }
    metadata = {
        "name": graph.name,
        "directed": graph.directed,
        "n_features": None if graph.features is None else int(graph.features.shape[1]),
        "has_labels": graph.labels is not None,
        **({} if graph.edge_history is None else {"has_history": True}),
    }
    # The node table is written last, so its presence implies that of the others.
    for name, columns in {**tables, "nodes": {"node": ids}}.items():
        save_table(store, _get_graph_path(key, name), pa.table(columns), metadata)


def load_graph(store: Store, key: str) -> Graph:
    """Return the graph with its features and labels."""
    node_table, metadata = load_table(store, _get_graph_path(key, "nodes"))
    nodes = as_ids(node_table["node"].to_pandas()).rename("node")

    def get_rows(ids: pd.Series) -> np.ndarray:
        return get_indexer(as_ids(ids), nodes).astype(np.int32)

    edges = _load_frame(store, _get_graph_path(key, "edges"))
    endpoints = get_rows(edges["source"]), get_rows(edges["target"])
    adjacency = sparse.csr_array((edges["weight"], endpoints), shape=(len(nodes), len(nodes)))
    if not metadata["directed"]:
        adjacency = (adjacency + adjacency.T).tocsr()
    features = None
    if metadata["n_features"] is not None:
        entries = _load_frame(store, _get_graph_path(key, "features"))
        indices = get_rows(entries["node"]), entries["feature"]
        shape = len(nodes), metadata["n_features"]
        features = sparse.csr_array((entries["value"], indices), shape)
    labels = load_labels(store, key) if metadata["has_labels"] else None
    graph = Graph(nodes, adjacency, metadata["directed"], features, labels, metadata["name"])
    if metadata.get("has_history"):
        graph = replace(graph, edge_history=_load_frame(store, _get_graph_path(key, "history")))
    if "time" not in edges:
        return graph
    return with_edge_times(graph, *endpoints, edges["time"].to_numpy())


def verify_graph(store: Store, key: str) -> bool:
    """Raise `DamagedFileError` unless the graph is intact; return whether it has checksums."""
    _, metadata = describe_table(store, _get_graph_path(key, "nodes"))
    tables = ["nodes", "edges", *["labels"] * metadata["has_labels"]]
    tables += ["features"] * (metadata["n_features"] is not None)
    has_checksums = [verify_table(store, _get_graph_path(key, table)) for table in tables]
    return all(has_checksums)


def count_rows(store: Store, key: str, table: str) -> int:
    """Return the number of a graph's "nodes" or "edges" without decoding them."""
    return describe_table(store, _get_graph_path(key, table))[0]


def has_labels(store: Store, key: str) -> bool:
    """Return whether the graph has labels."""
    return describe_table(store, _get_graph_path(key, "nodes"))[1]["has_labels"]


def load_labels(store: Store, key: str) -> pd.Series:
    """Return the graph's labels by node id."""
    return _load_frame(store, _get_graph_path(key, "labels")).set_index("node")["label"]


def has_partition(store: Store, key: str) -> bool:
    """Return whether the store has the partition."""
    return store.exists(get_partition_path(key))


def save_partition(store: Store, key: str, nodes: pd.Index, codes: np.ndarray) -> None:
    """Write the community code of each node."""
    table = pa.table({"node": pa.array(to_storable_ids(nodes)), "community": codes})
    save_table(store, get_partition_path(key), table)


def load_partition(store: Store, key: str) -> pd.Series:
    """Return community codes by node id, in the order of the graph's nodes."""
    return _load_frame(store, get_partition_path(key)).set_index("node")["community"]


def save_diagnostics(store: Store, key: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Write one-dimensional arrays as one row with a list per column."""
    columns = {
        name: pa.ListArray.from_arrays([0, len(values)], values) for name, values in arrays.items()
    }
    save_table(store, get_diagnostics_path(key), pa.table(columns), sync=False)


def load_diagnostics(store: Store, key: str) -> dict[str, np.ndarray]:
    """Return the arrays that `save_diagnostics` wrote."""
    return _load_frame(store, get_diagnostics_path(key)).iloc[0].to_dict()


def list_embedding_keys(store: Store) -> set[str]:
    """Return the keys of all complete embeddings."""
    return {name.removesuffix(".zarr") for name in store.list_complete_directories("embeddings")}


def has_embedding(store: Store, key: str) -> bool:
    """Return whether the embedding has been written completely."""
    return store.has_directory(get_embedding_path(key))


def save_embedding(
    store: Store,
    key: str,
    embedding: TimedVectors,
    nodes: pd.Index,
    trained_on: np.ndarray | None = None,
    **attributes: Any,
) -> bool:
    """Write the vectors with their node ids. Return False if another writer's are kept."""
    files = encode_zarr_embedding(embedding.vectors, nodes, trained_on, attributes)
    # Only the group's own file differs between two writers of the same vectors, so they can
    # overwrite each other's files on an object store.
    timing = {"seconds": embedding.seconds, _VECTOR_CHECKSUM_ATTRIBUTE: embedding.checksum}
    return save_group(store, get_embedding_path(key), files, timing)


def load_embedding(store: Store, key: str, scored_checksums: Collection[str] = ()) -> xr.DataArray:
    """Return the vectors, indexed by node id, if their checksum is each of `scored_checksums`."""
    group = _open_embedding(store, key, scored_checksums)
    (vectors, attributes), (ids, _) = group.read_array("vectors"), group.read_array("node")
    trained_on = None
    if attributes.pop("coordinates", None):
        trained_on = np.flatnonzero(group.read_array("trained_on")[0])
    nodes = pd.Index(ids if ids.dtype.kind in "iuf" else ids.astype(object), name="node")
    attributes.setdefault("seconds", group.attributes.get("seconds"))
    if "similarity" not in attributes:
        from graphscore.embedders.core.registry import get_recorded_similarity

        attributes["similarity"] = get_recorded_similarity(attributes.get("algorithm", ""))
    return create_embedding_array(vectors, nodes, trained_on, **attributes)


def load_timed_vectors(store: Store, key: str) -> TimedVectors:
    """Return what `save_embedding` wrote, without the node ids."""
    group = _open_embedding(store, key)
    vectors, attributes = group.read_array("vectors")
    seconds = (attributes | group.attributes)["seconds"]
    return TimedVectors(vectors, seconds, _get_vector_checksum(group))


def load_vectors(store: Store, key: str, rows: np.ndarray) -> np.ndarray:
    """Return some rows of an embedding, reading only the chunks that hold them."""
    return _open_embedding(store, key).read_array("vectors", rows)[0]


def verify_embedding(store: Store, key: str, scored_checksums: Collection[str] = ()) -> str:
    """Raise `DamagedFileError` where `load_embedding` would, or return the vectors' checksum."""
    group = _open_embedding(store, key, scored_checksums)
    if group.has_checksums:
        group.verify_files()
    else:
        load_embedding(store, key)
    return _get_vector_checksum(group)


def save_results(store: Store, results: xr.Dataset) -> None:
    """Write `results.zarr`, for readers who have xarray but not graphscore."""
    import zarr
    from zarr.codecs import Crc32cCodec, ZstdCodec

    files: dict[str, Any] = {}
    results.to_zarr(
        zarr.storage.MemoryStore(files),
        consolidated=False,
        write_empty_chunks=True,
        encoding={
            name: {"compressors": [ZstdCodec(), Crc32cCodec()]} for name in results.variables
        },
    )
    contents = ((path, buffer.to_bytes()) for path, buffer in files.items())
    save_group(store, RESULTS, contents, {}, replace=True)


def get_partition_path(key: str) -> str:
    """Return the path of a partition within a store."""
    return f"partitions/{key}.parquet"


def get_diagnostics_path(key: str) -> str:
    """Return the path of a metric's arrays within a store."""
    return f"diagnostics/{key}.parquet"


def get_embedding_path(key: str) -> str:
    """Return the path of an embedding within a store."""
    return f"embeddings/{key}.zarr"


def _open_embedding(store: Store, key: str, scored_checksums: Collection[str] = ()) -> StoredGroup:
    url = store.get_url(get_embedding_path(key))
    if not has_embedding(store, key):
        raise DamagedFileError(
            f"{url} does not exist: the study set keep = false, or it was deleted"
        )
    group = StoredGroup(store, get_embedding_path(key))
    if set(scored_checksums) - {_get_vector_checksum(group)}:
        raise DamagedFileError(
            f"{url} was recomputed with other values after it was scored; "
            "rerun the command that scored it"
        )
    return group


def _get_vector_checksum(group: StoredGroup) -> str:
    return group.attributes.get(_VECTOR_CHECKSUM_ATTRIBUTE, "")


def _load_frame(store: Store, name: str) -> pd.DataFrame:
    return load_table(store, name)[0].to_pandas()


def _get_graph_path(key: str, table: str) -> str:
    return f"graphs/{key}/{table}.parquet"
