"""Run `graphscore select` and `graphscore export` from an installed wheel and check the output.

Run this file with the Python interpreter of the environment under test. The commands run in a
temporary directory with an empty kernel cache. Only the standard library is imported here.
"""

import itertools
import json
import math
import os
import random
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

COMMUNITY_COUNT = 4
COMMUNITY_SIZE = 20


def write_edge_list(path: Path) -> dict[str, int]:
    """Write a planted-partition graph as CSV and return the community of each node id."""
    generator = random.Random(0)
    communities = {
        f"node-{index}": index % COMMUNITY_COUNT
        for index in range(COMMUNITY_COUNT * COMMUNITY_SIZE)
    }
    rows = [
        f"{source},{target}\n"
        for source, target in itertools.combinations(communities, 2)
        if generator.random() < (0.5 if communities[source] == communities[target] else 0.02)
    ]
    path.write_text("source,target\n" + "".join(rows))
    return communities


def run_python(directory: Path, *arguments: str | Path) -> str:
    """Run this interpreter in `directory`, without PYTHONPATH, and return its standard output."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["GRAPHSCORE_CACHE"] = str(directory / "cache")
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=directory, env=environment, text=True, timeout=600)


def check_installation(directory: Path) -> None:
    """Check the package's location, the ranking, the report and the exported vectors."""
    package_path = run_python(directory, "-c", "import graphscore; print(graphscore.__file__)")
    assert Path(package_path.strip()).is_relative_to(sysconfig.get_path("purelib")), package_path

    script = Path(sysconfig.get_path("scripts")) / "graphscore"
    communities = write_edge_list(directory / "edges.csv")
    ranking = json.loads(run_python(directory, script, "select", "edges.csv", "--json"))
    assert len({row["algorithm"] for row in ranking}) > 1, ranking
    assert all(0 <= row["proxy"] <= 1 and row["divergence"] >= 0 for row in ranking), ranking
    (recommendation,) = (row for row in ranking if row["recommended"])
    report = (directory / "edges.graphscore" / "report.html").read_text(encoding="utf-8")
    assert recommendation["algorithm"] in report

    run_python(directory, script, "export", "edges.graphscore", "-o", "best.emb")
    header, *rows = map(str.split, (directory / "best.emb").read_text().splitlines())
    assert header == [str(len(communities)), str(recommendation["dimension"])], header
    vectors = {node: [float(value) for value in values] for node, *values in rows}
    assert vectors.keys() == communities.keys()

    distances: dict[bool, list[float]] = {True: [], False: []}
    for source, target in itertools.combinations(vectors, 2):
        is_internal = communities[source] == communities[target]
        distances[is_internal].append(math.dist(vectors[source], vectors[target]))
    distance_ratio = statistics.fmean(distances[True]) / statistics.fmean(distances[False])
    assert distance_ratio < 0.8, f"internal / external mean distance is {distance_ratio}"
    print(
        f"Python {sys.version.split()[0]}: ranked {len(ranking)} candidates and exported "
        f"{recommendation['algorithm']} with dimension {recommendation['dimension']}."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        check_installation(Path(temporary_directory))
