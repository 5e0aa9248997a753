"""Checksums that cover a whole file, including the metadata that Parquet and Zarr leave out.

A file holds its own checksum in a text field. The writer puts `PLACEHOLDER` in that field, and
`embed_checksum` replaces it with the CRC-32 of all other bytes, so the file stays valid.
"""

import json
import zlib
from collections.abc import Buffer, Mapping
from typing import Any

from graphscore.errors import StoreError

CHECKSUM_FIELD = "file_checksum"
_PREFIX = b"graphscore-crc32:"
_DIGIT_COUNT = 8
PLACEHOLDER = _PREFIX.decode() + "0" * _DIGIT_COUNT
_ADVICE = "; rerun the command that wrote it to restore it"


class DamagedFileError(StoreError):
    """A file of a store is missing, or its content is not what was written."""

    @property
    def description(self) -> str:
        """The message without the advice."""
        return str(self).removesuffix(_ADVICE)


def create_damage_error(url: str, reason: object = None) -> DamagedFileError:
    """Return the error for the file `url`, which is missing if there is no `reason`."""
    state = "missing" if reason is None else f"damaged ({reason})"
    return DamagedFileError(f"{url} is {state}{_ADVICE}")


def compute_checksum(*parts: Buffer) -> str:
    """Return the CRC-32 of the concatenated `parts` as 8 hexadecimal digits."""
    value = 0
    for part in parts:
        value = zlib.crc32(part, value)
    return f"{value:08x}"


def has_checksum(content: bytes) -> bool:
    """Return whether `content` has an embedded checksum. Files of format 1 have none."""
    return content.rfind(_PREFIX) >= 0


def embed_checksum(content: bytes) -> bytes:
    """Replace the last `PLACEHOLDER` in `content` with the checksum."""
    head, _, tail = _split_at_checksum(content)
    return b"".join([head, compute_checksum(head, tail).encode(), tail])


def verify_checksum(content: bytes, url: str) -> None:
    """Raise `DamagedFileError` if `content` has an embedded checksum that does not match."""
    if has_checksum(content):
        head, digits, tail = _split_at_checksum(content)
        if compute_checksum(head, tail).encode() != digits:
            raise create_damage_error(url, "checksum mismatch")


def encode_json(fields: Mapping[str, object]) -> bytes:
    """Serialize `fields` as a JSON object with an embedded checksum."""
    return embed_checksum(json.dumps({**fields, CHECKSUM_FIELD: PLACEHOLDER}).encode())


def decode_json(content: bytes, url: str) -> Any:
    """Verify the embedded checksum of `content`, and parse it as JSON."""
    verify_checksum(content, url)
    try:
        return json.loads(content)
    except ValueError:
        raise create_damage_error(url, "invalid JSON") from None


def _split_at_checksum(content: bytes) -> tuple[memoryview, memoryview, memoryview]:
    start, view = content.rindex(_PREFIX) + len(_PREFIX), memoryview(content)
    return view[:start], view[start : start + _DIGIT_COUNT], view[start + _DIGIT_COUNT :]
