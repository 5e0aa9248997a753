"""The `graphscore demo` command."""

from typing import Any

import click

from graphscore.cli.cluster_options import add_cluster_options
from graphscore.cli.options import seed_option
from graphscore.cli.output import json_option
from graphscore.cli.recommendation import run_selection
from graphscore.logging_utils import logger


@click.command("demo")
@click.option("--store", metavar="DIR", default="demo.graphscore", show_default=True)
@add_cluster_options
@seed_option
@json_option
def run_demo(store: str, as_json: bool, **options: Any) -> None:
    """Run `select` on a built-in graph."""
    from graphscore.graphs.karate import load_karate

    logger.info("ranking embeddings of Zachary's karate club; the first run also compiles kernels")
    run_selection(load_karate(), store, as_json, **options)
