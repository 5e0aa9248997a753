"""A batch of a sparse matrix's rows, stored by column.

A product with it reads each row of a large weight table once and in order, while the batch's own
dense rows stay in cache.
"""

from typing import NamedTuple

import numpy as np

from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.rows import add_scaled, prefetch_row

type CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]

_PREFETCH_DISTANCE = 4


class BatchColumns(NamedTuple):
    """The entries of `columns[k]` are `offsets[k]` to `offsets[k + 1]` of `rows` and `values`."""

    columns: np.ndarray
    """The nonempty columns, ascending."""
    offsets: np.ndarray
    rows: np.ndarray
    """Indices into the batch."""
    values: np.ndarray


def transpose_batch(matrix: CsrArrays, batch: np.ndarray, counts: np.ndarray) -> BatchColumns:
    """Return the rows `batch` in time linear in their entries. `counts` is a zero per column."""
    entry_count = (matrix[0][batch + 1] - matrix[0][batch]).sum()
    columns = np.empty(min(entry_count, len(counts)) + 1, np.int64)
    columns = np.sort(columns[: _count_entries(*matrix[:2], batch, counts, columns)])
    offsets = np.concatenate([[0], np.cumsum(counts[columns])])
    rows, values = np.empty(entry_count, np.int32), np.empty(entry_count, np.float32)
    counts[columns] = offsets[:-1]
    _distribute_entries(*matrix, batch, counts, rows, values)
    counts[columns] = 0
    return BatchColumns(columns, offsets, rows, values)


@kernel(allocates=False)
def _count_entries(
    offsets: np.ndarray, targets: np.ndarray, batch: np.ndarray, counts: np.ndarray, out: np.ndarray
) -> int:
    """Count the entries of each column, list the nonempty columns, and return their number."""
    column_count = 0
    for node in batch:
        for column in targets[offsets[node] : offsets[node + 1]]:
            out[np.uint64(column_count)] = column
            column_count += counts[np.uint32(column)] == 0
            counts[np.uint32(column)] += 1
    return column_count


@kernel(allocates=False)
def _distribute_entries(
    offsets: np.ndarray,
    targets: np.ndarray,
    values: np.ndarray,
    batch: np.ndarray,
    cursors: np.ndarray,
    out_rows: np.ndarray,
    out_values: np.ndarray,
) -> None:
    for row in range(len(batch)):
        for arc in range(np.uint64(offsets[batch[row]]), np.uint64(offsets[batch[row] + 1])):
            column = np.uint32(targets[arc])
            entry = np.uint64(cursors[column])
            out_rows[entry], out_values[entry] = row, values[arc]
            cursors[column] += 1


@inline
def prefetch_next_column(table: np.ndarray, columns: np.ndarray, index: int) -> None:
    """Prefetch the row of `table` for a column shortly after `columns[index]`."""
    prefetch_row(table, columns[min(index + _PREFETCH_DISTANCE, len(columns) - 1)])


@kernel(allocates=False)
def add_batch_product(
    columns: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    block: np.ndarray,
    transposed: bool,
) -> None:
    """Compute block += A[batch] · table or, if `transposed`, table += A[batch]ᵀ · block."""
    for index in range(len(columns)):
        prefetch_next_column(table, columns, index)
        column = columns[index]
        for entry in range(np.uint64(offsets[index]), np.uint64(offsets[index + 1])):
            if transposed:
                add_scaled(table, column, values[entry], block, rows[entry])
            else:
                add_scaled(block, rows[entry], values[entry], table, column)
