import json
from pathlib import Path

import numpy as np
import pytest

import graphscore as gs
from graphscore.graphs import paths

CONFIG = {
    "seed": "42",
    "n": "1000",
    "t1": "3",
    "d_min": "5",
    "d_max": "50",
    "d_max_iter": "1000",
    "t2": "2",
    "c_min": "50",
    "c_max": "200",
    "c_max_iter": "1000",
    "xi": "0.2",
    "islocal": "false",
    "isCL": "false",
    "nout": "0",
    "degreefile": "deg.dat",
    "communitysizesfile": "cs.dat",
    "communityfile": "com.dat",
    "networkfile": "edge.dat",
}


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_config(**overrides):
    table = {key: value for key, value in (CONFIG | overrides).items() if value is not None}
    Path("abcd.toml").write_text("".join(f'{key} = "{value}"\n' for key, value in table.items()))
    return "abcd.toml"


def test_generate_cluster_and_describe(cli):
    result = cli("abcd", "-n", 400, "--xi", 0.1, "-o", "g.txt", "--communities", "c.csv", "--json")
    graph, planted = gs.abcd(n=400, xi=0.1)
    assert gs.read_graph("g.txt").fingerprint == graph.fingerprint
    assert gs.read_communities("c.csv").tolist() == planted.tolist()
    assert json.loads(result.stdout)["edges"] == graph.n_edges

    assert cli("cluster", "g.txt", "-o", "detected.csv").stdout == ""
    assert gs.read_communities("detected.csv").tolist() == planted.tolist()
    Path("printed.tsv").write_text(cli("cluster", "g.txt").stdout)
    assert gs.read_communities("printed.tsv").tolist() == planted.tolist()
    high_resolution = json.loads(
        cli("cluster", "g.txt", "--resolution", 9, "--seed", 2, "--json").stdout
    )
    assert list(high_resolution["membership"].values()) == gs.ecg(graph, 2, resolution=9).tolist()

    assert json.loads(cli("stats", "g.txt", "--json").stdout) == gs.stats(graph)
    assert f"{graph.n_edges:,}" in cli("stats", "g.txt").stdout


def test_stats_marks_estimates(cli, monkeypatch):
    monkeypatch.setattr(paths, "_EXACT_WORK", 0)
    Path("g.txt").write_text("1 2\n2 3\n3 4\n")
    assert "at least 3" in cli("stats", "g.txt").stdout
    assert "±" not in cli("stats", "g.txt", "--exact").stdout


def test_explicit_sequences(cli):
    Path("d.txt").write_text("3\n4\n" * 20)
    cli("abcd", "--degrees", "d.txt", "--community-sizes", "25,15", "-o", "g.parquet")
    assert np.diff(gs.read_graph("g.parquet").adjacency.indptr).tolist() == [3, 4] * 20


def test_writes_the_reference_generators_files(cli):
    assert cli("abcd", write_config(nout="20")).exit_code == 0
    degrees, sizes = np.loadtxt("deg.dat", int), np.loadtxt("cs.dat", int)
    members, edges = (np.loadtxt(name, int, delimiter="\t") for name in ("com.dat", "edge.dat"))
    assert edges.tolist() == sorted(edges.tolist())
    assert np.all(edges[:, 0] < edges[:, 1])
    assert np.bincount(edges.ravel()).tolist() == [0, *sorted(degrees, reverse=True)]
    assert members[:, 0].tolist() == list(range(1, 1001))
    assert np.bincount(members[:, 1]).tolist() == [0, 20, *sorted(sizes[1:], reverse=True)]
    assert sizes[0] == 20


def test_every_config_key_is_passed_to_the_model(cli):
    cli("abcd", write_config(xi=None, mu="0.3", islocal="true", isCL="true"))
    bounds = {"max_degree": 50, "min_community": 50, "max_community": 200}
    graph, _ = gs.abcd(
        n=1000, gamma=3, beta=2, mu=0.3, variant="local", model="chung-lu", seed=42, **bounds
    )
    assert np.array_equal(np.loadtxt("edge.dat").T - 1, graph.edges()[:2])


def test_empty_seed_is_generated_and_logged(cli):
    seed = cli("abcd", write_config(seed="")).stderr.split()[-1]
    first_edges = Path("edge.dat").read_text()
    cli("abcd", write_config(seed=seed))
    assert Path("edge.dat").read_text() == first_edges


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dmax": "3"}, "Did you mean 'd_max'"),
        ({"d_min": "60"}, "d_min (60) is above d_max"),
        ({"t1": "steep"}, "t1"),
        ({"isCL": "perhaps"}, "isCL"),
        ({"mu": "0.1"}, "xi or mu"),
        ({"networkfile": None}, "networkfile"),
        ({"networkfile": "abcd.toml"}, "also an input"),
        ({"networkfile": "deg.dat"}, "two different outputs"),
        ({"n": '"'}, "TOML"),
    ],
)
def test_invalid_config_writes_nothing(cli, overrides, message):
    result = cli("abcd", write_config(**overrides))
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["abcd.toml"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("abcd", "-o FILE"),
        ("abcd some.toml --seed 0", "--seed cannot be combined with CONFIG"),
        ("abcd --degrees g.txt -o g.txt", "also an input"),
        ("cluster g.txt -o g.txt", "also an input"),
        ("cluster g.txt --ensemble-size 0", "ensemble_size"),
        ("stats missing.txt", "does not exist"),
    ],
)
def test_invalid_arguments(cli, arguments, message):
    Path("g.txt").write_text("1 2\n")
    result = cli(*arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr
    assert Path("g.txt").read_text() == "1 2\n"
