import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import graphscore as gs
from graphscore.errors import InputError

PAIRS = [(1, 1), (1, 2), (2, 1)]
NODES = ["left:1", "left:2", "right:1", "right:2"]


@pytest.mark.parametrize("convert", [list, np.array, pd.DataFrame])
def test_sides_have_separate_ids(convert):
    graph = gs.as_graph(convert(PAIRS), bipartite=True)
    assert (list(graph.nodes), graph.n_edges) == (NODES, 3)
    assert graph.sides.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("header", ["movieId,userId", "item_name,user_name"])
def test_users_are_the_left_side_in_any_column_order(write_file, header):
    path = write_file(f"{header}\n7,1\n8,1")
    for graph in gs.read_graph(path), gs.Graph.from_edges(pd.read_csv(path)):
        assert list(graph.nodes) == ["left:1", "right:7", "right:8"]
    assert gs.Graph.from_edges(pd.read_csv(path), bipartite=False).sides is None


def test_users_are_the_left_side_of_a_type_attribute():
    source = pytest.importorskip("networkx").Graph([("a", "b")])
    source.add_nodes_from([("a", {"type": "item"}), ("b", {"type": "user"})])
    assert list(gs.as_graph(source, bipartite=True).nodes) == ["left:b", "right:a"]


def test_default_column_names_of_a_frame_are_checked():
    with pytest.raises(InputError, match="two kinds of node"):
        gs.as_graph(pd.DataFrame([(user, item) for user in (1, 2) for item in range(1, 30)]))


def test_prefixed_ids_are_not_renamed_again(tmp_path):
    graph = gs.Graph.from_edges(PAIRS, nodes=["right:9"], bipartite=True)
    gs.write_graph(graph, tmp_path / "edges.csv")
    assert gs.read_graph(tmp_path / "edges.csv", bipartite=True).fingerprint == graph.fingerprint


def test_extra_nodes_need_a_side():
    with pytest.raises(InputError, match="must start with left: or right:"):
        gs.Graph.from_edges(PAIRS, nodes=[9], bipartite=True)


@pytest.mark.parametrize(
    "text",
    [
        "user_id,item_id\n1,1\n1,2\n2,1",
        "movieId,userId\n1,1\n1,2\n2,1",
        "user_id,followed_artist_id\n1,1\n1,2\n2,1",
        "user_id:token,item_id:token\n1,1\n1,2\n2,1",
        "user_id,item_id,start_date,end_date\n1,1,5,6\n1,2,5,6\n2,1,6,7",
        "author paper\n1 1\n1 2\n2 1",
        ":START_ID(Person),:END_ID(City)\n1,1\n1,2\n2,1",
        "% bip\n1 1\n1 2\n2 1",
    ],
)
def test_headers_that_name_two_kinds_imply_bipartite(write_file, text):
    assert list(gs.read_graph(path := write_file(text)).nodes) == NODES
    assert gs.read_graph(path, bipartite=False).n_nodes == 2


@pytest.mark.parametrize(
    "text",
    [
        "1 1 5\n1 2 3\n2 3 4\n3 1 2",
        "1 1 4\n1 2 3\n2 1 5\n2 2 1",
        "drug,gene\n1,1\n2,1\n2,3",
        "ISBN,User-ID\n4,7\n7,9",
        "".join(
            f"{1 + row % 30}::{5 + 9 * (98 - row)}::4::{978300760 + row}\n" for row in range(99)
        ),
        "".join(f"{1 + row % 30}::{1 + 7 * (row % 5)}::4\n" for row in range(30)),
        "gene_id,disease_id\n4,7\n7,9",
        "".join(f"{1 + item % 7}::{1 + (item + 1) % 28}\n" for item in range(28)),
    ],
)
def test_colliding_ids_are_ambiguous(write_file, text):
    with pytest.raises(InputError, match=r"--bipartite.*--no-bipartite"):
        gs.read_graph(path := write_file(text))
    assert gs.read_graph(path, bipartite=True).sides is not None
    assert gs.read_graph(path, bipartite=False).sides is None


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3\n3 1\n3 4",
        "1 2\n2 1\n1 1",
        "user_id,friend_id\n1,1\n1,2\n2,3",
        "source,target\n1,1\n1,2\n2,3\n3,1",
        "user,friend\n1,2\n2,3",
        "song_id,similar_track_id\n1,2\n2,3",
        "".join(f"{node} {3 * node}\n" for node in range(1, 30)),
        "from_user_id,to_user_id\n1,2\n2,3",
    ],
)
def test_one_kind_of_node_is_not_split(write_file, text):
    assert gs.read_graph(write_file(text)).nodes.dtype == np.int64


def test_matrices_have_left_rows_and_right_columns(write_file):
    expected = gs.Graph.from_edges([(0, 0), (0, 2), (1, 1)], [1, 2, 3], bipartite=True)
    for source, options in [
        (sparse.csr_array([[1, 0, 2], [0, 3, 0]]), {}),
        (write_file(",0,1,2\n0,1,0,2\n1,0,3,0"), {"format": "matrix"}),
    ]:
        assert gs.as_graph(source, bipartite=True, **options).fingerprint == expected.fingerprint


def test_listed_nodes_take_their_side_from_the_input(write_file):
    networkx = pytest.importorskip("networkx")
    graph = gs.as_graph(networkx.complete_bipartite_graph(2, 1), bipartite=True)
    assert list(graph.nodes) == ["left:0", "left:1", "right:2"]
    graph = gs.read_graph(write_file("*Vertices 3 1\n*Edges\n2 1\n1 3"), bipartite=True)
    assert list(graph.nodes) == ["left:1", "right:2", "right:3"]
    with pytest.raises(InputError, match="no two sides"):
        gs.as_graph(networkx.complete_graph(3), bipartite=True)


def test_written_edge_list_is_never_ambiguous(tmp_path):
    graph = gs.Graph.from_edges(
        [(1 + item % 7, 1 + (item + 1) % 28) for item in range(28)], None, True
    )
    gs.write_graph(graph, tmp_path / "edges.txt")
    assert gs.read_graph(tmp_path / "edges.txt", True).fingerprint == graph.fingerprint
