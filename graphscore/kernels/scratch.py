"""Large working arrays, built without a second copy, and in a file if memory is short."""

import math
import mmap
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from graphscore.limits import check_memory, get_available_memory

_BLOCK_BYTES = 2**23
_MAX_MEMORY_FRACTION = 0.25
"""Of the available memory, for one array."""


def allocate_scratch(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Allocate zeros. The operating system pages a large array to a file that has no name."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    if byte_count <= _BLOCK_BYTES or byte_count <= _MAX_MEMORY_FRACTION * get_available_memory():
        return np.zeros(shape, dtype)
    with suppress(OSError), tempfile.TemporaryFile(prefix="graphscore-") as file:
        if byte_count < shutil.disk_usage(tempfile.gettempdir()).free / 2:
            # If the disk filled up, a write to a sparse mapping would kill the process with SIGBUS.
            for start in range(0, byte_count, _BLOCK_BYTES):
                file.write(bytes(min(_BLOCK_BYTES, byte_count - start)))
            file.flush()
            return np.frombuffer(mmap.mmap(file.fileno(), byte_count), dtype).reshape(shape)
    check_memory("a matrix that does not fit in the temporary directory (TMPDIR)", byte_count)
    return np.zeros(shape, dtype)


def generate_row_blocks(row_count: int, column_count: int) -> Iterator[slice]:
    """Yield consecutive slices of rows, each small enough for temporary float64 copies."""
    block_size = max(1, _BLOCK_BYTES // (8 * column_count))
    for start in range(0, row_count, block_size):
        yield slice(start, start + block_size)


def take_rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `matrix[rows]` as a scratch array."""
    result = allocate_scratch((len(rows), matrix.shape[1]), matrix.dtype)
    for block in generate_row_blocks(*result.shape):
        result[block] = matrix[rows[block]]
    return result


def concatenate_columns(rows: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Concatenate the k-th 1-D array of each of `rows`, for every k, without a second copy."""
    columns: list[tuple[bytearray, np.dtype]] = []
    for row in rows:
        columns = columns or [(bytearray(), values.dtype) for values in row]
        for (buffer, dtype), values in zip(columns, row, strict=True):
            buffer += values.astype(dtype, casting="safe", copy=False).data
    return [np.frombuffer(*column) for column in columns]
