"""Run the authors' LINE, VERSE and Force2Vec programs.

Each runner returns the training seconds, excluding file I/O, and the vectors.
Two of the programs have no seed option, so `seed` permutes the node order instead.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse

import graphscore as gs
from experiments.benchmarks.quality import TimedRun


def _permute_nodes(graph: gs.Graph, seed: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the permuted adjacency matrix, and each node's index in it."""
    order = np.random.default_rng(seed).permutation(graph.n_nodes)
    return graph.adjacency[order][:, order].sorted_indices(), np.argsort(order)


def run_program(program: Path, directory: Path, time_prefix: str, **options: object) -> float:
    """Run `program` in `directory` and return the last number printed after `time_prefix`."""
    arguments = [text for name, value in options.items() for text in (f"-{name}", str(value))]
    process = subprocess.run([program, *arguments], cwd=directory, capture_output=True, check=True)
    return float(re.findall(time_prefix + r"\s*([\d.]+)", process.stdout.decode())[-1])


def read_text_vectors(path: Path, ids: np.ndarray) -> np.ndarray:
    """Read the vectors of `ids` from a word2vec text file, then delete the file."""
    table = pd.read_csv(path, sep=r"\s+", skiprows=1, header=None, index_col=0)
    path.unlink()
    return table.reindex(ids, fill_value=0).to_numpy(np.float32)


def write_xgfs(path: Path, adjacency: sparse.csr_array) -> None:
    """Write the binary CSR format that VERSE, node2vec-c and deepwalk-c read."""
    header = np.array([adjacency.shape[0], adjacency.nnz], np.int64)
    body = np.concatenate([adjacency.indptr[:-1], adjacency.indices]).astype(np.int32)
    path.write_bytes(b"XGFS" + header.tobytes() + body.tobytes())


def run_line(
    program: Path, directory: Path, graph: gs.Graph, seed: int, threads: int, order: int
) -> TimedRun:
    """Run LINE with ten million samples, and divide the CPU time that it prints by `threads`."""
    adjacency, indices = _permute_nodes(graph, seed)
    np.savetxt(directory / "arcs", np.column_stack(sparse.find(adjacency)), "%d")
    options = {"size": 128, "order": order, "samples": 10, "threads": threads}
    seconds = run_program(program, directory, "Total time:", train="arcs", output="out", **options)
    return seconds / threads, read_text_vectors(directory / "out", indices)


def run_verse(program: Path, directory: Path, graph: gs.Graph, seed: int, threads: int) -> TimedRun:
    """Run VERSE with its default of 100,000 steps per node."""
    adjacency, indices = _permute_nodes(graph, seed)
    write_xgfs(directory / "graph", adjacency)
    seconds = run_program(
        program, directory, "Calculations took", input="graph", output="out", threads=threads
    )
    return seconds, np.fromfile(directory / "out", np.float32).reshape(-1, 128)[indices]


def run_force2vec(
    program: Path, directory: Path, graph: gs.Graph, seed: int, threads: int, option: int = 11
) -> TimedRun:
    """Run Force2Vec; `option` is 11 (t-distribution, AVX-512), 9 (sigmoid) or 10 (random walk)."""
    adjacency, indices = _permute_nodes(graph, seed)
    io.mmwrite(directory / "graph.mtx", adjacency, field="pattern", symmetry="symmetric")
    options = {"input": "graph.mtx", "output": "./", "option": option, "threads": threads}
    seconds = run_program(program, directory, "time required:", **options)
    return seconds, read_text_vectors(next(directory.glob("*.embd")), indices + 1)
