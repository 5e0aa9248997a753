"""Requests to an object store, with retries and conditional writes."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import fsspec

RETRY_SECONDS = 30.0
"""How long transient errors are retried, counted from the first of consecutive failures."""
_MAX_BACKOFF_SECONDS = 2.0
# s3fs uploads in parts from twice this size. Only a single request can carry `If-Match`.
_SINGLE_REQUEST_CHUNK_BYTES = 5 * 2**29
_PRECONDITION_FAILED = 412
_TRANSIENT_STATUS_CODES = {408, 409, 429, 500, 502, 503, 504}


class ObjectClient:
    """Operations on the objects under `root`. A version is an ETag, or None for no object.

    On S3, a write can require any version. Other file systems can only require an absent object.
    """

    def __init__(self, fs: fsspec.AbstractFileSystem, root: str) -> None:
        self._fs, self._root = fs, root
        self._is_s3 = "s3" in fs.protocol
        self._first_failure_time: float | None = None

    def get_version(self, name: str) -> str | None:
        """Return the version of the object `name`."""
        try:
            return self._call(self._fs.info, name).get("ETag", "")
        except FileNotFoundError:
            return None

    def list_directory(self, name: str) -> list[str]:
        """Return the names of the objects and prefixes directly under `name`."""
        paths = self._call(self._fs.ls, name, detail=False)
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    def list_objects(self, name: str) -> dict[str, dict[str, Any]]:
        """Return fsspec's information on each object at or under `name`, by name."""
        details = self._call(self._fs.find, name, detail=True)
        return {path.removeprefix(f"{self._root}/"): info for path, info in details.items()}

    def read_object(self, name: str) -> bytes:
        """Return the content of the object `name`."""
        # Without concurrency, s3fs sends one request, which cannot mix two versions.
        return self._call(self._fs.cat_file, name, **{"max_concurrency": 1} if self._is_s3 else {})

    def write_object(self, name: str, content: bytes, expected_version: str | None) -> bool:
        """Write the object `name` if it has `expected_version`, and return whether it had.

        If a response is lost, the retry returns False although the first attempt succeeded.
        """
        options: dict[str, Any] = {"mode": "create"} if expected_version is None else {}
        if self._is_s3 and expected_version:
            options = {"IfMatch": expected_version, "chunksize": _SINGLE_REQUEST_CHUNK_BYTES}
        try:
            self._call(self._fs.pipe_file, name, content, **options)
        except OSError as error:
            was_removed = isinstance(error, FileNotFoundError) and expected_version is not None
            is_conflict = _get_status_code(error) == _PRECONDITION_FAILED
            if was_removed or is_conflict or isinstance(error, FileExistsError):
                return False
            raise
        return True

    def remove_object(self, name: str) -> None:
        """Remove the object `name` if it exists."""
        with suppress(FileNotFoundError):
            self._call(self._fs.rm_file, name)

    def _call(self, method: Callable[..., Any], name: str, *arguments: Any, **options: Any) -> Any:
        backoff_seconds = 0.1
        while True:
            self._fs.invalidate_cache()
            try:
                result = method(f"{self._root}/{name}".rstrip("/"), *arguments, **options)
            except Exception as error:
                if not self._is_transient(error):
                    self._first_failure_time = None
                    raise
                # Shared by all requests, so that a failed run does not wait again to clean up.
                start = self._first_failure_time = self._first_failure_time or time.monotonic()
                if time.monotonic() - start >= RETRY_SECONDS:
                    raise
                time.sleep(backoff_seconds)
                backoff_seconds = min(2 * backoff_seconds, _MAX_BACKOFF_SECONDS)
            else:
                self._first_failure_time = None
                return result

    def _is_transient(self, error: Exception) -> bool:
        transient_types: tuple[type[Exception], ...] = (ConnectionError, TimeoutError)
        if self._is_s3:
            import aiohttp
            import botocore.exceptions as boto

            transient_types += (boto.ConnectionError, boto.HTTPClientError, aiohttp.ClientError)
            transient_types += (boto.IncompleteReadError, boto.FlexibleChecksumError)
        is_transient_status = _get_status_code(error) in _TRANSIENT_STATUS_CODES
        return is_transient_status or isinstance(error, transient_types)


def _get_status_code(error: Exception) -> int | None:
    """Return the HTTP status of the botocore error that s3fs translated to `error`."""
    response = getattr(error.__cause__, "response", None)
    if not isinstance(response, dict):
        return None
    return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
