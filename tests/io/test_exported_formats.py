"""Files and objects as other tools export them."""

import json

import igraph
import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.errors import InputError

EDGES = [["a", "b", 2], ["b", "c", 3]]
XML_NODES = '<node id="a"/><node id="b"/><node id="c"/>'


def list_edges(source, **options):
    return gs.as_graph(source, **options).to_pandas().to_numpy().tolist()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings_are_detected(write_file, encoding):
    path = write_file("from;to\r\nZoë;Renée\r\nRenée;Jürgen\r\n".encode(encoding))
    assert list(gs.read_graph(path).nodes) == ["Jürgen", "Renée", "Zoë"]


def test_encoding_option_overrides_detection(write_file):
    path = write_file("Киев Минск".encode("cp1251"))
    assert list(gs.read_graph(path, encoding="cp1251").nodes) == ["Киев", "Минск"]
    for encoding in ("utf-8", "unknown"):
        with pytest.raises(InputError, match=f"as {encoding} text"):
            gs.read_graph(path, encoding=encoding)


def test_hive_partitions_are_concatenated_and_are_not_weights(tmp_path):
    frame = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "c"], "shard": [0, 4]})
    frame.to_parquet(directory := tmp_path / "export", partition_cols=["shard"])
    (directory / "_SUCCESS").touch()
    assert list_edges(directory) == [["a", "b"], ["b", "c"]]
    pd.DataFrame({"node": [1], "label": [2]}).to_parquet(directory / "labels.parquet")
    with pytest.raises(InputError, match="one schema"):
        gs.read_graph(directory)


def test_spark_vectors(tmp_path):
    vector = {"type": 1, "size": None, "indices": None, "values": [0.5, 1.5]}
    pd.DataFrame({"word": ["a"], "vector": [vector]}).to_parquet(tmp_path / "vectors.parquet")
    assert gs.read_embedding(tmp_path / "vectors.parquet").values.tolist() == [[0.5, 1.5]]


def test_sif(write_file):
    graph = gs.read_graph(write_file("a x\tbinds\tb\tc\nd\n", "network.sif"))
    assert (list(graph.nodes), graph.n_edges) == (["a x", "b", "c", "d"], 2)


def test_node_link_json(write_file):
    links = [{"source": 0, "target": 1, "value": 2}, {"source": 1, "target": 2, "value": 3}]
    document = {"directed": True, "nodes": [{"name": name} for name in "abc"], "links": links}
    assert list_edges(path := write_file(json.dumps(document)), weight="value") == EDGES
    assert gs.read_graph(path).directed
    with pytest.raises(InputError, match="node-link JSON"):
        gs.read_graph(write_file('{"a": ["b"]}'))


@pytest.mark.parametrize(
    "sections",
    [
        "*Edgeslist\n2 1 3",
        "*Matrix\n0 1 0\n1 0 1\n0 1 0",
        "*Edges\n1 2\n2 3\n*Vector size\n*Vertices 3\n0.5\n0.5\n1",
    ],
)
def test_pajek_lists_matrices_and_projects(write_file, sections):
    assert list_edges(write_file(f"*Network x\n*Vertices 3\n{sections}")) == [[1, 2], [2, 3]]


def test_gexf_attribute_values_and_mutual_edges(write_file):
    path = write_file(
        '<gexf><graph defaultedgetype="directed"><attributes class="edge">'
        '<attribute id="0" title="calls"><default>3</default></attribute></attributes>'
        f'<nodes>{XML_NODES}</nodes><edges><edge source="b" target="c"/>'
        '<edge source="a" target="b" type="mutual">'
        '<attvalues><attvalue for="0" value="2"/></attvalues></edge></edges></graph></gexf>'
    )
    assert list_edges(path, weight="calls") == [["a", "b", 2], ["b", "a", 2], ["b", "c", 3]]
    assert list_edges(path, weight="calls", directed=False) == EDGES


@pytest.mark.parametrize(("default", "value"), [("undirected", 1), ("directed", 0)])
def test_graphml_direction_is_a_schema_boolean(write_file, default, value):
    edge = f'<edge source="b" target="a" directed="{value}"/>'
    path = write_file(
        f'<graphml><graph edgedefault="{default}">{XML_NODES}{edge}</graph></graphml>'
    )
    assert gs.read_graph(path).directed == bool(value)


def test_igraph_graphml_keeps_its_id_attribute(tmp_path):
    graph = igraph.Graph([(0, 1)], vertex_attrs={"name": ["a", "b"], "id": [10, 20]})
    graph.write_graphml(path := str(tmp_path / "graph.graphml"))
    assert list_edges(path) == [["a", "b"]]
    assert list_edges(path, node_id="id") == [[10, 20]]


def test_edge_index_has_one_column_per_edge():
    assert list_edges(np.array([[0, 1, 2], [1, 2, 3]])) == [[0, 1], [1, 2], [2, 3]]


def test_pyg_weights_and_heterogeneous_data():
    data = pytest.importorskip("torch_geometric.data")
    import torch

    edge_index, weights = torch.tensor([[0, 1], [1, 2]]), torch.tensor([2.0, 3.0])
    for attributes in ({"weight": weights}, {"edge_attr": weights[:, None]}):
        source = data.Data(edge_index=edge_index, num_nodes=3, **attributes)
        assert list_edges(source) == [[0, 1, 2], [1, 2, 3]]
    with pytest.raises(InputError, match="to_homogeneous"):
        gs.as_graph(data.HeteroData({("user", "rates", "item"): {"edge_index": edge_index}}))
    assert gs.as_graph(edge_index, bipartite=True).n_nodes == 4
