import gzip
import logging

import numpy as np
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse

import graphscore as gs
from graphscore.errors import InputError, LimitError, ParameterError
from graphscore.io.text import rows

UNWEIGHTED = {("a", "b"): 1, ("b", "c"): 1}
WEIGHTED = {("a", "b"): 1.5, ("b", "c"): 2}
INTEGER_IDS = {(1, 2): 1, (2, 3): 1}
MTX = "%%MatrixMarket matrix coordinate "


def get_edge_weights(graph):
    sources, targets, weights = graph.edges()
    return dict(
        zip(zip(graph.nodes[sources], graph.nodes[targets], strict=True), weights, strict=True)
    )


@pytest.fixture
def read_graph(tmp_path):
    def read_graph(text, name="edges.txt", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return gs.read_graph(tmp_path / name, **options)

    return read_graph


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";", "|", "   ", ", ", " \t"])
@pytest.mark.parametrize(
    "layout", ["{}\n{}", "\ufeff{}\r\n{}\r\n", "\n{}  \n \n\n{} \n\n", "{}\r{}\r"]
)
def test_separators_and_line_endings(read_graph, separator, layout):
    assert (
        get_edge_weights(read_graph(layout.format(f"a{separator}b", f"b{separator}c")))
        == UNWEIGHTED
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# note, with; marks\na b\n% note\nb c # why\n", UNWEIGHTED),
        ("#note\n1 2\n#7 8\n2 3\n", INTEGER_IDS),
        ("C# Java\nJava F#", {("C#", "Java"): 1, ("F#", "Java"): 1}),
        ("#a #b\n#b c", {("#a", "#b"): 1, ("#b", "c"): 1}),
        ("My network\n\nSource,Target\na,b\nb,c", UNWEIGHTED),
        ("Friends, 2024,\n,,\nfrom,to,weight\na,b,1.5\nb,c,2\n,,\n", WEIGHTED),
        ("My network\nsource target\na b\nb c", UNWEIGHTED),
        ("sep=;\n1;2\n2;3", INTEGER_IDS),
        ("sep=;\nsource;target\na;b\nb;c", UNWEIGHTED),
        ("Source,Target,Type,Id,Weight\na,b,Undirected,0,1.5\nb,c,Undirected,1,2", WEIGHTED),
        ("WEIGHT,id,target,SOURCE\n1.5,0,b,a\n2,1,c,b", WEIGHTED),
        ("id_1,id_2\n1,2\n2,3", INTEGER_IDS),
        ("node1,node2\na,b\nb,c", UNWEIGHTED),
        ("n1 n2\nn2 n3", {("n1", "n2"): 1, ("n2", "n3"): 1}),
        ("u v\nv w", {("u", "v"): 1, ("v", "w"): 1}),
        ("orig_airport,dest_airport,total_passengers\na,b,1.5\nb,c,2", WEIGHTED),
        ("person,friend,calls\na,b,1.5\nb,c,2", WEIGHTED),
        ('source,target\n"source","target"', {("source", "target"): 1}),
        ("who whom\n1 2\n2 3", INTEGER_IDS),
        ("source,target,timestamp\na,b,5\nb,c,6", UNWEIGHTED),
        ("source,target\na,b\nsource,target\nb,c", UNWEIGHTED),
        ("a;b;1,5\nb;c;2", WEIGHTED),
        ("a b 1,5\nb c 2,0", WEIGHTED),
        ("a\tb\t1,5\nb\tc\t2", WEIGHTED),
        ('a,b,"1,5"\nb,c,2', WEIGHTED),
        ("a;b;1.234,5", {("a", "b"): 1234.5}),
        ("a,b,\nb,c,", UNWEIGHTED),
        ("a\tb\nb c", UNWEIGHTED),
        ("a\t\tb\nb\tc", UNWEIGHTED),
        (",source,target,weight\n0,a,b,1.5\n1,b,c,2", WEIGHTED),  # pandas
        (",0,1\n0,1,2\n1,2,3", INTEGER_IDS),
        ("0,1\na,b\nb,c", UNWEIGHTED),
        ('"","from","to"\n"1","a","b"\n"2","b","c"', UNWEIGHTED),  # R
        ('"V1" "V2"\n"1" "a" "b"\n"2" "b" "c"', UNWEIGHTED),
        ('"V1","V2"\n"a","b"\n"b","c"', UNWEIGHTED),
        ('"V1" "V2"\n"1" 1 2\n"2" 2 3', INTEGER_IDS),
        ("a b {}\nb c {}", UNWEIGHTED),  # NetworkX
        ("a b {'weight': 1.5, 'x': 'y z'}\nb c {'weight': np.float64(2.0)}", WEIGHTED),
        (f"{1:.18e} {2:.18e}\n{2:.18e} {3:.18e}", INTEGER_IDS),  # NumPy
        ("# FromNodeId\tToNodeId\n1\t2\n2\t3", INTEGER_IDS),
        ("3 5\n" + "1 2\n" * 4 + "2 3", INTEGER_IDS),
        ("a b 2\nb a 3", {("a", "b"): 5}),
        ("10 500\n500 1000000", {(10, 500): 1, (500, 1000000): 1}),
        ("007 7\n7 0x7", {("007", "7"): 1, ("0x7", "7"): 1}),
        ("NA,null\nNew York,Zoë", {("NA", "null"): 1, ("New York", "Zoë"): 1}),
        ('"Smith, J","say ""hi""\nthere"', {("Smith, J", 'say "hi"\nthere'): 1}),
        ("Node 1\tNode 2", {("Node 1", "Node 2"): 1}),
        ("% sym\n1 2 1 1200000000\n2 3 1 1300000000", INTEGER_IDS),
        ("1 2 1 1200000000\n2 3 1 1300000000", INTEGER_IDS),
        ("% bip\n1 1\n1 2", {("left:1", "right:1"): 1, ("left:1", "right:2"): 1}),
        (",a,b,c\na,0,1.5,0\nb,1.5,0,2\nc,0,2,0", WEIGHTED),
        (",1,2,3\n1,0,1,0\n2,1,0,1\n3,0,1,0", INTEGER_IDS),
        (MTX[1:] + "pattern symmetric\n3 3 2\n2 1\n3 2", INTEGER_IDS),
        (MTX + "real symmetric\n%\n3 3 3\n2 1 4\n1 2 4\n3 2 1", {(1, 2): 4, (2, 3): 1}),
        (MTX + "real general\n2 2 2\n2 1 4\n1 2 4", {(1, 2): 4}),
        ('*Vertices 3\n1 "a"\n2 "b" 0.1 0.2\n3 "c"\n*Arcs\n*Edges\n1 2 1.5\n2 3 2', WEIGHTED),
    ],
)
def test_supported_layouts(read_graph, text, expected):
    graph = read_graph(text)
    assert get_edge_weights(graph) == expected
    assert not graph.directed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b 1\n\nb c -1", "line 3: the weight -1 is negative"),
        ("a b NaN\nb c 1", "line 1: the weight NaN is not a finite"),
        ("a b NA\nc d 1", "line 1: the weight 'NA' is not a number"),
        ("a b 1\nb c\nc d 1", "line 2: the weight is missing"),
        ("a b\nb c 4\nc d", "line 2: 3 fields"),
        ("a b\n# note\nc\nd e", "line 3: the target is missing"),
        ("a\nb c\nc d", "line 1"),
        ('source,target\n"a\nb",c\nd,', "line 4"),
        ('a,b\n"c,d\ne,f', "line 2: a quote"),
        ("source,target,calls,minutes\na,b,1,2", "'calls', 'minutes'.*--weight"),
        ("p,q,r\n1,2,3\n2,3,4", "'p', 'q', 'r'.*--source and --target"),
        ("a knows b\nb knows c", "--source and --target"),
        ("1 2 1200000000\n2 3 1300000000", "timestamps"),
        ("a;b;1,234", "line 1.*--decimal"),
        ("a;b;1.5\nb;c;2,5", "line 2.*inconsistent decimal mark"),
        ("person,friend\na,b\nb,c\nc,d", "--header or --no-header"),
        ("a b\n#c d\nb e", "line 2: this may be a comment"),
        ("1E+00,2\n2E+00,3", "like 1E"),
        (",2,3\n2,3,4\n3,4,5", "line 1: the source is missing"),
        ("#REF!,2\n2,3", "line 1: a spreadsheet error"),
        ("", "is empty"),
        ("node,label\n1,5\n2,5", "looks like labels"),
        ("# nothing\n", "is empty"),
        ("source,target\n", "is empty"),
        ("2 2\n0 0.5 0.25\n1 0.1 0.3", "looks like an embedding"),
        ("0 0.5 0.25\n1 0.1 0.3", "looks like an embedding"),
        ("node,x0,x1,x2\n0,0.5,0.25,0.1\n1,0.1,0.3,0.2", "looks like an embedding"),
        ("a b\n".encode("utf-16-le"), "--encoding"),
        (MTX + "pattern general\n90000000 90000000 1\n1 2", "declares 90,000,000 nodes"),
        (MTX + "pattern general\n3 3 5000000000\n1 2", "line 2: declares 5,000,000,000"),
        (MTX + "pattern general\n3 3 1\n1 4", "line 3: node 4"),
        (MTX + "real symmetric\n2 2 2\n1 2 3\n2 1 4", "transposed entry"),
        ("*Vertices 90000000\n*Edges\n1 2", "declares"),
    ],
)
def test_errors_name_the_line_and_cause(read_graph, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(text)


def test_options_resolve_ambiguous_input(read_graph):
    text = "title\nx;p;q;r;s\n9;a;1,500;b;7\n9;b;2,000;c;7"
    options = {"skip": 1, "source": "p", "target": 4, "weight": "q", "decimal": ","}
    assert get_edge_weights(read_graph(text, header=True, **options)) == WEIGHTED
    assert get_edge_weights(read_graph("a b -1\nb c NaN", weight=False)) == UNWEIGHTED
    assert read_graph("from to\na b", header=False).n_nodes == 4
    assert get_edge_weights(read_graph("a:b\nb:c", separator=":")) == UNWEIGHTED
    assert get_edge_weights(read_graph("a: b\nb: a c\nd:", format="adjlist")) == UNWEIGHTED
    assert get_edge_weights(read_graph("0 2\n2 0", format="matrix")) == {(0, 1): 2}
    with pytest.raises(ParameterError, match="header does not apply"):
        read_graph(MTX + "pattern general\n2 2 1\n1 2", header=True)
    with pytest.raises(ParameterError, match="Did you mean 'separator'"):
        read_graph("a b", seperator=" ")


def test_dropped_and_merged_edges_are_logged(read_graph, caplog):
    with caplog.at_level(logging.INFO, "graphscore"):
        assert read_graph("a b\nb a\na a").n_edges == 1
        assert read_graph("a b 1\nb c 0").n_nodes == 3
    assert "dropped 1 loop; merged 1 repeated edge" in caplog.text
    assert "dropped 1 edge of weight 0" in caplog.text


def test_result_is_independent_of_block_size(read_graph, monkeypatch):
    monkeypatch.setattr(rows, "_BLOCK_BYTES", 20)
    lines = "".join(f"{node},{node + 1}\n\n" for node in range(1, 301))
    assert get_edge_weights(read_graph(lines)) == {(node, node + 1): 1 for node in range(1, 301)}
    assert {"7", "007", "a,b"} < set(read_graph(lines + '007,"a,b"').nodes)
    with pytest.raises(InputError, match="line 601"):
        read_graph(lines + "5\n")


def test_compressed_files_directories_and_limits(read_graph, tmp_path):
    assert get_edge_weights(read_graph(gzip.compress(b"a,b\nb,c"), "edges.csv.gz")) == UNWEIGHTED
    with pytest.raises(InputError, match="is a directory"):
        gs.read_graph(tmp_path)
    with pytest.raises(InputError, match="pickle"):
        read_graph(b"\x80\x04", "graph.pkl")
    with pytest.raises(LimitError, match="5,000,000,000 nodes"):
        read_graph(MTX + "pattern general\n5000000000 5000000000 1\n1 2")


@pytest.mark.parametrize("directed", [False, True])
def test_files_written_networkx_graph_and_igraph(tmp_path, directed):
    networkx = pytest.importorskip("networkx")
    graph = gs.Graph.from_edges([("Zoë", "A&B"), ("A&B", "007")], [1.5, 2], directed)
    networkx_graph, igraph_graph = graph.to_networkx(), graph.to_igraph()
    networkx_graph["A&B"]["007"]["weight"] = 2  # an int among floats gets a separate GraphML key
    igraph_graph.vs["id"] = range(3)
    writers = {
        **{
            f"n.{suffix}": getattr(networkx, f"write_{suffix}")
            for suffix in ("gml", "graphml", "gexf", "pajek")
        },
        "i.gml": lambda _, path: igraph_graph.write_gml(path),
        "i.graphml": lambda _, path: graph.to_igraph().write_graphml(path),
        "i.net": lambda _, path: graph.to_igraph().write_pajek(path),
    }
    for name, write in writers.items():
        write(networkx_graph, str(tmp_path / name))
        assert gs.read_graph(tmp_path / name).fingerprint == graph.fingerprint, name
    networkx.write_edgelist(networkx_graph, tmp_path / "n.txt")
    assert gs.read_graph(tmp_path / "n.txt", directed).fingerprint == graph.fingerprint
    networkx.write_adjlist(networkx_graph, tmp_path / "n.adjlist")
    assert get_edge_weights(gs.read_graph(tmp_path / "n.adjlist", directed)) == get_edge_weights(
        graph.unweighted()
    )


def test_matlab_files_include_their_labels(tmp_path):
    network = sparse.csc_array([[0, 2.0, 0], [2, 0, 1], [0, 1, 0]])
    group = sparse.csc_array([[1.0, 1], [0, 0], [0, 1]])
    scipy_io.savemat(tmp_path / "g.mat", {"network": network, "group": group})
    graph = gs.read_graph(tmp_path / "g.mat")
    assert get_edge_weights(graph) == {(0, 1): 2, (1, 2): 1}
    assert list(graph.labels.items()) == [(0, 0), (0, 1), (2, 1)]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("id_scale", [1, -1, 10**12])
def test_unweighted_edges_match_a_set_of_pairs(directed, id_scale):
    pairs = np.random.default_rng(0).integers(30, size=(400, 2)) * id_scale
    expected = {
        tuple(pair if directed else sorted(pair)): 1
        for pair in pairs.tolist()
        if pair[0] != pair[1]
    }
    graph = gs.Graph.from_edges(pd.DataFrame(pairs), directed=directed)
    assert get_edge_weights(graph) == expected
    assert graph.n_edges == len(expected)
    assert graph.adjacency.has_canonical_format
