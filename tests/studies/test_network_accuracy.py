import pytest

import graphscore as gs
from graphscore.embedders.core.contract import add_test_attributes
from graphscore.embedders.gcn import GCN
from tests.samples import planted
from tests.study_helpers import smooth


def test_a_study_records_the_accuracy_that_fit_returns():
    pytest.importorskip("torch_geometric")
    graph, method = add_test_attributes(planted()[0]), GCN(epochs=5, device="cpu")
    results = gs.select(graph, [method, smooth], [4], 1, test_accuracy=True, divergence=False)
    cell = results.sel(algorithm="gcn")
    assert cell["test_accuracy"].item() == method.fit(graph, 4, cell["seed"].item()).test_accuracy
    assert results["test_accuracy"].sel(algorithm="smooth").isnull().all()
    assert (results["status"] == "ok").all()
