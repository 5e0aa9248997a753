"""Test `update_embedding` and `graphscore update`."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import ortho_group

import graphscore as gs
from graphscore.cli.main import main
from graphscore.errors import InputError, ParameterError
from graphscore.graphs.node_arrays import create_embedding_array

NODE_COUNT = 600
CLASSES = np.arange(NODE_COUNT) % 3
IS_NEW = np.arange(NODE_COUNT) % 20 == 0
NOISE = np.random.default_rng(0).normal(scale=0.1, size=(NODE_COUNT, 3))
VECTORS = (np.eye(3)[CLASSES] + NOISE).astype(np.float32)


def draw_edges(class_shift=0, seed=0):
    """Draw four arcs from each node to nodes whose class is `class_shift` higher."""
    sources = np.repeat(np.arange(NODE_COUNT), 4)
    steps = 3 * np.random.default_rng(seed).integers(1, NODE_COUNT // 3, len(sources))
    return np.column_stack([sources, (sources + steps + class_shift) % NODE_COUNT])


def select_previous(vectors=VECTORS, nodes=None):
    nodes = gs.Graph.from_edges(draw_edges()).nodes if nodes is None else nodes
    return create_embedding_array(vectors, nodes)[~IS_NEW]


def compute_accuracy(updated):
    return np.mean(updated.values[:NODE_COUNT][IS_NEW].argmax(axis=1) == CLASSES[IS_NEW])


@pytest.mark.parametrize("scale", [np.float32(1e-25), np.float32(1), np.float64(1e25)])
def test_old_nodes_stay_fixed_and_new_nodes_join_their_class(scale):
    previous = select_previous(VECTORS * scale)[::-1].assign_attrs(similarity="dot")
    updated = gs.update_embedding(draw_edges(), previous)
    np.testing.assert_array_equal(updated.sel(node=previous.node), previous)
    assert np.abs(updated.values / scale - np.eye(3)[CLASSES])[IS_NEW].max() < 0.3
    assert updated.status.values.tolist() == np.where(IS_NEW, "new", "fixed").tolist()
    assert updated.attrs == {"similarity": "dot", "drift": 0, "removed_count": 0}


def test_directions_identify_the_class_in_a_cycle_of_classes():
    graph = gs.Graph.from_edges(draw_edges(class_shift=1), directed=True)
    assert compute_accuracy(gs.update_embedding(graph, select_previous())) == 1


def test_weights_outweigh_counts():
    edges = np.vstack([draw_edges(), *(draw_edges(1, seed) for seed in (1, 2))])
    weights = np.where(np.arange(len(edges)) < 4 * NODE_COUNT, 1e6, 1.0)
    updated = gs.update_embedding(gs.Graph.from_edges(edges, weights), select_previous())
    assert np.abs(updated.values - np.eye(3)[CLASSES])[IS_NEW].max() < 0.3


def test_each_side_has_its_own_map():
    graph = gs.Graph.from_edges(draw_edges(), bipartite=True)
    classes = graph.nodes.str.split(":").str[1].astype(int) % 3
    expected = np.eye(3)[(classes + graph.sides) % 3] * (1 + 2 * graph.sides[:, None])
    is_new = np.arange(graph.n_nodes) % 20 == 0
    updated = gs.update_embedding(graph, create_embedding_array(expected, graph.nodes)[~is_new])
    assert (updated.values.argmax(axis=1) == expected.argmax(axis=1)).all()
    np.testing.assert_allclose(updated.values.sum(axis=1), expected.sum(axis=1), rtol=0.2)


def test_chains_components_isolated_and_removed_nodes(caplog):
    chain = [(1, 1000), *((node, node + 1) for node in range(1000, 1100))]
    edges = draw_edges()
    edges = [*edges[(edges != 7).all(axis=1)], *chain, (2000, 2001), (3000, 3001)]
    updated = gs.update_embedding(gs.Graph.from_edges(edges, nodes=[4000]), select_previous())
    assert 7 not in updated.node
    assert updated.attrs["removed_count"] == 1
    assert (updated.loc[1000:1100].values.argmax(axis=1) == CLASSES[1]).all()
    assert updated.node[updated.status == "unanchored"].size == 5
    assert "no path to an old node from 5 new nodes" in caplog.text
    assert gs.find_neighbors(updated, [2000, 3000], k=1)["neighbor"].tolist() == [2001, 3001]
    np.testing.assert_allclose(updated.loc[4000], 1 / 3, atol=0.03)


def test_features_locate_nodes_without_edges():
    edges = draw_edges()
    graph = gs.Graph.from_edges(edges[~IS_NEW[edges].any(axis=1)], nodes=range(NODE_COUNT))
    graph = replace(graph, features=sparse.csr_array(np.eye(3, dtype=np.float32)[CLASSES]))
    assert compute_accuracy(gs.update_embedding(graph, select_previous())) == 1


def test_ids_of_vectors_that_record_their_method_are_never_shifted():
    previous = gs.embed([(0, 1), (1, 2)], "hope", 2)
    updated = gs.update_embedding([(1, 2), (2, 3)], previous)
    assert updated.values[:2].tolist() == previous.values[1:].tolist()
    assert (updated.status.values[-1], updated.attrs["removed_count"]) == ("new", 1)


def test_listed_nodes_move_to_their_current_neighbors():
    previous = select_previous()
    previous.loc[1] = [0, 0, 1]
    updated = gs.update_embedding(draw_edges(), previous, move=[1])
    assert updated.loc[1].values.argmax() == CLASSES[1]
    assert updated.node[updated.drift > 0].values.tolist() == [1]
    assert updated.status.loc[1] == "moved"


def test_neighbors_move_toward_new_nodes():
    edges = [*draw_edges(), *((0, node) for node in range(3, 90, 3)), (0, 1)]
    updated = gs.update_embedding(edges, select_previous(), move="neighbors")
    has_new_neighbor = gs.as_graph(edges).adjacency @ IS_NEW > 0
    np.testing.assert_array_equal(updated.status == "moved", has_new_neighbor & ~IS_NEW)
    np.testing.assert_array_equal(updated.drift > 0, has_new_neighbor & ~IS_NEW)
    assert updated.values[1, 0] > VECTORS[1, 0]


def test_retraining_is_aligned_and_reports_drift():
    retrained = 5 * VECTORS @ ortho_group.rvs(3, random_state=0)
    retrained[1] = retrained[2]
    updated = gs.update_embedding(draw_edges(), select_previous(), retrain=lambda *_: retrained)
    np.testing.assert_allclose(updated[2:], VECTORS[2:], atol=0.01)
    np.testing.assert_allclose(pdist(updated, "cosine"), pdist(retrained, "cosine"), atol=1e-5)
    assert updated.node[updated.drift > 0.5].values.tolist() == [1]
    assert updated.attrs["drift"] == pytest.approx(float(updated.drift.mean()))


def test_trained_on_is_preserved():
    previous = select_previous()
    previous = previous.assign_coords(trained_on=previous.node < 3)[::-1]
    updated = gs.update_embedding(draw_edges(), previous)
    assert updated.node[updated.trained_on].values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"previous": np.eye(3)}, InputError, "no node ids"),
        ({"previous": {"x": [1]}}, InputError, "shares no node"),
        ({"move": "all"}, ParameterError, "move must be"),
        ({"move": [9]}, InputError, "no nodes 9"),
        ({"move": [0, 1]}, ParameterError, "every old node"),
        ({"move": [0], "retrain": "hope"}, ParameterError, "mutually exclusive"),
        ({"retrain": True}, ParameterError, "name the method"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, error, message):
    with pytest.raises(error, match=message):
        gs.update_embedding([(0, 1), (1, 2)], **{"previous": {0: [1], 1: [2]}} | arguments)


def test_commands_read_a_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = gs.datasets.load("karate")
    old_graph = graph.subgraph(np.arange(34) != 11)
    results = gs.select(old_graph, ["hope"], [4], 1, "store", progress=False)
    previous = results.gs.embedding()

    def run_command(arguments):
        return CliRunner().invoke(main, arguments.split())

    assert "33 fixed, 1 new" in run_command("update karate store -o new.npy").stderr
    np.testing.assert_array_equal(gs.read_embedding("new.npy").drop_sel(node=11), previous)
    assert "1 moved" in run_command("update karate new.npy --move 3 -o moved.csv").stderr
    assert "mean drift" in run_command("update karate store --retrain -o aligned.csv").stderr
    for arguments in (
        "store -o store/cells.parquet",
        "new.npy -o new.npy",
        "store -a hope -o new.csv",
    ):
        assert run_command(f"update karate {arguments}").exit_code == 2
    table = gs.find_neighbors("store", 0, k=34, exclude_edges=True)
    assert len(table) == 32 - old_graph.adjacency[[0]].nnz


def test_ids_that_differ_by_one_are_aligned_in_order():
    previous = {node: [float(node), 1.0] for node in range(4)}
    updated = gs.update_embedding([(1, 2), (2, 3), (3, 4)], previous)
    assert updated.values.tolist() == list(previous.values())
    assert updated.attrs["removed_count"] == 0


def test_a_zero_vector_is_folded_in_once_its_node_has_edges():
    graph = gs.Graph.from_edges([("a", "b"), ("b", "c")], nodes=["d"])
    previous = {"a": [1.0, 0.0], "b": [0.0, 1.0], "c": [0.0, 0.0], "d": [0.0, 0.0]}
    updated = gs.update_embedding(graph, previous)
    assert updated.status.values.tolist() == ["fixed", "fixed", "moved", "fixed"]
    assert updated.values.any(axis=1).tolist() == [True, True, True, False]
