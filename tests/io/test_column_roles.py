"""A table is read without options only if every column has an evident role."""

import re

import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.errors import InputError

PATH_EDGES = [["a", "b"], ["b", "c"]]
VALUES = [[0.5, 1.5], [2.5, 3.5]]


def list_edges(path, **options):
    return gs.read_graph(path, **options).to_pandas().to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "from,to,edge_type\na,b,3\nb,c,0",
        "from,to,lineCode\na,b,3\nb,c,4",
        "head,relation,tail\na,7,b\nb,8,c",
        "subject predicate object\na knows b\nb knows c",
        "t,id1,id2,team1,team2\n5,a,b,x,y\n6,b,c,y,x",
        "p:START_ID,q:END_ID,:TYPE\na,b,KNOWS\nb,c,KNOWS",
        "a,b,2020-01-05\nb,c,2020-02-06",
        "a::b\nb::c",
        "caller,callee,start_time,end_time\na,b,5,6\nb,c,6,7",
        "caller,callee,date1,date2\na,b,2020-01-05,2020-01-06\nb,c,2020-01-06,2020-01-07",
        "source,target,zip\na,b,10001\nb,c,10002",
        "source,target,snapshot\na,b,1\nb,c,2",
        "user_id,item_id,source,target\nx,y,a,b\ny,z,b,c",
        '#TYPE System.Object\r\n"From","To"\r\n"a","b"\r\n"b","c"\r\n',
        "\r\nFrom To\r\n---- --\r\na    b \r\nb    c \r\n".encode("utf-16"),
    ],
)
def test_attributes_are_not_weights_or_endpoints(write_file, text):
    assert list_edges(write_file(text)) == PATH_EDGES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("100 1 2\n110 2 3\n120 3 1", "--source 2 --target 3"),
        ("1700000000 1 2\n1700000020 3 4", "--source 2 --target 3"),
        ("7 eats 20\n8 eats 30", "--source 1 --target 3"),
        ("1 50 2\n2 51 3\n3 50 1", "--source 1 --target 3"),
        ("user_id,item_id,rating,id1,id2\n1,2,3,4,5\n2,3,4,5,6", "--source 1 --target 2"),
        ("node1,node2,start,end\na,b,1,2\nb,c,2,3", "--source 1 --target 2"),
        ("start,end,caller,callee\n1,2,a,b\n2,3,b,c", "--source 3 --target 4"),
        ("caller,callee,from,to\na,b,1990,1995\nb,c,1991,1999", "--source 1 --target 2"),
        ("a b 2001\nb c 2002", "--weight 3"),
        ("a b 20200105\nb c 20200106", "--weight 3"),
        ("from,to,mode\na,b,0\nb,c,1\nc,d,0", "--weight 3"),
    ],
)
def test_errors_give_the_options_that_resolve_them(write_file, text, expected):
    with pytest.raises(InputError, match=f"The columns are .*{expected}"):
        gs.read_graph(path := write_file(text))
    options = dict(re.findall(r"--(\w+) (\d)", expected))
    assert gs.read_graph(path, **{"weight": False} | options).n_edges > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[4, 5]\n[5, 6]", "brackets"),
        ("('a', 'b', 2.0)\n('b', 'c', 1.0)", "brackets"),
        ('node,neighbors\n1,"[2, 3]"\n2,[3]', "is a list"),
        ("a,b;c\nb,c", "is a list"),
        ("source,target\na,b;c\nb,d", "is a list"),
        ("target,weight\na,2\nb,3", "--source and --target"),
        ("1: 2 3\n2: 3 4", "adjlist"),
        ("# a\nb 1\n# b\nc 3\n", "LGL"),
        ("0,1\n5,6\n6,7", "--header or --no-header"),
        ("0 1 1\n1 0 1\n1 1 0", "--graph-format matrix"),
        (",e1,e2\nann,1,0\nbob,0,1", "--graph-format matrix"),
        ("strict graph {\na -- b\n}", "Graphviz DOT"),
        ("4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS"),
        ("c note\np sp 2 1\na 1 2 5", "DIMACS"),
        ("1 A\n2 B\n#\n1 2", "TGF"),
        ("a 1\nb {'weight': 2}\nb 0", "multiline"),
        ("a b 3.371477373070549e-05 1\nb c 2 1", r"'3\.371477373070549e-05'"),
    ],
)
def test_other_structures_are_not_read_as_edges(write_file, text, message):
    with pytest.raises(InputError, match=message):
        gs.read_graph(write_file(text))


def test_spellings_of_one_id_are_merged(write_file):
    assert list_edges(write_file("1,2.0\n2,3.0")) == [[1, 2], [2, 3]]
    assert list_edges(write_file("1.0,2.0\n2.0,3.0")) == [[1, 2], [2, 3]]
    assert gs.read_graph(write_file("1;1.000\n2;1")).n_nodes == 3
    assert gs.read_graph(write_file("a b,Zoë\nZoe\u0308,a\xa0b")).n_nodes == 2


@pytest.mark.parametrize("text", ['a,"b,c"\nb,c', "a\tb c\nb\tc\n", "a: [b, c]\nb: [c]"])
def test_lists_of_neighbors_are_read_as_an_adjacency_list(write_file, text):
    assert list_edges(write_file(text), format="adjlist") == [["a", "b"], ["a", "c"], ["b", "c"]]


@pytest.mark.parametrize(
    "text",
    [
        "node,d0,d1,class\n4,0.5,1.5,1\n9,2.5,3.5,0",
        "label,d0,d1,id\n1,0.5,1.5,4\n0,2.5,3.5,9",
        "id,0,1,y\n4,0.5,1.5,1\n9,2.5,3.5,0",
        "id,title,x,y\n4,first,0.5,1.5\n9,second,2.5,3.5",
        ",item_id,0,1\n0,4,0.5,1.5\n1,9,2.5,3.5",
        'nodeId,embedding\n4,"[0.5, 1.5]"\n9,"[2.5, 3.5]"',
        ",id,vector\n0,4,[ 0.5  1.5]\n1,9,[2.5 3.5]",
        "id,vector\n4,0.5 1.5\n9,2.5 3.5",
        "id,vector\n4,0.5;1.5\n9,2.5;3.5",
    ],
)
def test_ids_labels_and_text_are_not_components(write_file, tmp_path, text):
    pd.read_csv(path := write_file(text)).to_parquet(tmp_path / "vectors.parquet")
    for vectors in map(gs.read_embedding, (path, tmp_path / "vectors.parquet")):
        assert (vectors.node.values.tolist(), vectors.values.tolist()) == ([4, 9], VALUES)


@pytest.mark.parametrize(
    "text", ["2 2\n4 17 0.5 1.5\n9 3 2.5 3.5", '{"4": [0.5, 1.5], "9": [2.5, 3.5]}']
)
def test_cleora_and_json_vectors(write_file, text):
    assert gs.read_embedding(write_file(text)).sel(node=[4, 9]).values.tolist() == VALUES


def test_unexplained_numeric_column_needs_a_component_range(write_file):
    with pytest.raises(InputError, match=r"'degree'.*components=\"2:3\""):
        gs.read_embedding(path := write_file("id,x0,x1,degree\n4,0.5,1.5,3\n9,2.5,3.5,8"))
    assert gs.read_embedding(path, components="x0:x1").values.tolist() == VALUES
    with pytest.raises(InputError, match="includes column 4"):
        gs.read_embedding(write_file("".join(f"n{i} 0.5 0.25 {i % 2}\n" for i in range(3))))


def test_labels_are_not_features(write_file):
    path = write_file("id,age,f1,f2,label\na,30,1,0,1\nb,40,0,1,0")
    features = gs.with_attributes(gs.as_graph([("a", "b")]), path).features
    assert np.array_equal(features.toarray(), [[30, 1, 0], [40, 0, 1]])


def test_long_ids_and_overlapping_counts_keep_the_first_two_columns(write_file):
    edges = [[index, 214328887, 2] for index in range(977123, 977153)]
    assert list_edges(write_file("".join(f"{t} {s} {w}\n" for s, t, w in edges))) == edges
    edges = [[1 + index % 9, 100 + index, 1 + index % 7] for index in range(30)]
    assert list_edges(write_file("".join(f"{s} {t} {w}\n" for s, t, w in edges))) == sorted(edges)


@pytest.mark.parametrize("target", ["Smith,John", "sp|P04637|P53", "Route 66"])
def test_a_named_target_may_contain_separators(write_file, target):
    path = write_file(f'source,target\nAlice,"{target}"\nRoute,Alice')
    assert set(gs.read_graph(path).nodes) == {"Alice", "Route", target}


def test_a_weight_column_that_starts_empty_is_not_ignored(write_file):
    rows = "".join(f"{node},{node + 1},\n" for node in range(250))
    with pytest.raises(InputError, match="line 2: the weight is missing"):
        gs.read_graph(write_file(f"source,target,score\n{rows}3,9,5"))


def test_an_unknown_column_error_names_its_option(write_file):
    with pytest.raises(InputError, match="from 1 to 2 as --weight"):
        gs.read_graph(write_file("source,target\na,b"), weight="cost")


@pytest.mark.parametrize(
    ("header", "row", "components"),
    [
        ("node,x,y,species\n", "{id},0.5,1.5,{code}", "2:3"),
        ("node,x,y,is_fraud\n", "{id},0.5,1.5,{flag}", "2:3"),
        ("node,x0,x1,cluster_5\n", "{id},0.5,1.5,{code}", "2:3"),
        ("node,0,1,label1\n", "{id},0.5,1.5,{code}", "2:3"),
        (",gene,x,y\n", "{id},10{id},0.5,1.5", "3:4"),
        ("", "{id} {code} 0.5 1.5 {code}", "3:4"),
        ("", "{id} 0.5 1.5 {code}.0", "2:3"),
    ],
)
def test_integers_beside_fractions_need_a_component_range(write_file, header, row, components):
    rows = [row.format(id=index, code=index % 3, flag=index > 2) for index in range(6)]
    with pytest.raises(InputError, match=f'components="{components}"'):
        gs.read_embedding(path := write_file(header + "\n".join(rows)))
    assert gs.read_embedding(path, components=components).values.tolist() == [[0.5, 1.5]] * 6


def test_a_row_of_column_sums_is_not_a_vector(write_file):
    text = "id,x,y\n4,0.5,1.5\n9,2.5,3.5\nTotal,"
    assert gs.read_embedding(write_file(text + "3,5")).node.values.tolist() == [4, 9]
    assert len(gs.read_embedding(write_file(text + "0.1,0.2"))) == 3


@pytest.mark.parametrize(
    "labels",
    [
        ["(0,10]", "(10,20]"],
        ["[0, 10)", "[10, 20]"],
        ["1,000-4,999", "5,000-9,999", "1"],
        ["Apple,Inc.", "IBM"],
        ["Washington, DC", "Seattle, Washington"],
    ],
)
def test_single_labels_are_not_split(tmp_path, labels):
    frame = pd.DataFrame({"node": range(len(labels)), "label": labels})
    frame.to_csv(tmp_path / "labels.csv", index=False)
    frame.to_parquet(tmp_path / "labels.parquet")
    for name in ("labels.csv", "labels.parquet"):
        assert gs.read_labels(tmp_path / name).tolist() == labels


@pytest.mark.parametrize(
    ("text", "separator", "expected"),
    [
        ('node,label\n1,"Drama, War"\n2,Drama', None, ["Drama", "War", "Drama"]),
        ('node,genres\n1,"Drama, War"', None, ["Drama", "War"]),
        ('node,label\n1,"Drama, War"', ",", ["Drama", "War"]),
        ("node,label\n1,a^b", "^", ["a", "b"]),
        ("node,label\n1,a b", "space", ["a", "b"]),
        ("node,label\n1,a|b", "none", ["a|b"]),
    ],
)
def test_label_separator(write_file, text, separator, expected):
    assert gs.read_labels(write_file(text), label_separator=separator).tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "community,gene\n0,10\n1,11\n0,12",
        "label,user_id\n0,10\n1,11\n0,12",
        "class,paper\n0,10\n1,11\n0,12",
        "Label,Department\n10,0\n11,1\n12,0",
    ],
)
def test_the_label_column_may_be_first(write_file, text):
    assert gs.read_labels(write_file(text)).to_dict() == {10: 0, 11: 1, 12: 0}


def test_adjacency_lists_and_sif_keep_ids_whole(write_file):
    path = write_file("""a: ['New York', "O'Neil"]\nb: [d'Arc, a]""", "graph.adjlist")
    assert set(gs.read_graph(path).nodes) == {"a", "b", "New York", "O'Neil", "d'Arc"}
    assert list_edges(write_file("a pp b\t\nb pp c\n", "graph.sif")) == PATH_EDGES
    with pytest.raises(InputError, match="SIF has no header"):
        gs.read_graph(write_file("A\tINTERACTION_TYPE\tB\na\tpp\tb\n", "graph.sif"))


def test_quoted_ids_may_contain_the_whitespace_separator(write_file):
    edges = list_edges(write_file('"New York" Boston 2\nBoston  "San Jose" 3\n'))
    assert edges == [["Boston", "New York", 2], ["Boston", "San Jose", 3]]


@pytest.mark.parametrize("text", ['node,neighbors\n1,"[2]"\n2,"[3, 4]"', "1\t2\n2\t3,4"])
def test_lists_of_neighbors_may_start_below_the_first_line(write_file, text):
    assert list_edges(write_file(text, "graph.adjlist")) == [[1, 2], [2, 3], [2, 4]]


@pytest.mark.parametrize("text", ["1 -> 2 3\n2 -> 3", "1 2:0.5\n2 3:2", "1\t2,80\t3,20\n2\t1,80"])
def test_arrows_and_weights_are_not_neighbors(write_file, text):
    with pytest.raises(InputError, match=r"line 1: .* is not a node id"):
        gs.read_graph(write_file(text, "graph.adjlist"))


def test_a_dynamic_gexf_weight_is_ambiguous(write_file):
    values = '<attvalue for="weight" value="2" end="1"/><attvalue for="weight" value="5"/>'
    edge = f'<edge source="a" target="b"><attvalues>{values}</attvalues></edge>'
    path = write_file(f'<gexf><graph><node id="a"/><node id="b"/>{edge}</graph></gexf>', "g.gexf")
    with pytest.raises(InputError, match="changes over time"):
        gs.read_graph(path)
    assert list_edges(path, weight=False) == [["a", "b"]]
