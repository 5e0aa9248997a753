"""The `graphscore score` command."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from graphscore.cli.cluster_options import add_scheduler_options
from graphscore.cli.graph_input import add_reader_options, decode_labels, decode_vectors, load_graph
from graphscore.cli.options import seed_option
from graphscore.cli.output import escape_control_characters, json_option, print_json, print_table

if TYPE_CHECKING:
    from graphscore.scoring.divergence.result import Score

_EXISTING_PATH = click.Path(exists=True)


def _reject_landmarks(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise click.UsageError(
            f"{option.opts[0]} configures landmarks, which graphscore does not use; "
            "for a large graph, pass --method sampled"
        )


def _create_landmark_option(flag: str) -> Any:
    settings: dict[str, Any] = {"is_flag": False, "flag_value": "", "callback": _reject_landmarks}
    return click.option(flag, default=None, hidden=True, expose_value=False, **settings)


@click.command("score")
@click.argument("files", nargs=-1, metavar="GRAPH EMBEDDING...")
@click.option(
    "--goal",
    type=click.Choice(["divergence", "general", "classification", "clustering", "links"]),
    default="divergence",
    help="Any but the default ranks by the expected loss for that goal, as select does.",
)
@click.option("--communities", "-c", metavar="FILE", help="A partition. Default: ECG's.")
@click.option(
    "--convention",
    type=click.Choice(["default", "ged", "cge"]),
    default="default",
    help="ged and cge give the numbers of GED.c and CGE.jl.",
)
@click.option(
    "--split",
    "--split-global",
    is_flag=True,
    help="Score intra- and inter-community weight separately.",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "exact", "sampled"]),
    help="Default: auto, which samples pairs above 40,000 nodes.",
)
@click.option("--tolerance", type=float, help="Relative error of a sampled score. Default: 0.05.")
@click.option("--memory", type=float, metavar="GB", help="Size of the distance cache. Default: 1.")
@click.option("--common-nodes", is_flag=True, help="Score on the nodes that all embeddings have.")
@click.option("--explain", is_flag=True, help="Add the curve over α and the worst communities.")
@click.option(
    "--local-samples",
    "--samples-local",
    type=int,
    help="Edges, and non-edges, for the local score. Default: 30,000.",
)
@click.option("--threads", type=int, help="Default: every core. The result is the same.")
@seed_option
@json_option
@add_scheduler_options
@add_reader_options
@click.option("-g", "graph_file", metavar="GRAPH", help="As in the reference implementations.")
@click.option("-e", "embedding_files", multiple=True, metavar="EMBEDDING", help="Likewise.")
@click.option("-d", "directed", is_flag=True, help="Likewise: --directed.")
@click.option("--force-exact", is_flag=True, help="Likewise: --method exact.")
@_create_landmark_option("-l")
@_create_landmark_option("-f")
@_create_landmark_option("-m")
def score_embeddings(
    files: tuple[str, ...],
    graph_file: str | None,
    embedding_files: tuple[str, ...],
    reader_options: dict[str, Any],
    directed: bool,
    force_exact: bool,
    method: str | None,
    scheduler: Any,
    explain: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Score and rank embeddings that you already have.

    Lower is better. The baseline is the divergence of an uninformative embedding.
    """
    paths = [*([graph_file] if graph_file else []), *files, *embedding_files]
    if len(paths) < 2 or not (graph_file or files):
        raise click.UsageError("pass a graph and at least one embedding")
    if force_exact and method not in (None, "exact"):
        raise click.UsageError(f"--force-exact and --method {method} contradict each other")
    if directed and not reader_options.setdefault("directed", True):
        raise click.UsageError("-d and --undirected contradict each other")
    locations = [
        path if "://" in path else str(_EXISTING_PATH.convert(path, None, None))
        for path in paths[1:]
    ]
    encoding = reader_options.get("encoding")
    embeddings = {location: decode_vectors(location, encoding) for location in locations}
    options["communities"] = decode_labels(options["communities"], encoding)

    from graphscore.api.scoring import compare_embeddings

    options = {name: value for name, value in options.items() if value is not None}
    graph, method = (
        load_graph(paths[0], reader_options),
        "exact" if force_exact else method or "auto",
    )
    with scheduler.connect() if scheduler else nullcontext() as client:
        table, scores = compare_embeddings(
            graph, embeddings, method=method, client=client, **options
        )
    rows = table.reset_index().to_dict("records")
    if as_json:
        for row in rows:
            result = scores[row["embedding"]]
            row.update(method=result.method, **(_serialize_diagnostics(result) if explain else {}))
        print_json(rows)
        return
    print_table([_format_row(row, rows) for row in rows], left=("embedding",))
    for row in rows if explain else []:
        _print_diagnostics(row["embedding"], scores[row["embedding"]])


def _format_row(row: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, str]:
    is_tied = sum(other["rank"] == row["rank"] for other in rows) > 1
    error = f" ± {row['error']:.2g}" if any(other["error"] for other in rows) else ""
    return {
        "rank": "=" * is_tied + str(row["rank"]),
        "embedding": row["embedding"],
        **({"loss": f"{row['expected_loss']:.3f}"} if "expected_loss" in row else {}),
        "divergence": f"{row['divergence']:#.4g}{error}",
        "baseline": f"{row['baseline']:#.4g}",
        "local": f"{row['local']:.4f}",
        "alpha": _format_alpha(row["alpha"]),
    }


def _format_alpha(alpha: float) -> str:
    return f"{alpha:.3g}" if alpha < 999 else f"{alpha:,.0f}"


def _serialize_diagnostics(result: "Score") -> dict[str, Any]:
    return {
        "curve": result.curve.reset_index().to_dict("records"),
        "communities": result.communities.reset_index().to_dict("records"),
    }


def _print_diagnostics(name: str, result: "Score") -> None:
    click.echo(f"\n{escape_control_characters(name)}: divergence by α")
    print_table(
        [
            {"alpha": _format_alpha(alpha), "divergence": f"{value:#.3g}"}
            for alpha, value in result.curve.items()
        ]
    )
    click.echo(f"\n{escape_control_characters(name)}: largest contributions by community")
    rows = [
        {
            "community": str(row.Index),
            "nodes": f"{row.nodes:,}",
            "observed inside": f"{row.observed_inside:,.1f}",
            "expected inside": f"{row.expected_inside:,.1f}",
            "share": f"{row.share:.0%}",
        }
        for row in result.communities.head(5).itertuples()
    ]
    print_table(rows, left=("community",))
