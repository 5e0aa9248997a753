"""The study that the faults disturb, and how its results are read."""

import errno
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import graphscore as gs
from graphscore.store import artifacts
from graphscore.store.store import Store

DIRECTORY_VARIABLE = "GRAPHSCORE_FAULTS_DIRECTORY"
_CELL_SECONDS = 0.15
_COMPARED_VARIABLES = ["divergence", "alpha", "local", "baseline", "status", "seed"]


def smooth_noise(graph: gs.Graph, dimension: int, seed: int) -> np.ndarray:
    """Embed slowly enough to be interrupted, and append a byte to the progress file."""
    if directory := os.environ.get(DIRECTORY_VARIABLE):
        with Path(directory, "progress").open("ab") as file:
            file.write(b".")
        time.sleep(_CELL_SECONDS)
    return graph.adjacency @ np.random.default_rng(seed).normal(size=(graph.n_nodes, dimension))


def create_study(graph_path: Path, repeats: int) -> dict[str, Any]:
    """Return a study of one graph file, whose partition ECG computes."""
    return {
        "graphs": {"files": [graph_path]},
        "embeddings": {"algorithms": [smooth_noise], "dimensions": [4], "repeats": repeats},
    }


def write_graph(directory: Path) -> Path:
    """Write the karate club graph, and return its path."""
    gs.write_graph(gs.datasets.load("karate"), directory / "graph.csv")
    return directory / "graph.csv"


def extract_values(results: xr.Dataset) -> dict[str, list[Any]]:
    """Return the variables that do not depend on timing."""
    return {name: results[name].values.ravel().tolist() for name in _COMPARED_VARIABLES}


def read_store(location: str) -> tuple[dict[str, list[Any]], dict[str, bytes]]:
    """Return the stored results, and the vectors of each cell."""
    results, store = gs.open_results(location), Store.open(location)
    keys = [key for key in results["embedding"].values.ravel() if key]
    vectors = {key: artifacts.load_embedding(store, key).values.tobytes() for key in keys}
    return extract_values(results), vectors


def install_write_fault_hook(directory: Path) -> None:
    """Make the next write under `directory/stores` fail whenever `directory/fail-write` exists."""
    prefix = str(directory / "stores")

    def fail_write(event: str, arguments: tuple[Any, ...]) -> None:
        is_write = event in {"os.rename", "os.mkdir"} or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        )
        if is_write and str(arguments[0]).startswith(prefix):
            with suppress(FileNotFoundError):
                (directory / "fail-write").unlink()
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(fail_write)


def load_kernels() -> None:
    """Load the kernels that the study uses."""
    with tempfile.TemporaryDirectory() as directory:
        gs.run_study(create_study(write_graph(Path(directory)), 1), workers=1, progress=False)
