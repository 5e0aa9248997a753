import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.errors import InputError
from graphscore.io.coercion import as_communities, as_labels, with_attributes

GRAPH = gs.Graph.from_edges([(1, 2), (2, 3), (3, 4)])
INTEGER_LABELS = [(1, 5), (2, 5), (3, 7), (4, 7)]
TEXT_LABELS = [(1, "Big Ten"), (2, "Big Ten"), (3, "SEC"), (4, "SEC")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5\n5\n7\n7", INTEGER_LABELS),
        ("conference\n5\n5\n7\n7\n", INTEGER_LABELS),
        ("0\n5\n5\n7\n7\n", "5 rows and no node ids"),
        ("*Vertices 4\n5\n5\n7\n7", INTEGER_LABELS),
        ("4 7\n3 7\n2 5\n1 5", INTEGER_LABELS),
        ("0 5\n1 5\n2 7\n3 7", INTEGER_LABELS),
        ("label,node\n7,4\n7,3\n5,2\n5,1", INTEGER_LABELS),
        (",0\n1,5\n2,5\n3,7\n4,7", INTEGER_LABELS),
        (",node,class\n0,4,7\n1,3,7\n2,2,5\n3,1,5", INTEGER_LABELS),
        ('"x"\n"1" 5\n"2" 5\n"3" 7\n"4" 7', INTEGER_LABELS),
        ("Id,Label,modularity_class\n1,a,5\n2,b,5\n3,c,7\n4,d,7", INTEGER_LABELS),
        ("Big Ten\nBig Ten\nSEC\nSEC", TEXT_LABELS),
        ("label\nBig Ten\nBig Ten\nSEC\nSEC", TEXT_LABELS),
        ("1,Big Ten\n2,Big Ten\n3,SEC\n4,SEC", TEXT_LABELS),
        ("1\tBig Ten\n2\tBig Ten\n3\tSEC\n4\tSEC", TEXT_LABELS),
        ("1,class\n2,group\n3,class", [(1, "class"), (2, "group"), (3, "class")]),
        ("1 0 1 x\n2 1 1 y", [(1, "x"), (2, "y")]),
        ("1,5\n1,7\n1,5\n3,7", [(1, 5), (1, 7), (3, 7)]),
        ("1,5.0\n2,\n3,NA\n4,7.0", [(1, 5), (4, 7)]),
        ("5\nNA\nNA\n7", [(1, 5), (4, 7)]),
        ("5\n\n\n7", "2 rows and no node ids"),
        ("1 5 7\n2 5 6", "cannot infer the label column"),
        ("id,tags\n1,a|b\n3,c", [(1, "a"), (1, "b"), (3, "c")]),
        ('id,tags\n1,"a, b"\n2,"b, c"', [(1, "a"), (1, "b"), (2, "b"), (2, "c")]),
        ("id,tags\n1,5;7\n3,8", [(1, 5), (1, 7), (3, 8)]),
        ('id,tags\n1,"[5, 7]"\n2,[]\n3,[8]', [(1, 5), (1, 7), (3, 8)]),
        ("id,tags\n1,\"['a b', 'c']\"", [(1, "a b"), (1, "c")]),
        ('id,city\n1,"Salem, OR"\n2,"Bend, OR"', [(1, "Salem, OR"), (2, "Bend, OR")]),
        ('{"1": [5, 7], "2": null, "3": 8}', [(1, 5), (1, 7), (3, 8)]),
        ("a b\nc\na b\nd e f", [(1, "a b"), (2, "c"), (3, "a b"), (4, "d e f")]),
        ("5\n5\n7", "3 rows and no node ids"),
    ],
)
def test_supported_layouts(write_file, text, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            as_labels(write_file(text), GRAPH)
    else:
        assert list(as_labels(write_file(text), GRAPH).items()) == expected


@pytest.mark.parametrize(
    "communities",
    [
        [5, 5, 7, 7],
        np.array(["a", "a", "b", "b"]),
        pd.Series([7, 7, 5, 5], [4, 3, 2, 1]),
        pd.Series([5, 5, 7, 7], dtype="category"),
        pd.DataFrame({"node": ["4", "3", "2", "1"], "community": [7, 7, 5, 5]}),
        {3: "b", 4: "b", 1: "a", 2: "a"},
        [{1, 2}, {3, 4}],
        [[1, 2], [3, 4]],
    ],
)
def test_partitions_as_objects(communities):
    assert as_communities(communities, GRAPH).tolist() == [0, 0, 1, 1]


def test_partition_assigns_each_non_isolated_node_once(write_file):
    with pytest.raises(InputError, match="several communities: 1"):
        gs.read_communities(write_file("1 5\n1 7"))
    with pytest.raises(InputError, match="no community to 1 node with edges: 4"):
        as_communities({1: 0, 2: 0, 3: 1}, GRAPH)
    graph = gs.Graph.from_edges([(1, 2)], nodes=[9])
    assert as_communities({1: 4, 2: 4}, graph).tolist() == [0, 0, 1]


def test_features_are_joined_on_id(write_file):
    graph = with_attributes(GRAPH, features=write_file("4 0 1 x\n1 1 0 y\n2 1 1 y"))
    assert graph.features.toarray().tolist() == [[1, 0], [1, 1], [0, 0], [0, 1]]
