"""Input files: paths, URLs, decompression, decoding, and other libraries' errors."""

import codecs
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from graphscore.errors import GraphscoreError, InputError, ParameterError, format_unknown_name
from graphscore.limits import MAX_NODES, check_limit, check_memory
from graphscore.logging_utils import logger

FilePath = str | os.PathLike

_OPENERS_BY_SUFFIX: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_UNSUPPORTED_SUFFIXES = {
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet; save it as CSV"),
    **dict.fromkeys([".zip", ".tar", ".tgz", ".7z"], "an archive; extract it first"),
    **dict.fromkeys(
        [".pkl", ".pickle", ".gpickle", ".pt", ".pth", ".model", ".kv", ".joblib"],
        "a pickle, which can execute code when loaded; load it in Python and pass the object",
    ),
}
_URL_SECRETS = r"(?<=://)[^/\s]*@|(?<=\S)\?\S+"
_CHUNK_BYTES = 1 << 24
# Short texts give too little evidence to choose among single-byte code pages.
_DETECTED_ENCODINGS = ["utf_16", "utf_32", "cp1252"]
# A header may declare nodes that no record references, up to a bound linear in the file size.
_MAX_UNREFERENCED_NODES = 1_000_000
_MAX_NODES_PER_BYTE = 10


class InputFile:
    """A local file or fsspec URL that sniffers and a reader share, so that it is read only once."""

    def __init__(self, location: FilePath, encoding: str | None = None) -> None:
        self.is_url, self.encoding = is_url(location), encoding
        self.location = str(location if self.is_url else as_path(location))
        self.origin = self.location
        """The name in messages. It omits the query and user of a URL, which can be secrets."""
        if self.is_url:
            self.origin = re.sub(_URL_SECRETS, "", self.location)
        self.path = Path(self.origin)
        """The source of the name and the suffixes. For a URL it is not a local path."""
        self._buffer: bytes | None = None

    def join(self, name: str, *, is_sibling: bool = False) -> InputFile:
        """Return the file `name` in this directory, or in the directory of this file."""
        if not self.is_url:
            return InputFile((self.path.parent if is_sibling else self.path) / name)
        base, mark, query = self.location.partition("?")
        base = base.rstrip("/").rpartition("/")[0] if is_sibling else base.rstrip("/")
        return InputFile(f"{base}/{name}{mark}{query}")

    def get_type(self) -> str | None:
        """Return "file" or "directory", or None if nothing is at the location."""
        if not self.is_url:
            return "directory" if self.path.is_dir() else "file" if self.path.exists() else None
        filesystem, path = self._get_filesystem()
        with (
            translate_read_errors(self.origin, "a URL"),
            suppress(FileNotFoundError, NotADirectoryError),
        ):
            return filesystem.info(path)["type"]
        return None

    def list_files(self) -> list[str]:
        """Return the relative names of all files below this directory."""
        filesystem, path = self._get_filesystem()
        with translate_read_errors(self.origin, "a directory"):
            return sorted(name[len(path) :].lstrip("/") for name in filesystem.find(path))

    def peek(self) -> bytes:
        """Return the decompressed content and buffer it; return `b""` for a directory."""
        if self._buffer is None:
            self._buffer = b"" if self.get_type() == "directory" else self.read()
        return self._buffer

    def peek_text(self) -> str:
        """Return the first 2,000 bytes as text, with invalid UTF-8 replaced."""
        return self.peek()[:2000].decode("utf-8-sig", errors="replace")

    def read(self) -> bytes:
        """Return the decompressed content and clear the buffer, so that the caller can free it."""
        data, self._buffer = self._buffer, None
        if data:
            return data
        if (file_type := self.get_type()) in (None, "directory"):
            problem = "is a directory, not a file" if file_type else "does not exist"
            raise InputError(f"{self.origin} {problem}" + " or is unreachable" * self.is_url)
        content = io.BytesIO()
        with translate_read_errors(self.origin, "a file"), self._open() as raw_file:
            opener = _OPENERS_BY_SUFFIX.get(self.path.suffix.lower())
            file = opener(raw_file, "rb") if opener else raw_file
            while content.write(file.read(_CHUNK_BYTES)):
                check_memory(f"reading {self.origin}", 2 * content.tell())
        if not (data := content.getvalue()) or data.isspace():
            raise InputError(f"{self.origin} is empty")
        return data

    def read_text(self) -> bytes:
        """Return the content as UTF-8 without a byte-order mark, and with LF for CR-only lines."""
        data, encoding = self.read(), self.encoding
        if encoding or not data.isascii():
            check_memory(f"decoding {self.origin}", 6 * len(data))
            with translate_read_errors(self.origin, f"{encoding} text"):
                data = data.decode(encoding or self._detect_encoding(data)).encode()
        if b"\0" in data:
            raise InputError(f"{self.origin} contains NUL, so it is binary or needs --encoding")
        data = data.removeprefix(codecs.BOM_UTF8)
        return data if b"\n" in data else data.replace(b"\r", b"\n")

    def _detect_encoding(self, data: bytes) -> str:
        with suppress(UnicodeDecodeError):
            data.decode()
            return "utf-8"
        from charset_normalizer import from_bytes

        if (match := from_bytes(data, cp_isolation=_DETECTED_ENCODINGS).best()) is None:
            raise InputError(f"{self.origin} is binary or is not UTF-8 text; pass --encoding")
        log = logger.info if match.bom else logger.warning
        log(f"{self.origin}: decoded as {match.encoding}; --encoding overrides this")
        return match.encoding

    def _get_filesystem(self) -> tuple[Any, str]:
        import fsspec

        with translate_read_errors(self.origin, "a URL"):
            return fsspec.url_to_fs(
                self.location if self.is_url else f"file://{self.path.resolve()}"
            )

    def _open(self) -> BinaryIO:
        if not self.is_url:
            return self.path.open("rb")
        filesystem, path = self._get_filesystem()
        return filesystem.open(path, "rb", block_size=0)  # streams, so needs no range requests


def is_url(location: object) -> bool:
    """Return whether `location` is an fsspec URL."""
    return isinstance(location, str) and bool(re.match(r"\w+(://|::.*://)", location))


def as_path(path: object) -> Path:
    """Convert a string or path-like object to a `Path`, expanding `~`."""
    if not isinstance(path, FilePath):
        raise InputError(f"expected the path of a file, got {type(path).__name__}")
    return Path(path).expanduser()


def get_opener(path: Path) -> Callable[..., Any]:
    """Return the `open` function for the compression suffix of `path`, if it has one."""
    return _OPENERS_BY_SUFFIX.get(path.suffix.lower(), open)


def get_suffix(path: Path) -> str:
    """Return the lowercase format suffix: `.csv` for `Edges.CSV.gz`."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in _OPENERS_BY_SUFFIX else suffix


def get_stem(path: Path) -> str:
    """Return the file name without its format and compression suffixes."""
    return Path(path.stem).stem if path.suffix.lower() in _OPENERS_BY_SUFFIX else path.stem


def choose_format(
    path: Path, format: str | None, suffixes_by_format: Mapping[str, Sequence[str]]
) -> str | None:
    """Validate and return `format`; if it is None, look up the format by the suffix of `path`."""
    if format is not None:
        if format not in suffixes_by_format:
            raise ParameterError(format_unknown_name("format", format, suffixes_by_format))
        return format
    if (suffix := get_suffix(path)) in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path} has the suffix of {_UNSUPPORTED_SUFFIXES[suffix]}")
    return next((name for name, suffixes in suffixes_by_format.items() if suffix in suffixes), None)


def read_bytes(path: FilePath) -> bytes:
    """Read a non-empty file, decompressing it according to its suffix."""
    return InputFile(path).read()


def check_declared_node_count(node_count: int, data: bytes, origin: object) -> None:
    """Reject a header's `node_count` that exceeds the limit or is implausible for `data`."""
    check_limit("nodes", node_count, MAX_NODES)
    if node_count > _MAX_UNREFERENCED_NODES + _MAX_NODES_PER_BYTE * len(data):
        raise InputError(f"{origin} declares {node_count:,} nodes, but has {len(data):,} bytes")


@contextmanager
def translate_read_errors(path: Path | str, format_description: str) -> Iterator[None]:
    """Convert any exception from another library's reader to `InputError`, and mute warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except GraphscoreError, MemoryError:
        raise
    except Exception as error:
        message = re.sub(_URL_SECRETS, "", str(error)).strip()
        reason = message.partition("\n")[0] or type(error).__name__
        raise InputError(f"{path} cannot be read as {format_description}: {reason}") from None
