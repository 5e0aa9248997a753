"""Pickles whose arrays are in a file, so that every process that loads one maps the same pages."""

import mmap
import pickle
from typing import IO, Any

type Span = tuple[int, int]
"""The start and stop of a buffer in the file."""

TRANSFER_BYTES = 2**23
"""The size of the blocks in which a file is sent to another machine."""
_ALIGNMENT = 64


def write_buffers(file: IO[bytes], buffers: list[pickle.PickleBuffer]) -> list[Span]:
    """Append the out-of-band `buffers` of a pickle to `file`, each aligned to a cache line."""
    spans = []
    for buffer in buffers:
        file.write(bytes(-file.tell() % _ALIGNMENT))
        spans.append((start := file.tell(), start + file.write(buffer.raw())))
    file.flush()
    return spans


def load_mapped(header: bytes, mapping: mmap.mmap, spans: list[Span]) -> Any:
    """Unpickle `header`, with arrays that are views of `spans` of `mapping`."""
    return pickle.loads(header, buffers=[memoryview(mapping)[start:stop] for start, stop in spans])
