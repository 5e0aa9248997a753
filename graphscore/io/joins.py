"""Alignment of rows from another source with the nodes of a graph."""

import numpy as np
import pandas as pd

from graphscore.errors import InputError
from graphscore.graphs.node_ids import format_id_sample, format_ids, get_indexer
from graphscore.logging_utils import format_count, logger

_INTEGER = r"-?(0|[1-9][0-9]{0,17})"
# pandas writes 7.0, and R writes 1e+05.
_INTEGRAL_FLOAT = r"-?[0-9]{1,15}\.0+|[0-9](\.[0-9]+)?[eE]\+(0[0-9]|1[0-4])"


def get_node_indexer(
    ids: pd.Index | None, n_rows: int, nodes: pd.Index, origin: str, *, quiet: bool = False
) -> np.ndarray:
    """Return each row's index in `nodes`, or −1 if its id is not in the graph."""
    if ids is None:
        if n_rows != len(nodes):
            raise InputError(
                f"{origin} has {format_count(n_rows, 'row')} and no node ids, but the graph has "
                f"{format_count(len(nodes), 'node')}. Without ids it needs one row per node"
            )
        return np.arange(n_rows)
    indexer = get_indexer(ids, nodes)
    if (indexer >= 0).all():
        return indexer
    warning = None
    if (shifted := get_shifted_indexer(ids, nodes)) is not None:
        indexer, starts = shifted
        warning = f"{starts}; aligned them in order"
    elif (normalized_nodes := _normalize_integral_floats(nodes)).is_unique:
        value_indexer = get_indexer(_normalize_integral_floats(ids), normalized_nodes)
        merged = np.where(indexer < 0, value_indexer, indexer)
        if len(np.unique(merged[merged >= 0])) == ids[merged >= 0].nunique():
            if (merged != indexer).any():
                warning = "matched ids such as 7.0 and 7 by value"
            indexer = merged
    if (indexer < 0).all():
        raise InputError(
            f"{origin} shares no node with the graph: it has {format_id_sample(ids.unique())} "
            f"and the graph has {format_id_sample(nodes)}"
        )
    if warning and not quiet:
        logger.warning(f"{origin}: {warning}")
    if len(extra_ids := ids[indexer < 0].unique()) and not quiet:
        logger.warning(
            f"{origin}: ignored {format_count(len(extra_ids), 'id')} not in the graph: "
            f"{format_id_sample(extra_ids)}"
        )
    return indexer


def get_shifted_indexer(ids: pd.Index, nodes: pd.Index) -> tuple[np.ndarray, str] | None:
    """Align 0…n−1 with 1…n, and describe them; return None for any other `ids` and `nodes`."""
    id_range = _find_integer_range(ids[ids != "</s>"] if ids.dtype == "str" else ids)
    node_range = _find_integer_range(nodes)
    if not id_range or not node_range or len(id_range) != len(node_range):
        return None
    if {id_range.start, node_range.start} != {0, 1}:
        return None
    indexer = get_indexer(ids, pd.Index(np.arange(len(nodes)) + id_range.start))
    return indexer, f"its ids start at {id_range.start} and the graph's at {node_range.start}"


def _find_integer_range(ids: pd.Index) -> range | None:
    """Return the range of the unique ids if they are consecutive integers."""
    if ids.dtype.kind != "i":
        text = _normalize_integral_floats(ids)
        if len(text) == 0 or not text.str.fullmatch(_INTEGER).all():
            return None
        ids = text.astype(np.int64)
    start, stop = int(ids.min()), int(ids.max()) + 1
    return range(start, stop) if stop - start == ids.nunique() else None


def _normalize_integral_floats(ids: pd.Index) -> pd.Index:
    """Rewrite ids such as `7.0` and `1e+05` as integer literals."""
    if ids.dtype.kind == "i":
        return ids
    text = format_ids(ids)
    if not (is_float := text.str.fullmatch(_INTEGRAL_FLOAT)).any():
        return text
    normalized = text.to_numpy(object, copy=True)
    normalized[is_float] = [f"{float(literal):.17g}" for literal in normalized[is_float]]
    return pd.Index(normalized, dtype="str")
