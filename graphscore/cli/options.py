"""Options shared by several commands."""

import json
from collections.abc import Callable
from typing import Any

import click

STEPS_HELP = "Post-processing steps, joined by +: unit, smooth, propagate, pca."

seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Fixes the result."
)
side_option = click.option(
    "--side",
    type=click.Choice(["left", "right"]),
    help="Write one side of a bipartite graph, with its original ids: sources or targets.",
)


class CommaList(click.ParamType):
    """A comma-separated list of values of `item_type`."""

    name = "list"

    def __init__(self, item_type: click.ParamType = click.STRING) -> None:
        self.item_type = item_type

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> list:
        """Split `value` at commas and convert each item."""
        items = [item.strip() for item in str(value).split(",") if item.strip()]
        if not items:
            self.fail("the list is empty", param, ctx)
        return [self.item_type.convert(item, param, ctx) for item in items]


def parse_assignments(
    context: click.Context, option: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, object]:
    """Parse `NAME=VALUE` strings; a value is decoded as JSON if valid, else left as text."""
    parameters = {}
    for name, separator, text in (item.partition("=") for item in assignments):
        if not separator or name in parameters:
            raise click.BadParameter(f"pass each parameter once, as NAME=VALUE; got {name!r}")
        try:
            parameters[name] = json.loads(text)
        except ValueError:
            parameters[name] = text
    return parameters


parameters_option = click.option(
    "--set",
    "parameters",
    multiple=True,
    metavar="NAME=VALUE",
    callback=parse_assignments,
    help="A parameter of the method, such as q=0.5. Repeatable.",
)


def _allow_overwrite(context: click.Context, option: click.Parameter, force: bool) -> None:
    if force:
        from graphscore.io.output_guard import allow_overwrite

        context.with_resource(allow_overwrite())


force_option = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=_allow_overwrite,
    help="Replace files that graphscore did not write as this output.",
)


def add_run_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options `run` and `graph`, which choose among the results in a store."""
    command = click.option("--graph", metavar="NAME", help="Default: the latest run's.")(command)
    help_text = "Use only this run's cells; `store list` prints the numbers."
    return click.option("--run", type=int, metavar="N", help=help_text)(command)


def add_output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the `output`, `output_format` and `--force` options."""
    help_text = "File to write; the suffix sets the format: .emb (word2vec), .csv, .parquet, .npy."
    command = force_option(command)
    command = click.option("--to", "output_format", help="Format, if not the suffix's.")(command)
    return click.option("--output", "-o", required=True, metavar="FILE", help=help_text)(command)
