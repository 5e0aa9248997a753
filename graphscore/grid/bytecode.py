"""Reads the instructions and the import statements of compiled code."""

import dis
import importlib.util
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType


def iter_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code` and of the functions nested in it."""
    yield from (item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_instructions(constant)


def iter_imports(code: CodeType, package: str | None) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the absolute module name and the `from` names of each import in `code`."""
    instructions = list(iter_instructions(code))
    for index, item in enumerate(instructions):
        if item.opname == "IMPORT_NAME":
            level, from_names = (previous.argval for previous in instructions[index - 2 : index])
            with suppress(ImportError):  # a relative import outside a package
                name = importlib.util.resolve_name("." * level + item.argval, package)
                yield name, from_names or ()
