"""The `graphscore neighbors` command."""

from typing import Any

import click

from graphscore.cli.graph_input import add_reader_options, get_input_paths, load_graph
from graphscore.cli.options import force_option
from graphscore.cli.output import json_option, print_columns, print_json
from graphscore.cli.vector_input import check_vector_output, collect_node_ids

_OUTPUT_KIND = "table of neighbors"


@click.command("neighbors")
@click.argument("vectors")
@click.argument("nodes", nargs=-1)
@click.option("--nodes-file", metavar="FILE", help="More NODES, one per line.")
@click.option("-k", "--k", type=int, default=10, show_default=True, help="Neighbors per node.")
@click.option("--graph", metavar="GRAPH", help="Only its nodes are candidates.")
@click.option("--side", type=click.Choice(["left", "right"]), help="The candidates' side.")
@click.option("--exclude-edges", is_flag=True, help="Omit the neighbors in the graph.")
@click.option(
    "--similarity",
    type=click.Choice(["cosine", "dot", "euclidean"]),
    help="Default: the one that the vectors record, else cosine.",
)
@click.option("--output", "-o", metavar="FILE", help="Write a .csv or .parquet file instead.")
@force_option
@json_option
@click.option("--threads", type=int, help="Default: one per CPU.")
@add_reader_options
def list_neighbors(
    vectors: str,
    nodes: tuple[str, ...],
    nodes_file: str | None,
    graph: str | None,
    reader_options: dict[str, Any],
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """List the nearest neighbors of NODES, by default all, in a file of VECTORS or a store."""
    from graphscore import find_neighbors
    from graphscore.io.files import as_path, choose_format
    from graphscore.io.output_guard import check_replaceable, declare_output
    from graphscore.io.outputs import write_csv, write_parquet

    if reader_options and graph is None:
        raise click.UsageError(f"the option {next(iter(reader_options))} requires --graph")
    if as_json and output is not None:
        raise click.UsageError("--json and --output are mutually exclusive")
    loaded_graph = None if graph is None else load_graph(graph, reader_options)
    if output is not None:
        check_vector_output(output, None, vectors, [*get_input_paths(), graph, nodes_file])
        # A file without a record is compared with the table when that is written.
        check_replaceable(as_path(output), _OUTPUT_KIND, recognize=lambda: True)
        suffixes = {"csv": [".csv"], "parquet": [".parquet"]}
        is_parquet = choose_format(as_path(output), None, suffixes) == "parquet"
    queries = collect_node_ids(nodes, nodes_file)
    table = find_neighbors(vectors, queries, graph=loaded_graph, **options)
    if output is not None:
        with declare_output(as_path(output), _OUTPUT_KIND):
            (write_parquet if is_parquet else write_csv)(table, output)
    elif as_json:
        print_json(table.to_dict("records"))
    elif len(table):
        columns = {name: list(map(str, table[name].tolist())) for name in table.columns[:-1]}
        columns["similarity"] = [f"{value:.4g}" for value in table["similarity"].tolist()]
        print_columns(columns, left=("node", "neighbor"))
