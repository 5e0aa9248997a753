from dataclasses import replace

import pandas as pd
import pytest

import graphscore as gs
from tests.samples import planted
from tests.study_helpers import draw_noise, smooth


@pytest.fixture(scope="session")
def graph():
    graph, codes = planted(3, 20)
    labels = pd.Series([f"class {code}" for code in codes], graph.nodes)
    return replace(graph, labels=labels, name="three groups")


@pytest.fixture(scope="session")
def selection_results(graph, tmp_path_factory):
    store = tmp_path_factory.mktemp("selected") / "store"
    tasks = {"names": ["reconstruction"]}
    return gs.select(graph, [smooth, draw_noise], [2, 8], 2, store, tasks=tasks, workers=1)


@pytest.fixture(scope="session")
def sweep_results(tmp_path_factory):
    study = {
        "graphs": {"abcd": {"n": 200, "xi": [0.1, 0.5], "samples": 2}},
        "embeddings": {"algorithms": [smooth, draw_noise], "dimensions": [2, 8], "repeats": 2},
        "score": {"paper": True},
    }
    return gs.run_study(study, tmp_path_factory.mktemp("swept") / "store", workers=1)
