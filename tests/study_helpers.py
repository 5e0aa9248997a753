"""A study builder, and fast test algorithms that worker processes can import."""

import os
import signal
import time
from pathlib import Path

import numpy as np


def create_study(graphs, algorithms=None, dimensions=(4,), **embeddings):
    graphs = graphs if isinstance(graphs, dict) else {"files": [graphs]}
    table = {"algorithms": algorithms or [smooth], "dimensions": dimensions, **embeddings}
    return {"graphs": graphs, "embeddings": table}


def smooth(graph, dimension, seed, steps=3):
    vectors = np.random.default_rng(seed).normal(size=(graph.n_nodes, dimension))
    degrees = np.maximum(graph.adjacency.sum(axis=1), 1)[:, None]
    for _ in range(steps):
        vectors = (vectors + graph.adjacency @ vectors / degrees) / 2
    return vectors


def draw_noise(graph, dimension, seed):
    return smooth(graph, dimension, seed, steps=0)


def record_call(graph, dimension, seed):
    """Call `smooth`, and write the process id to a new file in $CALLS."""
    Path(os.environ["CALLS"], f"{seed}-{time.time_ns()}").write_text(str(os.getpid()))
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return smooth(graph, dimension, seed)


def raise_error(graph, dimension, seed):
    if "IS_FIXED" not in os.environ:
        raise ZeroDivisionError("injected failure")
    return smooth(graph, dimension, seed)


def sleep_forever(graph, dimension, seed):
    time.sleep(600)


def kill_process(graph, dimension, seed):
    os.kill(os.getpid(), signal.SIGKILL)


def stop_process_once(graph, dimension, seed, marker=""):
    """Send SIGSTOP to this process, unless an earlier call has created the file `marker`."""
    if not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGSTOP)
    return smooth(graph, dimension, seed)
