"""Options that select the Dask cluster."""

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]
_FILE = click.Path(exists=True, dir_okay=False)


def add_scheduler_options(command: Command) -> Command:
    """Add the scheduler options, and pass `scheduler`: a `grid.clusters.Address` or None."""

    @click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask scheduler.")
    @click.option("--tls-ca-file", type=_FILE, help="For a tls:// scheduler: the CA certificate.")
    @click.option("--tls-cert", type=_FILE, help="For a tls:// scheduler: your certificate.")
    @click.option("--tls-key", type=_FILE, help="For a tls:// scheduler: your key.")
    @functools.wraps(command)
    def invoke_command(scheduler: str | None, **options: Any) -> Any:
        tls_files = [options.pop(f"tls_{name}") for name in ("ca_file", "cert", "key")]
        if scheduler is None:
            if any(tls_files):
                raise click.UsageError("the --tls options require --scheduler")
            return command(scheduler=None, **options)
        from graphscore.grid.clusters import Address

        return command(scheduler=Address(scheduler, *tls_files), **options)

    return invoke_command


def add_cluster_options(command: Command) -> Command:
    """Add the cluster options, and pass `client`: which is opened only if cells must run."""

    @click.option(
        "--workers",
        type=click.IntRange(1, 1024),
        help="Local processes. [default: a thread or process per core]",
    )
    @click.option("--slurm", type=click.IntRange(1), metavar="JOBS", help="Submit Slurm jobs.")
    @add_scheduler_options
    @functools.wraps(command)
    def invoke_command(
        workers: int | None, slurm: int | None, scheduler: Any, **options: Any
    ) -> Any:
        if sum(value is not None for value in (workers, slurm, scheduler)) > 1:
            raise click.UsageError("pass only one of --workers, --slurm and --scheduler")

        from graphscore.grid.executor_selection import LocalWorkers

        def connect_to_cluster() -> Any:
            from graphscore.grid.clusters import slurm_client

            return slurm_client(slurm) if slurm else scheduler.connect()

        client = connect_to_cluster if slurm or scheduler else LocalWorkers(workers)
        return command(client=client, **options)

    return invoke_command
