"""The configuration and the output files of ABCDGraphGenerator.jl."""

import re
import secrets
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphscore.errors import InputError, ParameterError, format_unknown_name
from graphscore.graphs.generators.abcd import ABCD
from graphscore.graphs.graph import Graph
from graphscore.io.files import FilePath, as_path, read_bytes, translate_read_errors
from graphscore.io.output_guard import declare_output
from graphscore.io.outputs import check_output, open_output, write_columns
from graphscore.logging_utils import logger
from graphscore.parameters import Seed, validate_parameter

_CONFIG_KEYS = {
    "n": "n",
    "gamma": "t1",
    "min_degree": "d_min",
    "max_degree": "d_max",
    "degree_attempts": "d_max_iter",
    "beta": "t2",
    "min_community": "c_min",
    "max_community": "c_max",
    "size_attempts": "c_max_iter",
    "xi": "xi",
    "mu": "mu",
    "outliers": "nout",
}
_OUTPUT_KINDS = {"networkfile": "graph", "communityfile": "labels"}
_OUTPUT_KEYS = ["degreefile", "communitysizesfile", "communityfile", "networkfile"]


class _Config(NamedTuple):
    model: ABCD
    seed: int
    files: dict[str, Path]


def run_config(path: FilePath) -> tuple[Graph, np.ndarray]:
    """Generate the graph that a configuration describes, and write the files that it names."""
    path = as_path(path)
    try:
        config = _read_config(path)
        graph, communities = config.model.generate(config.seed)
    except ParameterError as error:
        # Replace ABCD's field names with the keys of the configuration file.
        message = re.sub(r"\w+", lambda match: _CONFIG_KEYS.get(match[0], match[0]), str(error))
        raise ParameterError(f"{path}: {message}") from None
    sources, targets, _ = graph.edges()
    columns = {
        "degreefile": [config.model.draw_sequences(config.seed)[0]],
        "communitysizesfile": [np.bincount(communities)],
        "communityfile": [np.arange(1, graph.n_nodes + 1), communities + 1],
        "networkfile": [sources + 1, targets + 1],
    }
    with declare_output(config.files["networkfile"], "graph"):
        for key, output in config.files.items():
            with declare_output(output, _OUTPUT_KINDS.get(key, key)), open_output(output) as file:
                write_columns(file, [pa.array(column) for column in columns[key]], "\t")
    return graph, communities


def read_degrees(path: FilePath) -> list[int]:
    """Read a degree sequence with one integer per line."""
    path = as_path(path)
    with translate_read_errors(path, "a list of degrees"):
        return [int(token) for token in read_bytes(path).decode("utf-8-sig").split()]


def check_outputs(outputs: Iterable[FilePath], inputs: list[FilePath]) -> None:
    """Apply `check_output` to each output, and reject a path that is used twice."""
    resolved_paths = set()
    for output in map(as_path, outputs):
        check_output(output, inputs)
        if output.resolve() in resolved_paths:
            raise InputError(f"{output} is used for two different outputs")
        resolved_paths.add(output.resolve())


def _read_config(path: Path) -> _Config:
    with translate_read_errors(path, "TOML"):
        table = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
    valid_keys = ["seed", *_CONFIG_KEYS.values(), "islocal", "isCL", *_OUTPUT_KEYS]
    if unknown_keys := [key for key in table if key not in valid_keys]:
        raise InputError(f"{path}: {format_unknown_name('key', unknown_keys[0], valid_keys)}")
    if "networkfile" not in table:
        raise InputError(f"{path} needs the key networkfile, the output path of the edges")
    files = {
        key: as_path(validate_parameter(key, table[key], str))
        for key in _OUTPUT_KEYS
        if key in table
    }
    check_outputs(files.values(), [path])
    model = ABCD(
        model="chung-lu"
        if validate_parameter("isCL", table.get("isCL", False), bool)
        else "configuration",
        variant="local"
        if validate_parameter("islocal", table.get("islocal", False), bool)
        else "global",
        **{field: table[key] for field, key in _CONFIG_KEYS.items() if key in table},
    )
    if (seed := table.get("seed", "")) == "":
        seed = secrets.randbits(32)
        logger.info(f"{path} has no seed; using {seed}")
    return _Config(model, validate_parameter("seed", seed, Seed), files)
