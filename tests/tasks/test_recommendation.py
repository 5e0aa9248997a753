import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import graphscore as gs
from graphscore.errors import InputError, NotApplicableError, ParameterError
from graphscore.graphs.edge_times import get_edge_times
from graphscore.scoring.proxy import ProxyScorer
from graphscore.tasks.pairs import split_edges, split_latest_edges
from graphscore.tasks.recommendation import compute_ranking_metrics
from tests.samples import create_interactions, planted

TABLE = create_interactions()
GRAPH = gs.as_graph(TABLE, bipartite=True)


def encode_sides(graph, dimension, seed):
    return np.eye(dimension)[graph.sides] * graph.n_edges


def compute_reference_metrics(scores, train, test, cutoff, orders):
    values = []
    for order, user in itertools.product(orders, range(len(scores))):
        candidates = [item for item in order if not train[user, item]]
        top = sorted(candidates, key=lambda item: -scores[user, item])[:cutoff]
        gain = sum(test[user, item] / np.log2(rank + 2) for rank, item in enumerate(top))
        ideal = sum(1 / np.log2(rank + 2) for rank in range(min(cutoff, test[user].sum())))
        values.append([test[user, top].sum() / test[user].sum(), gain / ideal])
    return np.mean(values, axis=0)


def test_metrics_average_over_all_orders_of_ties(monkeypatch):
    monkeypatch.setattr("graphscore.tasks.recommendation._BLOCK_ENTRIES", 1)
    rng = np.random.default_rng(0)
    scores, roles = rng.integers(3, size=(40, 5)).astype(float), rng.integers(3, size=(40, 5))
    roles[:, 0] = 1
    train, test, orders = roles == 0, roles == 1, list(itertools.permutations(range(5)))
    matrices = sparse.csr_array(train), sparse.csr_array(test)
    for cutoffs in [1, 3], [2, 9]:
        metrics = compute_ranking_metrics(lambda rows: scores[rows].copy(), *matrices, cutoffs)
        for k in cutoffs:
            expected = compute_reference_metrics(scores, train, test, k, orders)
            assert [metrics[f"recall_{k}"], metrics[f"ndcg_{k}"]] == pytest.approx(expected)


@pytest.mark.parametrize("similarity", ["cosine", "dot", "euclidean"])
def test_task_matches_a_dense_reference(similarity):
    def project(graph, dimension, seed):
        return graph.adjacency @ np.random.default_rng(0).normal(size=(graph.n_nodes, dimension))

    train_graph, _ = split_edges(GRAPH, 0.1, np.random.default_rng(0))
    train = train_graph.adjacency.toarray()[:300, 300:] > 0
    test = (GRAPH.adjacency.toarray()[:300, 300:] > 0) & ~train
    users, items = np.split(project(train_graph, 6, 0), [300])
    scores = users @ items.T if similarity == "dot" else -cdist(users, items, similarity)
    rows = test.any(axis=1)
    expected = compute_reference_metrics(
        scores[rows], train[rows], test[rows], 20, [range(len(items))]
    )
    settings = {"tasks": "recommendation", "similarity": similarity, "cutoffs": 20}
    metrics = gs.evaluate(GRAPH, algorithm=project, dimension=6, **settings)
    assert metrics[["recall_20", "ndcg_20"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("negatives", ["uniform", "degree"])
def test_sides_alone_score_at_chance(negatives):
    tasks = ["links", "recommendation", "reconstruction"]
    metrics = gs.evaluate(
        GRAPH, algorithm=encode_sides, dimension=2, tasks=tasks, negatives=negatives
    )
    assert set(metrics.filter(like="_auc").drop("link_degree_auc")) == {0.5}
    item_count = GRAPH.sides.sum()
    assert metrics["recall_10"] == pytest.approx(10 / (item_count - 10.5), rel=0.01)
    assert metrics["reconstruction"] == pytest.approx(12 / item_count)
    assert metrics["popularity_recall_10"] > 2 * metrics["recall_10"]


def test_proxy_of_sides_equals_that_of_a_constant():
    scorer = ProxyScorer(GRAPH)
    score = scorer.score(encode_sides(GRAPH, 2, 0) / 7)
    assert score == scorer.score(np.ones((GRAPH.n_nodes, 2)))
    assert score.proxy_links == 0.5
    assert scorer.score(gs.embed(GRAPH, "svd", 5).values).proxy < score.proxy - 0.2


def test_time_split_trains_only_on_earlier_edges():
    table = TABLE.assign(day=np.random.default_rng(0).integers(50, size=len(TABLE)))
    table.loc[table["user"] == 0, "day"] = 49
    graph = gs.as_graph(table, bipartite=True, time="day")
    train_graph, test_edges = split_latest_edges(graph, 0.2)
    expected = gs.as_graph(table.query("day <= 40")[["user", "item"]], bipartite=True)
    assert train_graph.to_pandas().equals(expected.to_pandas())
    assert train_graph.edge_times is None
    assert len(test_edges) == (table["day"] > 40).sum()
    edge_counts = []

    def record_edge_count(graph, dimension, seed):
        edge_counts.append(graph.n_edges)
        return encode_sides(graph, dimension, seed)

    gs.evaluate(graph, algorithm=record_edge_count, tasks="recommendation", held_out=0.2)
    assert edge_counts == [len(table), expected.n_edges]


@pytest.mark.parametrize("bipartite", [False, True])
def test_a_repeated_edge_has_its_earliest_time(tmp_path, bipartite):
    rows = ["1,5,2021-03-01,1", "2,5,2020-01-01T10:00Z,1", "1,5,2019-12-31,1", "2,5,2001-01-01,0"]
    (path := tmp_path / "edges.csv").write_text("\n".join(["user,item,when,weight", *rows]))
    frame = pd.read_csv(path)
    frame["when"] = pd.to_datetime(frame["when"], format="ISO8601", utc=True)
    for source in path, frame:
        graph = gs.as_graph(source, time="when", bipartite=bipartite)
        assert get_edge_times(graph, *graph.edges()[:2]).tolist() == [1, 2]
    subgraph = graph.subgraph(np.array([False, True, True]))
    assert get_edge_times(subgraph, *subgraph.edges()[:2]).tolist() == [2]


@pytest.mark.parametrize("directed", [False, True])
def test_training_weights_exclude_rows_after_the_cutoff(tmp_path, directed):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 20, (400, 4)), columns=["user", "item", "day", "weight"])
    graph = gs.as_graph(table, directed, time="day")
    options = {"divergence": False, "workers": 1}
    gs.select(graph, ["svd"], [2], 1, tmp_path / "store", **options)
    stored = gs.open_results(tmp_path / "store").gs.graph()
    subgraph = stored.subgraph(stored.nodes != "left:1")
    for source, rows in (graph, table), (stored, table), (subgraph, table.query("user != 1")):
        train_graph, test_edges = split_latest_edges(source, 0.3)
        cutoff = get_edge_times(source, *test_edges.T).min()
        expected = gs.as_graph(rows[rows["day"] < cutoff].drop(columns="day"), directed)
        pd.testing.assert_frame_equal(train_graph.to_pandas(), expected.to_pandas())
        assert train_graph.edge_history is None
    assert not split_latest_edges(graph.unweighted(), 0.3)[0].weighted


def test_invalid_inputs_raise():
    with pytest.raises(InputError, match="'03/04/2020' is neither a number nor an ISO 8601 date"):
        gs.as_graph(TABLE.assign(when="03/04/2020"), time="when")
    with pytest.raises(ParameterError, match="is an endpoint"):
        gs.as_graph(TABLE, source="user", target="item", time="item")
    with pytest.raises(NotApplicableError, match="same time"):
        graph = gs.as_graph(TABLE.assign(when=1), time="when", bipartite=True)
        gs.evaluate(graph, algorithm="svd", dimension=2, tasks="recommendation")
    with pytest.raises(NotApplicableError, match="bipartite=True"):
        gs.evaluate(planted()[0], algorithm="svd", dimension=2, tasks="recommendation")
    with pytest.raises(NotApplicableError, match="trained on the test edges"):
        gs.evaluate(GRAPH, encode_sides(GRAPH, 2, 0), tasks="recommendation")


def test_a_store_distinguishes_edge_times_and_reuses_vectors(tmp_path):
    recalls, embedding_keys = [], set()
    for seed in 0, 1:
        times = np.random.default_rng(seed).permutation(len(TABLE))
        graph = gs.as_graph(TABLE.assign(when=times), bipartite=True, time="when")
        options = {"tasks": {"names": "recommendation"}, "divergence": False, "workers": 1}
        results = gs.select(graph, ["svd"], [5], 1, tmp_path / "store", **options)
        stored = gs.open_results(tmp_path / "store").gs.graph()
        assert (stored.edge_times != graph.edge_times).nnz == 0
        assert results["recall_10"].item() > 1.5 * results["popularity_recall_10"].item()
        recalls.append(results["recall_10"].item())
        embedding_keys.add(results["embedding"].item())
    assert recalls[0] != recalls[1]
    assert len(embedding_keys) == 1
