"""The `graphscore export` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from graphscore.cli.options import (
    add_output_options,
    add_run_options,
    parse_assignments,
    side_option,
)
from graphscore.errors import NoScoreError, ParameterError, format_unknown_name
from graphscore.logging_utils import logger

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from graphscore.results.runs import StoredRuns


@click.command("export")
@click.argument("store")
@add_output_options
@add_run_options
@click.option("--algorithm", help="Choose among this algorithm's candidates.")
@click.option("--dimension", type=int, help="Choose among this dimension's candidates.")
@click.option(
    "--where",
    multiple=True,
    metavar="AXIS=VALUE",
    callback=parse_assignments,
    help="Filter any other axis, such as graph=cora, xi=0.2 or repeat=0. Repeatable.",
)
@click.option(
    "--table", is_flag=True, help="Write the results, one row per cell: .csv or .parquet."
)
@side_option
def export_results(
    store: str,
    side: Literal["left", "right"] | None,
    output: str,
    output_format: str | None,
    where: dict[str, Any],
    table: bool,
    run: int | None,
    **axes: Any,
) -> None:
    """Write the recommended embedding with its node ids."""
    from graphscore import extract_side, write_embedding
    from graphscore.io.files import as_path
    from graphscore.io.outputs import check_output
    from graphscore.results.runs import StoredRuns

    check_output(output, [store])
    runs = StoredRuns.load(store)
    runs.store.validate_output_path(output)
    filters = where | {axis: value for axis, value in axes.items() if value is not None}
    results = _find_results(runs, run, filters, needs_ranking=not table)
    if table:
        if side:
            raise click.UsageError("--side applies to vectors, not to --table")
        _write_table(results.gs.tidy(), as_path(output), output_format)
        return
    recommendation = results.gs.recommendation()
    vectors = results.gs.embedding()
    write_embedding(extract_side(vectors, side) if side else vectors, output, output_format)
    logger.info(
        f"wrote {recommendation.algorithm} at dimension {recommendation.dimension} to {output}"
    )


def _find_results(
    runs: "StoredRuns", run: int | None, filters: dict[str, Any], needs_ranking: bool
) -> "xr.Dataset":
    """Return the filtered results of the latest run on the same graphs that matches `filters`."""
    layouts = runs.find_layouts(run, str(filters["graph"]) if "graph" in filters else None)
    latest, errors = layouts[0], []
    for layout in layouts if filters.keys() - {"graph"} else [latest]:
        # Labels change a graph's key, and a seed changes its partition's key.
        keys = "graph_key", "partition_key"
        if "graph" not in filters and all(layout.metadata[k] != latest.metadata[k] for k in keys):
            continue
        try:
            results = _filter_results(runs.create_results(layout, merge=run is None), filters)
            if needs_ranking:
                results.gs.ranking()
        except (ParameterError, NoScoreError) as error:
            errors.append(error)
            continue
        if layout is not latest:
            logger.warning(f"using run {layout.run}, as later runs have no matching score")
        runs.warn_if_incomplete(layout)
        return results
    runs.warn_if_incomplete(latest)
    raise errors[0]


def _filter_results(results: "xr.Dataset", filters: dict[str, Any]) -> "xr.Dataset":
    for axis, value in filters.items():
        if axis not in results.dims:
            raise ParameterError(format_unknown_name("axis", axis, map(str, results.dims)))
        labels = results[axis].values.tolist()
        matching = [label for label in labels if label in (value, str(value))]
        if not matching:
            raise ParameterError(format_unknown_name(axis, value, map(str, labels)))
        results = results.sel({axis: matching})
    return results


def _write_table(cells: "pd.DataFrame", path: Path, output_format: str | None) -> None:
    import pandas as pd

    from graphscore.io.files import choose_format
    from graphscore.io.output_guard import declare_output
    from graphscore.io.outputs import write_csv, write_parquet

    suffixes = {"csv": [".csv"], "parquet": [".parquet"]}
    is_parquet = choose_format(path, output_format, suffixes) == "parquet"

    def is_earlier_table() -> bool:
        columns = set(pd.read_parquet(path) if is_parquet else pd.read_csv(path, nrows=0))
        return {"cell", "embedding", "status"} <= columns <= set(cells)

    with declare_output(path, "table", recognize=is_earlier_table):
        if is_parquet:
            write_parquet(cells, path)
        else:
            write_csv(cells.replace("", None), path)
