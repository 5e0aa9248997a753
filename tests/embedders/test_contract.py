import ast
import inspect
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.embedders.core import contract, registry
from graphscore.errors import FitError, InputError, MissingExtraError, ParameterError
from tests.samples import planted


@pytest.mark.parametrize("check", contract.CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", registry.list_builtin_names())
def test_contract(name, check):
    try:
        check(registry.make_embedder(name))
    except MissingExtraError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", registry.list_builtin_names())
def test_every_parameter_is_documented(name):
    embedder_type, documented = type(registry.make_embedder(name)), set()
    for base in filter(lambda base: issubclass(base, gs.Embedder), embedder_type.__mro__):
        for field, docstring in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(docstring, ast.Expr):
                documented.add(field.target.id)
    assert set(embedder_type.model_fields) - documented == set()


@pytest.mark.parametrize("name", registry.list_builtin_names())
def test_search_space_has_only_valid_values(name):
    for parameter, domain in registry.make_embedder(name).search_space.items():
        for value in domain if isinstance(domain, list) else (domain.low, domain.high):
            assert getattr(registry.make_embedder(name, **{parameter: value}), parameter) == value


def project_randomly(graph, dimension, seed, scale=1.0):
    noise = np.random.default_rng(seed).normal(size=(graph.n_nodes, dimension))
    return scale * (graph.adjacency @ noise)


def draw_unseeded(graph, dimension, seed):
    return np.random.default_rng().normal(size=(graph.n_nodes, dimension))


def test_contract_applies_to_functions():
    contract.check_embedder(project_randomly, scale=2)
    with pytest.raises(AssertionError, match="same seed"):
        contract.check_embedder(draw_unseeded)


def test_labeled_function_output_is_aligned_by_id():
    graph, _ = planted()

    def project_in_reverse_order(graph, dimension, seed):
        return pd.DataFrame(project_randomly(graph, dimension, seed), index=graph.nodes)[::-1]

    assert gs.embed(graph, project_in_reverse_order, 4).equals(gs.embed(graph, project_randomly, 4))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda g, d, s: np.full((g.n_nodes, d), np.nan), FitError, "diverged"),
        (lambda g, d, s: np.ones((3, d)), InputError, "shape"),
        (lambda g: None, ParameterError, "graph, dimension, seed"),
        ("node2vek", ParameterError, "Did you mean 'node2vec'"),
    ],
)
def test_invalid_algorithms_raise(function, error, message):
    with pytest.raises(error, match=message):
        gs.embed(planted()[0], function, 4)


def test_plugin_is_loaded_from_entry_point(tmp_path, monkeypatch):
    info = tmp_path / "extra_methods-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: extra-methods\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[graphscore.embedders]\nflat = extra_methods:flat\n")
    (tmp_path / "extra_methods.py").write_text(
        "def flat(graph, dimension, seed):\n    return [[7.0] * dimension] * graph.n_nodes\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "flat" in gs.algorithm_names()
    assert (gs.embed(planted()[0], "flat", 3) == 7).all()
