"""Runs the public implementations of the walk methods. Each gives seconds and vectors."""

from pathlib import Path

import numpy as np

from experiments.benchmarks.direct_peers import Run, reported_seconds, text_vectors
from experiments.benchmarks.harness import whole_process
from graphscore.embedders.walks.corpus import Corpus
from graphscore.embedders.walks.walker import create_uniform_walker
from graphscore.graphs.graph import Graph

_KARATECLUB = """
import sys, time, networkx, numpy, karateclub
graph = networkx.read_edgelist("edges", nodetype=int)
model = karateclub.GEMSEC(clusters=int(sys.argv[1]), seed=int(sys.argv[2]))
start = time.perf_counter()
model.fit(graph)
print(time.perf_counter() - start)
numpy.save("out", [model.get_memberships()[node] for node in range(len(graph))])
"""
_GENSIM = """
import sys, time, numpy
from gensim.models import Word2Vec
walks = numpy.load("walks.npy").tolist()
model = Word2Vec(vector_size=128, window=10, sg=1, min_count=0, workers=1, seed=int(sys.argv[1]))
model.build_vocab(walks)
start = time.perf_counter()
model.train(walks, total_examples=len(walks), epochs=1)
print(time.perf_counter() - start)
numpy.save("out", model.wv.vectors[numpy.argsort(model.wv.index_to_key)])
"""


def gensim(python: Path, scratch: Path, graph: Graph, seed: int) -> Run:
    """Training alone, on one thread, from walks that it is handed."""
    corpus = Corpus(create_uniform_walker(graph), graph.n_nodes, 10, 80, seed)
    np.save(
        scratch / "walks",
        np.vstack([corpus.sample_paths(batch) for batch in corpus.iter_batches()]),
    )
    return _run_script(python, scratch, _GENSIM, seed)


def xgfs(program: Path, scratch: Path, graph: Graph, seed: int, threads: int = 1) -> Run:
    """node2vec-c or deepwalk-c with 10 walks of 80; training alone."""
    offsets, targets, _ = graph.arcs
    parts = np.int64([graph.n_nodes, len(targets)]), np.int32(offsets[:-1]), targets
    (scratch / "graph").write_bytes(b"XGFS" + b"".join(part.tobytes() for part in parts))
    options = {"input": "graph", "output": "out", "nwalks": 10, "seed": seed + 1}
    seconds = reported_seconds(program, scratch, "Calculations took", threads=threads, **options)
    return seconds, np.fromfile(scratch / "out", np.float32).reshape(-1, 128)


def struc2vec(program: Path, scratch: Path, graph: Graph) -> Run:
    """The whole process, with its three optimisations and two workers."""
    _write_edges(scratch, graph)
    options = "--input edges --output out --OPT1 1 --OPT2 1 --OPT3 1 --until-layer 6 --workers 2"
    seconds, _, _ = whole_process([program, *options.split()], cwd=scratch)
    return seconds, text_vectors(scratch / "out", np.arange(graph.n_nodes))


def harp(program: Path, scratch: Path, graph: Graph, model: str) -> Run:
    """The whole process, on every core."""
    _write_edges(scratch, graph)
    options = f"--format edgelist --input edges --output out --model {model}"
    seconds, _, _ = whole_process([program, *options.split()], cwd=scratch)
    return seconds, np.load(scratch / "out.npy")


def sine(program: Path, scratch: Path, graph: Graph, millions: int) -> Run:
    assert graph.features is not None
    lines = [f"{graph.n_nodes} {graph.features.shape[1]}"]
    for node in range(graph.n_nodes):
        links, features = graph.adjacency[[node]], graph.features[[node]]
        lines += [f"{node} {links.nnz}", *map(str, links.indices), str(features.nnz)]
        lines += map("{} {}".format, features.indices, features.data.astype(int), strict=True)
    (scratch / "graph").write_text("\n".join(lines))
    options = {"graph": "graph", "output": "out", "time": "time", "size": 128, "samples": millions}
    seconds = reported_seconds(program, scratch, "Total time:", **options)
    return seconds, np.loadtxt(scratch / "out")


def gemsec(python: Path, scratch: Path, graph: Graph, clusters: int, seed: int) -> Run:
    """karateclub's, which gives clusters here. `python` runs an environment that has it."""
    _write_edges(scratch, graph)
    return _run_script(python, scratch, _KARATECLUB, clusters, seed)


def _run_script(python: Path, scratch: Path, script: str, *arguments: int) -> Run:
    """The script prints its seconds and saves its result as `out`."""
    _, _, seconds = whole_process([python, "-c", script, *arguments], cwd=scratch)
    return float(seconds), np.load(scratch / "out.npy")


def _write_edges(scratch: Path, graph: Graph) -> None:
    np.savetxt(scratch / "edges", np.column_stack(graph.edges()[:2]), "%d")
