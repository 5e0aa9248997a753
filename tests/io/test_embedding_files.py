import io

import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.errors import InputError, LimitError
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.io.coercion import as_vectors, get_coverage_mask

GRAPH = gs.Graph.from_edges([(1, 2), (2, 3)])
VALUES = np.array([[0.5, -1.25], [2.5, 0.125], [-3.5, 4.75]], np.float32)
ROWS = "3 -3.5 4.75\n1 0.5 -1.25\n2 2.5 0.125\n"
ROWS_WITHOUT_IDS = "0.5 -1.25\n2.5 0.125\n-3.5 4.75\n"
FRAME = pd.DataFrame(VALUES, [1, 2, 3])


def format_with_savetxt(array):
    np.savetxt(text := io.StringIO(), array)
    return text.getvalue()


def encode_binary_word2vec(terminator):
    rows = [b"%d " % (row + 1) + VALUES[row].tobytes() + terminator for row in (2, 0, 1)]
    return b"3 2\n" + b"".join(rows)


@pytest.fixture
def read_vectors(tmp_path):
    def read_vectors(text, name="vectors.txt", graph=GRAPH):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return as_vectors(tmp_path / name, graph)

    return read_vectors


@pytest.mark.parametrize(
    "text",
    [
        "3 2\n" + ROWS,
        "\ufeff3 2\r\n" + ROWS.replace("\n", " \r\n"),
        "# comment\n3 2\n" + ROWS,
        "4 2\n</s> 0.1 0.1\n" + ROWS,
        "3 2\n" + ROWS_WITHOUT_IDS,
        ROWS,
        ROWS.replace(" ", ";").replace(".", ","),
        "3\t-3.5 4.75\n1\t0.5 -1.25\n2\t2.5 0.125\n",
        "Title\nnode,x,y\n" + ROWS.replace(" ", ","),
        '"V1" "V2"\n' + ROWS,
        "2 -3.5 4.75\n0 0.5 -1.25\n1 2.5 0.125\n",
        "3.0 -3.5 4.75\n1.0 0.5 -1.25\n2.0 2.5 0.125\n",
        ROWS_WITHOUT_IDS,
        FRAME[::-1].to_csv(),
        FRAME.to_csv(index=False),
        FRAME[::-1].to_csv(index_label="id", sep="\t"),
        FRAME[::-1].reset_index(names="node").to_csv(),
        FRAME[::-1].reset_index().to_csv(),
        FRAME.assign(node=[1, 2, 3])[::-1].to_csv(index=False),
        format_with_savetxt(VALUES),
        format_with_savetxt(np.column_stack([[3, 2, 1], VALUES[::-1]])),
        encode_binary_word2vec(b""),
        encode_binary_word2vec(b"\n"),
    ],
)
def test_supported_layouts(read_vectors, text):
    assert np.array_equal(read_vectors(text), VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + "1 0.1 0.2", "line 4: node 1 already has a vector"),
        (ROWS + "4 0.1", "line 4: .* 2 fields"),
        (ROWS + "4 0.1 0.2 0.3", "line 4: 4 fields"),
        (ROWS.replace("2.5", "nan"), "line 3: the value nan"),
        (ROWS.replace("4.75", "-inf"), "line 1: the value -inf"),
        ("4 2\n" + ROWS, "line 1: the header declares 4 vectors"),
        ("3 3\n" + ROWS, "line 1: the header declares 3 vectors of dimension 3"),
        ("9000000000 2\n" + ROWS, "line 1: the header declares 9,000,000,000"),
        (b"9000000000" + encode_binary_word2vec(b"")[1:], "declares 9,000,000,000"),
        (encode_binary_word2vec(b"")[:-3], "declares"),
        (ROWS_WITHOUT_IDS + "0.5 0.5", "4 rows and no node ids"),
        ("1 0.5 0.5\n3 0.5 0.5", "no vector for 1 node with edges: 2"),
        ("x 0.5 0.5\ny 0.5 0.5", "shares no node"),
    ],
)
def test_errors_name_the_line_and_cause(read_vectors, text, message):
    with pytest.raises(InputError, match=message):
        read_vectors(text)


def test_integer_columns_are_not_parsed_as_ids(read_vectors):
    assert np.array_equal(read_vectors("1 0 0\n0 1 0\n0 0 1"), np.eye(3))


def test_text_preserves_double_precision(read_vectors):
    assert read_vectors("100000000.5\n100000001.5\n0.1")[1, 0] == 100000001.5


def test_raw_float32_takes_its_shape_from_the_graph(read_vectors):
    assert np.array_equal(read_vectors(VALUES.tobytes(), "verse.bin"), VALUES)
    with pytest.raises(InputError, match="not raw float32 rows for 3 nodes"):
        read_vectors(VALUES.tobytes()[4:], "verse.bin")


def test_npy_rejects_oversized_shapes_and_pickles(read_vectors):
    header = {"descr": "<f4", "fortran_order": False, "shape": (4_000_000_000, 128)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    with pytest.raises(InputError, match="declares shape"):
        read_vectors(file.getvalue(), "huge.npy")
    np.save(file := io.BytesIO(), np.array([{}], object))
    with pytest.raises(InputError, match="pickle"):
        read_vectors(file.getvalue(), "objects.npy")
    with pytest.raises(LimitError):
        as_vectors(np.ones((3, 9000)), GRAPH)


def test_isolated_nodes_need_no_vector():
    graph = gs.Graph.from_edges([(1, 2), (2, 3)], nodes=[9])
    assert np.array_equal(as_vectors(FRAME, graph), [*VALUES, [0, 0]])
    assert get_coverage_mask(FRAME, graph).tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    "embedding",
    [
        VALUES,
        VALUES.tolist(),
        FRAME[::-1],
        FRAME.reset_index(drop=True),
        FRAME[::-1].reset_index(names="node"),
        pd.DataFrame({"id": ["3", "2", "1"], "vector": list(VALUES[::-1])}),
        {"3": VALUES[2], "1": VALUES[0], "2": VALUES[1]},
        create_embedding_array(VALUES[::-1], pd.Index([3, 2, 1])).T,
    ],
)
def test_supported_objects(embedding):
    assert np.array_equal(as_vectors(embedding, GRAPH), VALUES)


@pytest.mark.parametrize(
    "invalid", [None, 3, {}, [[1], [1, 2], [3]], VALUES[0], VALUES * np.nan, GRAPH]
)
def test_invalid_objects_are_rejected(invalid):
    with pytest.raises(InputError):
        as_vectors(invalid, GRAPH)


@pytest.mark.parametrize("is_binary", [False, True])
def test_gensim_round_trip(tmp_path, is_binary):
    models = pytest.importorskip("gensim.models")
    keyed_vectors = models.KeyedVectors(2)
    keyed_vectors.add_vectors(["3", "2", "1"], VALUES[::-1])
    keyed_vectors.save_word2vec_format(str(tmp_path / "gensim"), binary=is_binary)
    assert np.array_equal(as_vectors(keyed_vectors, GRAPH), VALUES)
    assert np.array_equal(as_vectors(tmp_path / "gensim", GRAPH), VALUES)
    gs.write_embedding(FRAME, path := tmp_path / ("output.bin" if is_binary else "output.emb"))
    assert np.array_equal(
        keyed_vectors.load_word2vec_format(str(path), binary=is_binary).vectors, VALUES
    )


def test_zarr_with_a_missing_chunk_is_rejected(tmp_path):
    gs.write_embedding(FRAME, tmp_path / "e.zarr")
    (tmp_path / "e.zarr/vectors/c/0/0").unlink()
    with pytest.raises(InputError, match="chunks are missing"):
        gs.read_embedding(tmp_path / "e.zarr")


@pytest.mark.parametrize("name", ["e.emb", "e.npy", "e.zarr"])
def test_trained_on_round_trips(tmp_path, name):
    gs.write_embedding(create_embedding_array(VALUES, GRAPH.nodes, np.array([1])), tmp_path / name)
    assert gs.read_embedding(tmp_path / name).trained_on.values.tolist() == [False, True, False]
    gs.write_embedding(FRAME, tmp_path / name)
    assert "trained_on" not in gs.read_embedding(tmp_path / name).coords
