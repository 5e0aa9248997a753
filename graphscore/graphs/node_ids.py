"""Conversion, ordering and matching of node ids.

Two ids identify the same node if their string forms are equal: 7 matches "7" but not "007".
"""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from graphscore.errors import InputError

type NodeIdsLike = Iterable[Hashable]
"""Node ids in a list, range, array, Series or Index."""


def as_ids(values: NodeIdsLike) -> pd.Index:
    """Convert `values` to a flat Index: int64 if all are integers, otherwise strings or objects."""
    if isinstance(values, pd.Index) and values.dtype == np.int64:
        return values
    try:
        ids = pd.Index(values, tupleize_cols=False).to_flat_index()
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(f"node ids must be a flat sequence: {error}") from None
    if isinstance(ids, pd.CategoricalIndex):
        ids = ids.astype(ids.categories.dtype if not ids.hasnans else object)
    if ids.hasnans:
        raise InputError(f"a node id is missing (None or NaN) at index {ids.isna().argmax()}")
    ids = ids.infer_objects()
    if ids.dtype.kind == "f" and np.all((ids % 1 == 0) & (abs(ids) <= 2**53)):
        return ids.astype(np.int64)
    if ids.dtype.kind == "i" or (ids.dtype.kind == "u" and ids.max() < 2**63):
        return ids.astype(np.int64)
    return ids.astype("str") if ids.inferred_type == "string" else ids


def factorize_ids(columns: list[pd.Index]) -> tuple[list[np.ndarray], pd.Index]:
    """Return each column as indices into the unique ids of all `columns`, and those ids."""
    nonempty = [column for column in columns if len(column)] or columns[:1]
    total_length = sum(map(len, nonempty))
    if total_length and all(column.dtype == np.int64 for column in nonempty):
        arrays = [column.to_numpy(np.int64) for column in columns]
        low = min(array.min(initial=0) for array in arrays)
        high = int(max(array.max(initial=0) for array in arrays))
        if low == 0 and high < min(
            4 * total_length, 2**31 - 1
        ):  # a lookup table is faster than hashing
            present = np.zeros(high + 1, bool)
            for array in arrays:
                present[array] = True
            rank = np.cumsum(present, dtype=np.int32) - 1
            return [rank[array] for array in arrays], pd.Index(np.flatnonzero(present))
    if total_length and all(column.dtype == "str" for column in nonempty):
        codes, ids = _factorize_strings(nonempty)
    else:
        try:
            codes, ids = nonempty[0].append(nonempty[1:]).factorize()
        except TypeError as error:
            raise InputError(f"node ids must be hashable: {error}") from None
    return np.split(codes, np.cumsum([len(column) for column in columns[:-1]])), ids


def _factorize_strings(columns: list[pd.Index]) -> tuple[np.ndarray, pd.Index]:
    """Factorize string columns in Arrow; pandas would first concatenate them into a copy."""
    arrays = [pa.array(column.array) for column in columns]
    chunks = [chunk for array in arrays for chunk in getattr(array, "chunks", [array])]
    encoded = pa.chunked_array(chunks).dictionary_encode()
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    return codes, pd.Index(pd.array(encoded.chunks[-1].dictionary, dtype="str"))


def format_ids(ids: pd.Index) -> pd.Index:
    """Convert `ids` to the strings that are written to files."""
    return ids.map(str).astype("str") if ids.dtype == object else ids.astype("str")


def argsort_ids(ids: pd.Index) -> np.ndarray:
    """Return the sort order of unique `ids`: numeric if all are integers, else lexicographic."""
    if ids.dtype.kind in "iuf":
        return np.argsort(ids.to_numpy(), kind="stable")
    text = format_ids(ids)
    if ids.dtype == object and text.has_duplicates:
        duplicate = text[text.duplicated()][0]
        raise InputError(
            f"two distinct node ids have the string form {duplicate!r}; convert the ids to one type"
        )
    order = text.argsort()
    if text.str.fullmatch(r"[+-]?[0-9]{1,100}").all():
        return order[
            np.argsort(np.array([int(node_id) for node_id in text[order]], object), stable=True)
        ]
    return order


def get_indexer(query_ids: pd.Index, reference_ids: pd.Index) -> np.ndarray:
    """Return the index of each of `query_ids` in the unique `reference_ids`, or −1 if absent."""
    if query_ids.dtype != reference_ids.dtype or reference_ids.dtype == object:
        query_ids, reference_ids = format_ids(query_ids), format_ids(reference_ids)
    return reference_ids.get_indexer(query_ids)


def format_id_sample(ids: pd.Index, max_count: int = 5) -> str:
    """Format the first `max_count` ids for a message."""
    return ", ".join(repr(node_id) for node_id in ids[:max_count].tolist()) + (
        ", …" * (len(ids) > max_count)
    )
