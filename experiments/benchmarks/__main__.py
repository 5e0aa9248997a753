"""Time graphscore and its peers (other implementations), and print the results as a Markdown table.

Benchmark NAME is the function `run_benchmark` in `bench_NAME.py`. The default is all benchmarks.
"""

import importlib
import logging
import tempfile
from pathlib import Path

import click

from experiments.benchmarks.harness import BenchmarkContext, Measurement

BENCHMARK_NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)


def _format_row(result: Measurement) -> str:
    columns = [
        result.case,
        f"{result.seconds:.3g}",
        f"{result.megabytes:,.0f}" if result.megabytes else "",
        result.peer,
        f"{result.peer_seconds:.3g}" if result.peer_seconds else "",
        f"{result.peer_seconds / result.seconds:,.1f}" if result.peer_seconds else "",
        result.details,
    ]
    return "| " + " | ".join(columns) + " |"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARK_NAMES))
@click.option(
    "--data",
    "data_directory",
    envvar="GRAPHSCORE_DATA",
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Dataset directory; GRAPHSCORE_DATA by default.",
)
@click.option("--peer", "peers", multiple=True, metavar="NAME=PATH", help="A peer's executable.")
def main(names: tuple[str, ...], data_directory: Path, peers: tuple[str, ...]) -> None:
    """Run the benchmarks `names`, each with its own temporary directory."""
    logging.getLogger("graphscore").setLevel(logging.ERROR)
    # `resolve` would follow a virtual environment's `python` symlink to the base interpreter.
    peer_paths = {
        name: Path(path).absolute() for name, _, path in (peer.partition("=") for peer in peers)
    }
    click.echo("| Case | Seconds | MB | Peer | Peer seconds | Speedup | Details |")
    click.echo("|---|--:|--:|---|--:|--:|---|")
    for name in names or BENCHMARK_NAMES:
        module = importlib.import_module(f"experiments.benchmarks.bench_{name}")
        with tempfile.TemporaryDirectory() as work_directory:
            context = BenchmarkContext(data_directory, peer_paths, Path(work_directory))
            for result in module.run_benchmark(context):
                click.echo(_format_row(result))


if __name__ == "__main__":
    main()
