"""Discovery of the file formats, and dispatch to them by name, suffix or content."""

import importlib
import pkgutil
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.io import formats
from graphscore.io.files import FilePath, InputFile, choose_format
from graphscore.io.formats import (
    EmbeddingFormat,
    EmbeddingRequest,
    Format,
    GraphFormat,
    LabelFormat,
)
from graphscore.io.options import GraphOptions, LabelOptions, TextOptions
from graphscore.io.records import AttributedGraph, Vectors
from graphscore.io.unsupported_formats import reject_unsupported_graph_format
from graphscore.limits import MAX_DIMENSION, check_limit


class FormatRegistry[F: Format]:
    """The formats of one type, discovered in `graphscore.io.formats` on first use."""

    def __init__(self, format_type: type[F], default_name: str) -> None:
        self._format_type, self._default_name = format_type, default_name

    @cached_property
    def formats(self) -> dict[str, F]:
        """The formats by name, in the order of their module names."""
        registered: dict[str, F] = {}
        for module_name in sorted(module.name for module in pkgutil.iter_modules(formats.__path__)):
            if module_name.startswith("_"):
                continue
            for format in importlib.import_module(f"{formats.__name__}.{module_name}").FORMATS:
                if not isinstance(format, self._format_type):
                    continue
                for other in registered.values():
                    if format.name == other.name or set(format.suffixes) & set(other.suffixes):
                        raise ValueError(
                            f"the format {format.name!r} in {module_name}.py has the name or a "
                            f"suffix of the format {other.name!r}"
                        )
                registered[format.name] = format
        return registered

    @property
    def suffixes(self) -> dict[str, tuple[str, ...]]:
        """The suffixes of each format, by name."""
        return {name: format.suffixes for name, format in self.formats.items()}

    def get_format(self, path: Path, name: str | None = None) -> F:
        """Return the format `name`, else the one for the suffix of `path`, else the default."""
        return self.formats[choose_format(path, name, self.suffixes) or self._default_name]

    def require_writer[Writer](self, format: Format[Any, Writer]) -> Writer:
        """Return the writer of `format`, or raise `InputError` if the format is read-only."""
        if format.writer is None:
            writable = ", ".join(other.name for other in self.formats.values() if other.writer)
            raise InputError(f"the format {format.name} is read-only. Choose from: {writable}")
        return format.writer

    def detect_format(
        self, file: InputFile, name: str | None, options: TextOptions, *, sniff: bool
    ) -> F:
        """Return the format to read `file` with, and reject the options that it does not support.

        With `sniff`, the first matching sniffer takes precedence over an overridable format.
        """
        format = self.get_format(file.path, name)
        if sniff and format.overridable:
            matches = (
                other for other in self.formats.values() if other.sniffer and other.sniffer(file)
            )
            format = next(matches, format)
        options.reject_unsupported(f"the format {format.name}", *format.options)
        return format


GRAPH_FORMATS = FormatRegistry(GraphFormat, "edgelist")
EMBEDDING_FORMATS = FormatRegistry(EmbeddingFormat, "word2vec")
LABEL_FORMATS = FormatRegistry(LabelFormat, "text")


def read_graph_file(
    path: FilePath, format: str | None, options: GraphOptions, directed: bool | None
) -> AttributedGraph:
    """Read a graph. Content is sniffed only if `format` is None."""
    file = InputFile(path, options.encoding)
    detected = GRAPH_FORMATS.detect_format(file, format, options, sniff=format is None)
    if format is None and detected.name in ("edgelist", "csv", "tsv", "adjlist"):
        reject_unsupported_graph_format(file)
    record = detected.reader(file, options, directed)
    return AttributedGraph(record) if isinstance(record, Graph) else record


def read_embedding_file(path: FilePath, format: str | None, request: EmbeddingRequest) -> Vectors:
    """Read vectors. Content is always sniffed, so "word2vec" covers both text and binary."""
    file = InputFile(path, request.options.encoding)
    reader = EMBEDDING_FORMATS.detect_format(file, format, request.options, sniff=True).reader
    vectors = reader(file, request)
    dimension = vectors.values.shape[1]
    if not request.is_features:
        check_limit("dimensions", dimension, MAX_DIMENSION)
    if request.dimension not in (None, dimension):
        raise InputError(f"{file.origin} has dimension {dimension}, expected {request.dimension}")
    return vectors


def read_label_file(path: FilePath, format: str | None, options: LabelOptions) -> pd.Series:
    """Read labels. Content is sniffed only if `format` is None."""
    file = InputFile(path, options.encoding)
    reader = LABEL_FORMATS.detect_format(file, format, options, sniff=format is None).reader
    return reader(file, options)
