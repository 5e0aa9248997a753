"""Arguments of the commands that read existing vectors."""

from collections.abc import Iterable
from pathlib import Path


def collect_node_ids(ids: Iterable[str], path: str | None) -> list[str] | None:
    """Return `ids` and the nonempty lines of the file `path`, or None if neither is given."""
    from graphscore.io.files import as_path, read_bytes, translate_read_errors

    if path is None:
        return list(ids) or None
    with translate_read_errors(as_path(path), "a list of node ids"):
        lines = bytes(read_bytes(as_path(path))).splitlines()
        return [*ids, *(line.decode("utf-8-sig") for line in lines if line)]


def check_vector_output(
    output: str, output_format: str | None, source: str, inputs: Iterable[str | Path | None]
) -> None:
    """Reject an `output` that would overwrite the vectors or store `source`, or one of `inputs`."""
    from graphscore.api.vector_sources import is_store
    from graphscore.io.embedding_files import get_ids_path
    from graphscore.io.outputs import check_output

    paths = [Path(path) for path in (source, *inputs) if path is not None]
    if is_store(source):
        from graphscore.store.store import Store

        Store.open(source).validate_output_path(output)
    else:
        paths.append(get_ids_path(Path(source)))
    check_output(output, paths)
    if output_format == "npy" or ".npy" in Path(output).suffixes:
        check_output(get_ids_path(Path(output)), paths)
