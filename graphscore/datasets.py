"""Named benchmark graphs, with their labels and features.

Files are read from the directory `GRAPHSCORE_DATA`, or downloaded once and verified by SHA-256.
"""

import functools
import os
import tomllib
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

import platformdirs

from graphscore.errors import InputError, ParameterError, format_unknown_name
from graphscore.graphs.graph import Graph
from graphscore.graphs.karate import load_karate
from graphscore.io.coercion import with_attributes
from graphscore.io.graph_files import read_graph
from graphscore.io.label_files import read_labels
from graphscore.io.types import PathLike
from graphscore.logging_utils import logger

_DEFAULT_BASE_URL = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class _Dataset:
    """An entry of datasets.toml. Paths are relative to the data directory."""

    credit: str
    edges: str
    labels: str | None = None
    features: str | None = None
    label_column: str | None = None
    has_direction: bool = False
    cited_first: bool = False
    """Whether each row is (cited, citing), the reverse of the edge direction."""


@functools.cache
def _load_catalog() -> dict[str, Any]:
    return tomllib.loads(resources.files("graphscore").joinpath("datasets.toml").read_text("utf-8"))


def names() -> list[str]:
    """List the datasets.

    Returns
    -------
    list of str
        The names that `load` accepts.

    Examples
    --------
    >>> names()[:2]
    ['karate', 'football']
    """
    return ["karate", *_load_catalog()["datasets"]]


def credit(name: str) -> str:
    """Return the citation for a dataset.

    Parameters
    ----------
    name : str
        The name of the dataset.

    Returns
    -------
    str
        The authors, the publication and the year.

    Examples
    --------
    >>> credit("football")
    'Girvan and Newman, PNAS 99, 2002'
    """
    if name == "karate":
        return "Zachary, Journal of Anthropological Research 33(4), 1977"
    return _get_dataset(name).credit


def load(name: str, directed: bool = False, path: PathLike | None = None) -> Graph:
    """Load a dataset, downloading its files if necessary.

    Parameters
    ----------
    name : str
        The name of the dataset.
    directed : bool, default False
        Whether to keep the edge directions, for a dataset that has them.
    path : str or path-like, optional
        A local .mat file, for "flickr" and "youtube", which are not downloaded.

    Returns
    -------
    Graph
        The graph, with its labels and features if it has any.

    Raises
    ------
    ParameterError
        If `name` is unknown, or `directed` or `path` does not apply to the dataset.
    InputError
        If a file is not available locally and cannot be downloaded.

    Examples
    --------
    >>> load("karate")
    <Graph: 34 nodes, 78 edges, undirected>
    """
    dataset = _Dataset("", "") if name == "karate" else _get_dataset(name)
    if directed and not dataset.has_direction:
        raise ParameterError(f"directed=True does not apply to the undirected dataset {name}")
    if path is not None and not dataset.edges.endswith(".mat"):
        raise ParameterError(
            f"path={path!r} applies only to flickr and youtube; set GRAPHSCORE_DATA for {name}"
        )
    if name == "karate":
        return load_karate()
    columns: dict[str, Any] = {"source": 2, "target": 1} if dataset.cited_first else {}
    graph = read_graph(path or _resolve_file(dataset.edges), directed, **columns)
    labels = None
    if dataset.labels:
        labels = read_labels(_resolve_file(dataset.labels), column=dataset.label_column)
    features = _resolve_file(dataset.features) if dataset.features else None
    return replace(with_attributes(graph, features, labels), name=name)


def get_local_files(name: str) -> list[Path]:
    """Return the files that `load` reads for a dataset, downloading them if necessary.

    Parameters
    ----------
    name : str
        The name of the dataset.

    Returns
    -------
    list of pathlib.Path
        The edge file, then the label and feature files if there are any.

    Examples
    --------
    >>> get_local_files("karate")  # built in
    []
    """
    dataset = _Dataset("", "") if name == "karate" else _get_dataset(name)
    files = (dataset.edges, dataset.labels, dataset.features)
    return [_resolve_file(file) for file in files if file]


def _get_dataset(name: str) -> _Dataset:
    if name not in names():
        raise ParameterError(format_unknown_name("dataset", name, names()))
    return _Dataset(**_load_catalog()["datasets"][name])


def _resolve_file(file: str) -> Path:
    uncompressed = file.removesuffix(".gz")
    if data_directory := os.environ.get("GRAPHSCORE_DATA"):
        for path in (Path(data_directory, name).expanduser() for name in (file, uncompressed)):
            if path.is_file():
                return path
    if (remote_file := _load_catalog()["files"].get(file)) is None:
        # Pubmed's features are published only as pickles, which can execute code when loaded.
        alternative = (
            'pass path="…"' if file.endswith(".mat") else 'load "pubmed-links", without features'
        )
        raise InputError(
            f"{file} is not downloaded automatically. Put it under the directory that "
            f"GRAPHSCORE_DATA names, or {alternative}"
        )
    return _download_file(uncompressed, remote_file["address"], remote_file["sha256"])


def _download_file(file: str, address: str, sha256: str) -> Path:
    import pooch

    cache_directory = os.environ.get("GRAPHSCORE_CACHE") or platformdirs.user_cache_dir(
        "graphscore"
    )
    path = Path(cache_directory, "datasets", file)
    url = f"{os.environ.get('GRAPHSCORE_MIRROR', _DEFAULT_BASE_URL).rstrip('/')}/{address}"
    if not path.exists():
        logger.info(f"downloading {url}")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        return Path(pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader))
    except OSError as error:
        raise InputError(
            f"cannot download {url} ({type(error).__name__}). Save it as {file} under a directory, "
            "and set GRAPHSCORE_DATA to that directory"
        ) from None
    except ValueError:
        raise InputError(f"{url} does not match the checksum {sha256}; it was discarded") from None
