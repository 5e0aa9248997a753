"""The `graphscore` command. Each subcommand is a module that imports the library lazily."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
from contextlib import suppress
from typing import Any

import click

from graphscore import __version__
from graphscore.errors import GraphscoreError, NoScoreError, escape_message
from graphscore.kernels import forks
from graphscore.limits import translate_memory_errors
from graphscore.logging_utils import attach_log_handler, logger

_M_ARENA_MAX = -8  # from malloc.h

# Maps each command, which is also the name of its module, to its function, in help order.
COMMANDS = {
    "select": "select_embedding",
    "export": "export_results",
    "score": "score_embeddings",
    "embed": "embed_graph",
    "postprocess": "postprocess_embedding",
    "update": "update_vectors",
    "neighbors": "list_neighbors",
    "evaluate": "evaluate_embeddings",
    "report": "generate_report",
    "run": "run_study_file",
    "store": "manage_store",
    "cluster": "cluster_graph",
    "stats": "describe_graph",
    "abcd": "generate_abcd_graph",
    "convert": "convert_file",
    "demo": "run_demo",
}


class InvalidInputError(click.ClickException):
    """An error caused by user input, reported with exit status 2."""

    exit_code = 2


class LazyGroup(click.Group):
    """A group that imports subcommands on demand and maps exceptions to exit statuses."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the process's entry point."""
        _configure_process()
        try:
            return super().__call__(*args, **kwargs)
        except SystemExit as exit_request:
            # Python would wait for the cells that a deadline or Ctrl-C left running on threads.
            executors = sys.modules.get("graphscore.grid.executors")
            if executors and executors.has_abandoned_threads():
                with suppress(OSError):
                    sys.stdout.flush()
                os._exit(int(exit_request.code or 0))
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the command names in help order."""
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return the command `cmd_name`, or None if it does not exist."""
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"graphscore.cli.{cmd_name}"), COMMANDS[cmd_name])

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand, logging from level INFO to standard error."""
        previous_level = logger.level
        handler = attach_log_handler(logging.INFO)
        try:
            with translate_memory_errors("the command"):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently when the consumer, such as `head`, closes the pipe.
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            raise click.exceptions.Exit(130) from None
        except NoScoreError as error:
            raise click.ClickException(str(error)) from None
        except (GraphscoreError, OSError) as error:
            raise InvalidInputError(escape_message(str(error))) from None
        except click.ClickException as error:
            error.message = escape_message(error.message)  # type: ignore[misc]
            raise
        finally:
            logger.removeHandler(handler)
            logger.setLevel(previous_level)


def _configure_process() -> None:
    """Apply the process-wide settings that the library leaves to its caller."""
    # Imports create 300,000 long-lived objects. With the defaults, the garbage collector spends a
    # second on them, most of it at exit.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    forks.is_enabled = True
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(errors="backslashreplace")  # cp1252, for one, has no α
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] > 0:
            # Arrow's default allocator reserves 1 GiB of address space, which `ulimit -v` counts.
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
            # So do the 64 MiB that glibc reserves per thread. Worker processes read the variable.
            if "MALLOC_ARENA_MAX" not in os.environ:
                import ctypes

                os.environ["MALLOC_ARENA_MAX"] = "1"
                with suppress(AttributeError):  # musl has no `mallopt`
                    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="graphscore")
def main() -> None:
    """Find out which node embedding suits your graph.

    Start with `graphscore demo`, then `graphscore select EDGES`.
    """
