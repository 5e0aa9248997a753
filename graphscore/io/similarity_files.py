"""The sidecar file FILE.similarity.json, which records a similarity other than the cosine."""

import json
from pathlib import Path
from typing import Any

from graphscore.errors import InputError
from graphscore.io.files import InputFile, translate_read_errors
from graphscore.io.output_guard import remove_sidecar
from graphscore.io.outputs import open_output
from graphscore.logging_utils import logger

_DEFAULT, *_RECORDED = "cosine", "dot", "euclidean"


def get_similarity_path(path: Path) -> Path:
    """Return the sidecar path of the embedding file `path`."""
    return path.with_name(f"{path.name}.similarity.json")


def read_similarity(file: InputFile) -> str:
    """Return the similarity of the embedding in `file`."""
    sidecar = file.join(get_similarity_path(file.path).name, is_sibling=True)
    if sidecar.get_type() != "file":
        return _DEFAULT
    with translate_read_errors(sidecar.origin, "the name of a similarity"):
        similarity = json.loads(sidecar.read())
    if similarity not in (choices := [_DEFAULT, *_RECORDED]):
        raise InputError(f"{sidecar.origin} contains {similarity!r}, expected one of {choices}")
    return similarity


def write_similarity(vectors: Any, path: Path) -> None:
    """Record the attribute `similarity` of `vectors` beside `path`, or remove a stale record."""
    sidecar_path = get_similarity_path(path)
    similarity = getattr(vectors, "attrs", {}).get("similarity")
    if similarity not in _RECORDED:
        remove_sidecar(sidecar_path)
    elif not (path.is_fifo() or path.is_char_device()):
        with open_output(sidecar_path) as file:
            file.write(json.dumps(similarity).encode())
        logger.info(f"keep {sidecar_path} with the vectors: it records the similarity {similarity}")
