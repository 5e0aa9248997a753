"""`read_graph` on ten million edges between a million nodes, in random order."""

import sys
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from experiments.benchmarks.harness import BenchmarkContext, Measurement, measure_process

EDGE_COUNT, NODE_COUNT = 10_000_000, 1_000_000
_SCRIPT_TEMPLATE = (
    "import sys, time; {}; start = time.perf_counter(); {}; print(time.perf_counter() - start)"
)
_GRAPHSCORE_SCRIPT = _SCRIPT_TEMPLATE.format(
    "from graphscore import read_graph", "read_graph(sys.argv[1])"
)
_IGRAPH_SCRIPT = _SCRIPT_TEMPLATE.format(
    "import igraph", "igraph.Graph.Read_Edgelist(sys.argv[1], False).simplify()"
)


def run_benchmark(context: BenchmarkContext) -> Iterator[Measurement]:
    """Yield one measurement per file type."""
    rng = np.random.default_rng(0)
    endpoints = rng.integers(NODE_COUNT, size=(2, EDGE_COUNT))
    integer_table = pa.table(list(endpoints), ["source", "target"])
    id_suffixes = pa.array(np.arange(NODE_COUNT)).cast("string")
    string_ids = pc.binary_join_element_wise("user_", id_suffixes, "")
    string_columns = [string_ids.take(indices) for indices in endpoints]
    weights = pa.array(rng.random(EDGE_COUNT) + 1)
    tables = {
        "integer ids.txt": integer_table,
        "string ids.txt": pa.table(string_columns, integer_table.column_names),
        "integer ids.parquet": integer_table,
        "weights.parquet": integer_table.append_column("weight", weights),
    }
    for filename, table in tables.items():
        path = context.work_directory / filename
        if path.suffix == ".parquet":
            pq.write_table(table, path)
        else:
            options = csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
            csv.write_csv(table, path, options)
        command = [sys.executable, "-c", _GRAPHSCORE_SCRIPT, path]
        process_seconds, megabytes, stdout = measure_process(command)
        peer, peer_seconds = "", None
        if filename == "integer ids.txt":
            _, _, peer_stdout = measure_process([sys.executable, "-c", _IGRAPH_SCRIPT, path])
            peer, peer_seconds = "igraph", float(peer_stdout)
        case, details = f"10M edges, {filename}", f"{process_seconds:.1f} s including startup"
        yield Measurement(case, float(stdout), peer, peer_seconds, megabytes, details)
        path.unlink()
