"""A small file that would expand beyond the available memory is refused, or read sparsely."""

import tracemalloc
from compression import zstd

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

import graphscore as gs
from graphscore.errors import LimitError


@pytest.fixture
def limited_memory(monkeypatch):
    import psutil

    monkeypatch.setenv("GRAPHSCORE_MEMORY", str(psutil.Process().memory_info().rss + 100_000_000))


@pytest.mark.parametrize(
    ("name", "prefix", "unit"),
    [
        ("edges.txt", b"", b"1 2\n"),
        ("edges.csv", b"", b"1,"),
        ("graph.json", b"[", b"{},"),
        ("graph.graphml", b"<graphml>", b"<a/>"),
        ("graph.gml", b"graph [", b"node [ id 1 ] "),
    ],
)
def test_compressed_text_is_refused(write_file, limited_memory, name, prefix, unit):
    path = write_file(zstd.compress(prefix + unit * (12_000_000 // len(unit))), f"{name}.zst")
    with pytest.raises(LimitError, match="memory"):
        gs.read_graph(path)


def test_expanding_binary_files_are_refused(tmp_path, limited_memory):
    column = pa.DictionaryArray.from_arrays(np.zeros(10_000, np.int32), ["x" * 100_000])
    table = pa.table({"source": column, "target": column})
    pq.write_table(table, tmp_path / "edges.parquet", store_schema=False)
    savemat(tmp_path / "graph.mat", {"network": np.zeros((2000, 2000))}, do_compression=True)
    for name in ("edges.parquet", "graph.mat"):
        with pytest.raises(LimitError, match="memory"):
            gs.read_graph(tmp_path / name)


def test_memory_does_not_grow_with_attributes_times_nodes(write_file, limited_memory):
    keys = "".join(f'<key id="k{index}"><default>1</default></key>' for index in range(2000))
    nodes = "".join(f'<node id="{i}"><data key="k{i}">1</data></node>' for i in range(2000))
    path = write_file(f"<graphml>{keys}<graph>{nodes}</graph></graphml>")
    gs.read_graph(path)  # imports the modules
    tracemalloc.start()
    try:
        assert gs.read_graph(path).n_nodes == 2000
        # The read buffer is 17 MB, and a dense attribute table would add 32 MB.
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()
    nodes = "".join(f"node [ id {index} k{index} 1 ]\n" for index in range(5000))
    with pytest.raises(LimitError, match="memory"):
        gs.read_graph(write_file(f"graph [\n{nodes}]"))
