"""The guard that every output and sidecar file passes.

An existing file is replaced only if it is empty, if it already has the new content, if graphscore
wrote it in the same role, or if overwriting is allowed. A copy of an output has no record of its
role, so a writer can supply a function that recognizes its own files by their content. The files of
one output are staged, and none is replaced unless all pass.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from graphscore.errors import InputError
from graphscore.io.atomic import replace_atomically
from graphscore.io.files import get_opener
from graphscore.io.ownership import compute_digest, find_role, has_record, record_role

# Two outputs wrote the same content to one path, so neither may change it.
_SHARED_ROLE = "file of several outputs"
_BLOCK_BYTES = 2**20


class _StagedFile(NamedTuple):
    path: Path
    temporary_path: Path | None
    """None for a file to remove."""
    role: str
    overwrite: bool
    is_recognized: bool


@dataclass(frozen=True)
class _Output:
    path: Path
    kind: str
    is_recognized: bool
    """Whether the existing file has no record, and has the content of such an output."""
    staged_files: list[_StagedFile] = field(default_factory=list)
    renames: ExitStack = field(default_factory=ExitStack)


_current_output: ContextVar[_Output | None] = ContextVar("current_output", default=None)
_is_overwrite_allowed = ContextVar("is_overwrite_allowed", default=False)


@contextmanager
def allow_overwrite(overwrite: bool = True) -> Iterator[None]:
    """If `overwrite`, let the outputs within the block replace any file."""
    with _is_overwrite_allowed.set(overwrite or _is_overwrite_allowed.get()):
        yield


@contextmanager
def declare_output(
    path: Path, kind: str, overwrite: bool = False, recognize: Callable[[], bool] | None = None
) -> Iterator[None]:
    """Treat `path` as an output of `kind`, and other files written in the block as its sidecars.

    The files are replaced when the outermost such block succeeds. If `path` exists without a
    record, `recognize` returns whether it is such an output.
    """
    outer = _current_output.get()
    shared_fields = (outer.staged_files, outer.renames) if outer else ()
    output = _Output(path, kind, not overwrite and _is_recognized(path, recognize), *shared_fields)
    with allow_overwrite(overwrite), _current_output.set(output):
        if outer:
            yield
            return
        with output.renames:
            yield
            with translate_write_errors(path):
                _commit_files(output)


@contextmanager
def stage_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` together with the declared output."""
    with ExitStack() as stack:
        if _current_output.get() is None:
            stack.enter_context(declare_output(path, f"{path.suffix} file"))
        with ExitStack() as rename:
            temporary_path = rename.enter_context(replace_atomically(path.resolve()))
            yield temporary_path
            _add_staged_file(path, temporary_path).renames.push(rename.pop_all())


def remove_sidecar(path: Path) -> None:
    """Remove the sidecar file `path` of the declared output, if it exists."""
    if path.exists():
        _add_staged_file(path, None)


def check_replaceable(
    path: Path, kind: str, *sidecar_paths: Path, recognize: Callable[[], bool]
) -> None:
    """Reject, before a long computation, an output that only identical content could replace."""
    if _is_overwrite_allowed.get():
        return
    output = _Output(path, kind, _is_recognized(path, recognize))
    for file_path in filter(_has_content, [path, *sidecar_paths]):
        role = _get_role(output, file_path)
        if (previous_role := _find_previous_role(file_path, role, output.is_recognized)) != role:
            raise _create_overwrite_error(file_path, previous_role)


def has_same_content(path: Path, other_path: Path) -> bool:
    """Compare two directories, or two files after decompression, since gzip records the time."""
    if path.is_dir() or other_path.is_dir():
        return compute_digest(path) == compute_digest(other_path)
    open_file = get_opener(path)
    with (
        suppress(Exception),  # each decompressor has its own error type
        open_file(path, "rb") as file,
        open_file(other_path, "rb") as other_file,
    ):
        while (block := file.read(_BLOCK_BYTES)) == other_file.read(_BLOCK_BYTES):
            if not block:
                return True
    return False


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise an `OSError` as an `InputError` that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot write {path}: {reason}") from None


def _get_role(output: _Output, path: Path) -> str:
    return output.kind if path == output.path else f"sidecar of {output.path.name}"


def _add_staged_file(path: Path, temporary_path: Path | None) -> _Output:
    output = _current_output.get()
    assert output is not None
    role, overwrite = _get_role(output, path), _is_overwrite_allowed.get()
    output.staged_files.append(
        _StagedFile(path, temporary_path, role, overwrite, output.is_recognized)
    )
    return output


def _is_recognized(path: Path, recognize: Callable[[], bool] | None) -> bool:
    if recognize is None or _is_overwrite_allowed.get() or not _has_content(path):
        return False
    # A reader may reject a file of another kind with any error.
    with suppress(Exception), _current_output.set(None):
        return not has_record(path) and recognize()
    return False


def _find_previous_role(path: Path, role: str, is_recognized: bool) -> str | None:
    return find_role(path) or (role if is_recognized and not has_record(path) else None)


def _commit_files(output: _Output) -> None:
    records = []
    for path, temporary_path, role, overwrite, is_recognized in output.staged_files:
        previous_role: str | None = role
        if _has_content(path) and not overwrite:
            previous_role = _find_previous_role(path, role, is_recognized)
        if previous_role != role and not (
            temporary_path and has_same_content(path, temporary_path)
        ):
            raise _create_overwrite_error(path, previous_role)
        if temporary_path:
            new_role = role if previous_role in (role, None) else _SHARED_ROLE
            records.append((path, temporary_path, new_role, compute_digest(temporary_path)))
    for record in records:
        record_role(*record)
    output.renames.close()
    for staged in output.staged_files:
        if staged.temporary_path is None:
            staged.path.unlink(missing_ok=True)


def _has_content(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size > 0


def _create_overwrite_error(path: Path, previous_role: str | None) -> InputError:
    origin = f"is another output ({previous_role})"
    if previous_role is None:
        origin = "was not written by graphscore, or has changed since"
    return InputError(
        f"{path} exists and {origin}; choose another output name, "
        "or replace it with --force (overwrite=True in Python)"
    )
