"""Logging and progress bars, both on standard error.

`logger.warning` reports data that was dropped or modified, and is always shown. `logger.info`
reports inferred or selected settings: the CLI shows it, and Python callers enable it in `logging`.
"""

import functools
import logging
import sys
import threading
from typing import Any

from graphscore.errors import escape_message


def _escape_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = escape_message(record.getMessage()), ()
    return True


logger = logging.getLogger("graphscore")
logger.addFilter(_escape_record)


def attach_log_handler(level: int) -> logging.Handler:
    """Attach and return a handler that writes records of at least `level` to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("note: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(level)
    return handler


def create_progress_bar(description: str, total: float | None, unit: str, **options: object) -> Any:
    """Create a tqdm progress bar that is displayed after a delay of one second."""
    # A log file retains every refresh, so non-interactive output refreshes less often.
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    refresh_seconds = 0.2 if is_interactive else 15
    defaults = {"delay": 1, "leave": False, "smoothing": 0, "mininterval": refresh_seconds}
    return _load_bar_type()(desc=description, total=total, unit=unit, **(defaults | options))


@functools.cache
def _load_bar_type() -> Any:
    """Return tqdm with a thread lock, as its default lock starts a resource tracker process."""
    from tqdm import tqdm

    class ProgressBar(tqdm):
        pass

    ProgressBar.set_lock(threading.RLock())
    return ProgressBar


def format_count(count: int, noun: str) -> str:
    """Format `count` with a pluralized `noun`, such as '1 loop' or '1,200 loops'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
