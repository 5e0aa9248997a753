"""Run `select` on each labeled graph with a model that was fitted without that graph.

python -m experiments.selection.evaluate

Graphs that `picks.csv` has are skipped, so delete it after a change to `select`.
`released.csv` has what release 0.1.0's `select` gave on the same edge splits: its pick, its best
candidate for each task, and its processor time.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path
from unittest import mock

import pandas as pd

import graphscore as gs
from experiments.quality.graphs import expand_graph_names, load_labeled_graph
from experiments.quality.protocol import EvaluationSplit
from experiments.selection.fit import fit_model
from experiments.selection.measure import LABEL_DRAWS, TABLE_PATH, sample_labels
from graphscore.results import expected_loss
from graphscore.studies import stages

PICKS_PATH = Path(__file__).with_name("picks.csv")
RELEASED_PATH = Path(__file__).with_name("released.csv")


def measure_picks(name: str, candidates: pd.DataFrame) -> list[dict[str, object]]:
    """Return the quality of the pick for each goal, and for a sample of the labels."""
    split = EvaluationSplit.from_graph(load_labeled_graph(name))
    model = fit_model(candidates[candidates["graph"] != name])
    # Only the first run is timed. The others reuse its store, and need no divergence.
    runs: dict[str, dict[str, object]] = {"general": {}}
    runs |= {goal: {"goal": goal, "divergence": False} for goal in model["tasks"]}
    runs["labels"] = {"labels": sample_labels(split.graph, LABEL_DRAWS), "divergence": False}
    rows, qualities = [], {}
    with (
        tempfile.TemporaryDirectory() as store,
        mock.patch.object(expected_loss, "load_loss_model", lambda: model),
        mock.patch.object(stages, "load_loss_model", lambda: model),
    ):
        for run, options in runs.items():
            start = time.process_time()
            results = gs.select(split.graph, store=store, workers=1, progress=False, **options)
            seconds = time.process_time() - start if run == "general" else None
            pick = results.gs.recommendation()
            if pick["embedding"] not in qualities:
                qualities[pick["embedding"]] = split.evaluate(results.gs.embedding().values)
            identity = {"graph": name, "run": run, **pick[["algorithm", "dimension", "has_signal"]]}
            rows.append({**identity, **qualities[pick["embedding"]], "seconds": seconds})
    return rows


def summarize_picks(picks: pd.DataFrame, candidates: pd.DataFrame) -> pd.DataFrame:
    """Return one row per graph that sets each pick beside its references."""
    by_run = {run: rows.set_index("graph") for run, rows in picks.groupby("run")}
    released = pd.read_csv(RELEASED_PATH, index_col="graph")
    node2vec = candidates.query("specification == 'node2vec'").sort_values("dimension")
    node2vec = node2vec.groupby("graph").last()
    best_f1 = pd.concat([candidates, picks]).groupby("graph")["f1"].max()
    columns = {
        "f1": by_run["general"]["f1"],
        "node2vec f1": node2vec["f1"],
        "ami": by_run["general"]["ami"],
        "node2vec ami": node2vec["ami"],
        "auc": by_run["general"]["auc"],
        "node2vec auc": node2vec["auc"],
        "released auc": released["auc"],
        "goal f1": by_run["classification"]["f1"],
        "released best f1": released["best_f1"],
        "goal ami": by_run["clustering"]["ami"],
        "released best ami": released["best_ami"],
        "goal auc": by_run["links"]["auc"],
        "released best auc": released["best_auc"],
        "labels regret": best_f1 - by_run["labels"]["f1"],
        "seconds": by_run["general"]["seconds"],
        "released seconds": released["seconds"],
    }
    table = pd.DataFrame(columns).loc[by_run["general"].index]
    table.loc["mean"] = table.mean()
    return table


def main() -> None:
    """Measure the graphs that `picks.csv` lacks, and print the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["standard"])
    parser.add_argument("--output", type=Path, default=PICKS_PATH)
    options = parser.parse_args()
    logging.getLogger("graphscore").setLevel(logging.ERROR)
    candidates = pd.read_csv(TABLE_PATH)
    rows = pd.read_csv(options.output).to_dict("records") if options.output.exists() else []
    measured = {row["graph"] for row in rows}
    names = [name for name in expand_graph_names(options.graphs) if name not in measured]
    if names:
        gs.select(gs.datasets.load("karate"), progress=False)  # loads the kernels
    for name in names:
        rows += measure_picks(name, candidates)
        pd.DataFrame(rows).to_csv(options.output, index=False, float_format="%.4g")
    print(summarize_picks(pd.DataFrame(rows), candidates).to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
