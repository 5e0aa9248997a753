"""The stored diagnostics of a cell's divergence."""

import json

import numpy as np
import xarray as xr

from graphscore.errors import NotApplicableError, ParameterError, StoreError
from graphscore.logging_utils import logger
from graphscore.scoring.divergence.diagnostics import Diagnostics
from graphscore.scoring.metric import GraphInput
from graphscore.scoring.metrics.divergence import DivergenceMetric
from graphscore.store import artifacts
from graphscore.store.checksums import DamagedFileError
from graphscore.store.store import Store

_LOAD_SECONDS_PER_EDGE = 1e-6


def load_diagnostics(
    results: xr.Dataset, cell_key: str, max_seconds: float | None = None
) -> Diagnostics:
    """Return the diagnostics of the cell `cell_key`.

    Format 1 did not store diagnostics. For its cells, and if the file is damaged, they are
    computed from the stored vectors, unless the estimated time exceeds `max_seconds`.
    """
    if "store" not in results.attrs:
        raise StoreError("these results have no store; pass store=... to save the diagnostics")
    store = Store.open(results.attrs["store"])
    if not (is_match := results["cell"].values == cell_key).any():
        raise ParameterError(f"the results have no cell with cell_key={cell_key!r}")
    index = np.unravel_index(np.argmax(is_match), is_match.shape)
    if "divergence" not in results or np.isnan(results["divergence"].values[index]):
        raise NotApplicableError("the divergence of this embedding was not computed")
    if key := results["diagnostics"].values[index]:
        try:
            return Diagnostics.from_arrays(artifacts.load_diagnostics(store, key))
        except DamagedFileError as error:
            logger.warning(f"{error.description}; recomputing it")
    cell = results.isel(dict(zip(results["cell"].dims, index, strict=True)))
    return _compute_diagnostics(store, cell, max_seconds)


def _compute_diagnostics(store: Store, cell: xr.Dataset, max_seconds: float | None) -> Diagnostics:
    study, graph_key = json.loads(cell.attrs["study"]), cell["graph_key"].item()
    if not artifacts.has_embedding(store, cell["embedding"].item()):
        raise StoreError("the store has no embeddings, as the study set keep = false")
    metric = DivergenceMetric(
        **{name: study["score"][name] for name in DivergenceMetric.model_fields}
    )
    n_nodes, n_edges = (artifacts.count_rows(store, graph_key, name) for name in ("nodes", "edges"))
    seconds = metric.estimate_seconds(n_nodes, n_edges, cell["dimension"].item())
    seconds += _LOAD_SECONDS_PER_EDGE * n_edges
    if max_seconds is not None and seconds > max_seconds:
        raise NotApplicableError(
            f"the store has no diagnostics, and computing them takes about {seconds:,.0f} s; "
            "`graphscore score --explain` prints them"
        )
    communities = np.array(artifacts.load_partition(store, cell["partition_key"].item()))
    scorer, directed = metric.prepare(
        GraphInput(artifacts.load_graph(store, graph_key), communities, study["seed"])
    )
    vectors = artifacts.load_embedding(
        store, cell["embedding"].item(), [cell["checksum"].item()]
    ).values
    return Diagnostics.from_score(scorer.score(vectors), directed)
