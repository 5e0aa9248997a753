"""Public functions that read and write labels and communities."""

from typing import Any

import pandas as pd

from graphscore.graphs.node_ids import as_ids
from graphscore.io.files import InputFile, as_path
from graphscore.io.options import LabelOptions
from graphscore.io.output_guard import declare_output
from graphscore.io.outputs import to_storable_ids
from graphscore.io.records import POSITION, validate_single_label
from graphscore.io.registry import LABEL_FORMATS, read_label_file
from graphscore.io.types import PathLike, ReaderOption


def read_labels(path: PathLike, format: str | None = None, **options: ReaderOption) -> pd.Series:
    r"""Read node labels from a file.

    Parameters
    ----------
    path : str or path-like
        A file or URL with one label per line, or with a node column and a label column.
    format : str, optional
        "text", "csv", "tsv", "parquet", "json", "npy" or "mat". By default it follows from the
        suffix, with "text" as the fallback.
    **options
        `node` and `column` select the node and label columns, by name or by 1-based number.
        `label_separator` is the character between several labels in one field, "space", or "none"
        to keep each field whole. `encoding`, `separator`, `header` and `skip` apply to text.

    Returns
    -------
    pandas.Series
        Labels indexed by node id, with one entry per label of a node and NaN for a missing label.
        If the file has no ids, the index is named "position" and refers to `graph.nodes` order.

    Raises
    ------
    InputError
        If the file is missing or malformed, or its label column is ambiguous.
    ParameterError
        If `format` or an option is unknown, or an option does not apply to the format.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import graphscore as gs
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "labels.csv")
    ...     _ = path.write_text("node,label\na,0\nb,1\n")
    ...     gs.read_labels(path).to_dict()
    {'a': 0, 'b': 1}
    """
    return read_label_file(path, format, LabelOptions(**dict[str, Any](options)))


def read_communities(
    path: PathLike, format: str | None = None, **options: ReaderOption
) -> pd.Series:
    r"""Read a partition of the nodes from a file.

    Parameters
    ----------
    path : str or path-like
        A file with one community per line, or with a node column and a community column.
    format : str, optional
        One of the formats of `read_labels`.
    **options
        The options of `read_labels`.

    Returns
    -------
    pandas.Series
        One community per node, indexed as by `read_labels`.

    Raises
    ------
    InputError
        If the file is missing or malformed, or assigns a node to several communities.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import graphscore as gs
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "graph.community")
    ...     _ = path.write_text("1 0\n2 0\n3 1\n")
    ...     gs.read_communities(path).to_dict()
    {1: 0, 2: 0, 3: 1}
    """
    labels = read_labels(path, format, **options)
    return validate_single_label(labels, InputFile(path).origin).rename("community")


def write_communities(
    communities: pd.Series, path: PathLike, format: str | None = None, *, overwrite: bool = False
) -> None:
    """Write `node community` lines, or CSV, TSV or Parquet according to the suffix."""
    path = as_path(path)
    writer = LABEL_FORMATS.require_writer(LABEL_FORMATS.get_format(path, format))
    name = "label" if communities.name == "label" else "community"
    frame = pd.DataFrame({name: communities.array})
    if communities.index.name != POSITION or communities.index.has_duplicates:
        frame.insert(0, "node", to_storable_ids(as_ids(communities.index)))
    with declare_output(path, "labels", overwrite):
        writer(frame, path)
