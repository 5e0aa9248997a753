"""The `graphscore score` command."""

import json
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import graphscore as gs
from graphscore.cli.score import score_embeddings
from graphscore.scoring.divergence.scorer import ScoreOptions
from tests.samples import planted
from tests.scoring.dense import create_community_vectors

GRAPH, COMMUNITIES = planted()
GOOD, POOR = (
    pd.DataFrame(create_community_vectors(COMMUNITIES, noise=noise), GRAPH.nodes)
    for noise in (0.3, 3)
)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gs.write_graph(GRAPH, "g.csv")
    np.savetxt("c.txt", COMMUNITIES, "%d")
    for name, vectors in {"good": GOOD, "poor": POOR, "part": GOOD[10:]}.items():
        vectors.to_csv(f"{name}.emb", sep=" ", header=False)


def test_table_and_json(cli, files):
    result = cli("score", "g.csv", "poor.emb", "good.emb")
    assert [line.split()[:2] for line in result.stdout.splitlines()[1:]] == [
        ["1", "good.emb"],
        ["2", "poor.emb"],
    ]
    assert "using the exact score" in result.stderr
    best, _ = json.loads(cli("score", "g.csv", "poor.emb", "good.emb", "--json").stdout)
    assert (best["rank"], best["embedding"]) == (1, "good.emb")
    summary = gs.score(GRAPH, GOOD).summary()
    assert {name: best[name] for name in summary} == pytest.approx(summary)


def test_ties_and_explanations(cli, files):
    np.save("copy.npy", gs.read_embedding("good.emb"))
    output = cli("score", "g.csv", "good.emb", "copy.npy", "--explain").stdout
    assert output.count("=1") == output.count("largest contributions by community") == 2
    (row,) = json.loads(cli("score", "g.csv", "good.emb", "--explain", "--json").stdout)
    assert row["curve"][0] == {"alpha": 0, "divergence": row["baseline"]}
    assert sum(community["nodes"] for community in row["communities"]) == 120


def test_reference_implementation_flags(cli, files):
    reference_flags = (
        "-g g.csv -e good.emb -c c.txt -d --split-global --samples-local 200 --force-exact"
    )
    native_flags = "g.csv good.emb --communities c.txt --directed --split --local-samples 200"
    result, native_result = (
        cli("score", *flags.split(), "--seed", 3, "--json")
        for flags in (reference_flags, native_flags)
    )
    assert result.stdout == native_result.stdout
    expected = gs.score(
        gs.read_graph("g.csv", True), GOOD, COMMUNITIES, split=True, seed=3, local_samples=200
    )
    assert json.loads(result.stdout)[0]["local"] == pytest.approx(expected.local)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("g.csv good.emb -l 200", "--method sampled"),
        ("g.csv good.emb -l", "--method sampled"),
        ("g.csv good.emb -f 2", "--method sampled"),
        ("g.csv good.emb -m rss", "--method sampled"),
        ("g.csv", "at least one embedding"),
        ("-e good.emb -e poor.emb", "pass a graph"),
        ("g.csv absent.emb", "absent.emb"),
        ("g.csv part.emb", "--common-nodes"),
        ("g.csv good.emb --force-exact --method sampled", "contradict"),
        ("g.csv good.emb -d --undirected", "contradict"),
        ("g.csv good.emb --threads 0", "threads"),
    ],
)
def test_invalid_arguments_are_rejected(cli, files, arguments, message):
    result = cli("score", *arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_options_match_score_options():
    """The command repeats these values, because importing `ScoreOptions` would slow `--help`."""
    options = {option.name: option for option in score_embeddings.params}
    fields = ScoreOptions.model_fields
    assert set(fields) <= set(options)
    for name in ("convention", "method"):
        assert tuple(options[name].type.choices) == get_args(fields[name].annotation)
    for name in ("convention", "seed"):
        assert options[name].default == fields[name].default
    for name in ("tolerance", "memory", "local_samples"):
        assert f"Default: {fields[name].default:,g}." in options[name].help
