"""Records which files graphscore wrote, and as what, without adding files next to them.

A record holds the output's role and a digest of its content, so editing the file voids it. It is
an extended attribute of the file. Where there are none, it is in the user's state directory.
"""

import hashlib
import json
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import platformdirs

_ATTRIBUTE = "user.graphscore.output"
_BLOCK_BYTES = 2**20


def compute_digest(path: Path) -> str:
    """Return the size and the CRC-32 of a file, or of a directory's file names and contents."""
    size = checksum = 0
    for file_path in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
        checksum = zlib.crc32(os.fsencode(file_path.relative_to(path)), checksum)
        with file_path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                size, checksum = size + len(block), zlib.crc32(block, checksum)
    return f"{size}-{checksum:08x}"


def find_role(path: Path) -> str | None:
    """Return the role in which graphscore wrote the present content of `path`, if it did."""
    for read_records in _read_attribute, lambda path: _get_state_path(path).read_bytes():
        with suppress(OSError, ValueError, TypeError):
            roles = {
                digest: role for role, digest in map(json.loads, read_records(path).splitlines())
            }
            if role := roles.get(compute_digest(path)):
                return role
    return None


def has_record(path: Path) -> bool:
    """Return whether `path` has a record, which may describe an earlier content."""
    with suppress(OSError):
        return bool(_read_attribute(path))
    return _get_state_path(path).exists()


def record_role(path: Path, temporary_path: Path, role: str, digest: str) -> None:
    """Record the role of the file that is about to replace `path`, if a record can be written."""
    record = json.dumps([role, digest]).encode()
    try:
        _write_attribute(temporary_path, record)
    except OSError:
        with suppress(OSError):
            (state_path := _get_state_path(path)).parent.mkdir(parents=True, exist_ok=True)
            # The previous record remains, since the process may be killed before the rename.
            previous = state_path.read_bytes().splitlines()[-1:] if state_path.exists() else []
            state_path.write_bytes(b"\n".join([*previous, record]))


def _get_state_path(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    return platformdirs.user_state_path("graphscore") / "outputs" / name


def _read_attribute(path: Path) -> bytes:
    if sys.platform != "linux":
        raise OSError("Python has extended attributes only on Linux")
    return os.getxattr(path, _ATTRIBUTE)


def _write_attribute(path: Path, value: bytes) -> None:
    if sys.platform != "linux":
        raise OSError("Python has extended attributes only on Linux")
    os.setxattr(path, _ATTRIBUTE, value)
