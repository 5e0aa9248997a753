"""Exceptions for invalid input. The CLI prints their message and exits with status 2."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class GraphscoreError(Exception):
    """Base class of the exceptions raised for invalid input or an infeasible request.

    Examples
    --------
    >>> import graphscore as gs
    >>> try:
    ...     gs.embed([(0, 1), (1, 2)], dimension=0)
    ... except gs.GraphscoreError as error:
    ...     print(type(error).__name__)
    ParameterError
    """

    def __str__(self) -> str:
        # Messages contain users' file names and node ids, and are printed to terminals.
        return escape_message(super().__str__())


class InputError(GraphscoreError, ValueError):
    """A file or object cannot be parsed as the expected type."""


class ParameterError(GraphscoreError, ValueError):
    """A parameter is unknown, out of range or in conflict with another parameter."""


class LimitError(GraphscoreError):
    """The request exceeds a documented limit or the available memory."""


class NotApplicableError(GraphscoreError):
    """The graph does not meet a requirement of the method. The cell's status is `skipped`."""


class FitError(GraphscoreError):
    """A model has no solution, did not converge, or diverged."""


class StoreError(GraphscoreError):
    """A store cannot be opened or written."""


class NoScoreError(GraphscoreError):
    """No cell of a study has a score. The CLI exits with status 1, as for any failed cell."""


class MissingExtraError(GraphscoreError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional `module`, or raise `MissingExtraError` that names its `extra`."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. In the graphscore source directory, run: "
            f'pip install ".[{extra}]"'
        ) from error


def escape_control_characters(text: str) -> str:
    """Escape non-printable characters in `text`, to prevent terminal escape injection."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def escape_message(message: str) -> str:
    """Apply `escape_control_characters` to each line of an error or log message."""
    return "\n".join(map(escape_control_characters, message.split("\n")))


def format_unknown_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """Format the error message for a `name` not in `choices`, suggesting the closest match."""
    choices = list(choices)
    matches = difflib.get_close_matches(str(name).lower(), choices, n=1)
    suggestion = f" Did you mean {matches[0]!r}?" if matches else ""
    return f"unknown {kind} {name!r}.{suggestion} Choose from: {', '.join(choices) or 'none'}"
