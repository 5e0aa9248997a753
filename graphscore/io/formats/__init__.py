"""File formats, one module each.

A format module defines `FORMATS`, a list of `GraphFormat`, `EmbeddingFormat` and `LabelFormat`
objects. `graphscore.io.registry` imports every module here whose name has no leading underscore,
so a module must import slow libraries inside the functions that use them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphscore.graphs.graph import Graph
from graphscore.io.files import InputFile
from graphscore.io.options import GraphOptions, LabelOptions, VectorOptions
from graphscore.io.records import AttributedGraph, Vectors


class EmbeddingRequest(NamedTuple):
    """The arguments of an embedding reader."""

    options: VectorOptions
    dimension: int | None = None
    """The expected dimension, which gives headerless data its shape."""
    n_nodes: int | None = None
    """The node count of the graph, which gives headerless data its shape otherwise."""
    is_features: bool = False
    """Whether the rows are node features, whose columns need not form one series."""


type GraphReader = Callable[[InputFile, GraphOptions, bool | None], Graph | AttributedGraph]
"""Takes the file, the options and `directed`."""
type GraphWriter = Callable[[Graph, Path], None]
type EmbeddingReader = Callable[[InputFile, EmbeddingRequest], Vectors]
type EmbeddingWriter = Callable[[np.ndarray, pd.Index | None, Path], None]
"""Takes the vectors, their ids if they have any, and the path."""
type LabelReader = Callable[[InputFile, LabelOptions], pd.Series]
type LabelWriter = Callable[[pd.DataFrame, Path], None]
"""Takes a frame with an optional `node` column and a label column, and the path."""


@dataclass(frozen=True)
class Format[Reader, Writer]:
    """The declaration of a file format for one kind of content."""

    name: str
    """The value of `format=` and of the command line's format options."""
    suffixes: tuple[str, ...]
    """Lowercase suffixes with their dot, without a compression suffix."""
    reader: Reader
    writer: Writer | None = None
    """None for a read-only format."""
    sniffer: Callable[[InputFile], bool] | None = None
    """Returns whether a file's content is in this format, regardless of its suffix."""
    options: tuple[str, ...] = ()
    """The options that the reader supports. The registry rejects all others."""
    overridable: bool = False
    """Whether another format's sniffer takes precedence over this format's suffixes."""


@dataclass(frozen=True)
class GraphFormat(Format[GraphReader, GraphWriter]):
    """A file format for graphs."""


@dataclass(frozen=True)
class EmbeddingFormat(Format[EmbeddingReader, EmbeddingWriter]):
    """A file format for embeddings."""

    id_validator: Callable[[pd.Index], None] | None = None
    """Raises `InputError` for ids that the format cannot represent."""


@dataclass(frozen=True)
class LabelFormat(Format[LabelReader, LabelWriter]):
    """A file format for labels and communities."""
