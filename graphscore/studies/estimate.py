"""The cost of a study, estimated without running it."""

import pandas as pd

from graphscore.io.types import PathLike
from graphscore.store.store import MARKER, Store
from graphscore.store.trials import TrialTable
from graphscore.studies.config import StudyLike
from graphscore.studies.plan import plan_study
from graphscore.studies.resume import find_missing_cells

_BYTES_PER_TRIAL = 400
_BYTES_PER_EDGE = 8


def estimate_study(
    study: StudyLike, store: PathLike | None = None, retry_failed: bool = False
) -> pd.DataFrame:
    """Estimate the time and disk space of each cell of a study. Nothing is written.

    Parameters
    ----------
    study : str, path or dict
        A TOML file, or a dict of the same shape.
    store : str or path, optional
        A store whose finished cells are not `missing`. It need not exist.
    retry_failed : bool, default False
        Whether failed cells count as missing.

    Returns
    -------
    pandas.DataFrame
        One row per cell, with its `graph`, `algorithm`, `dimension` and `repeat`, whether it is
        `missing`, its one-thread `seconds` excluding tasks, and its `bytes` on disk.
    """
    plan = plan_study(study, store)
    keep = plan.study.embeddings.keep
    opened = Store.open(store) if store is not None and Store(store).exists(MARKER) else None
    missing = find_missing_cells(
        plan.cells, TrialTable(opened), opened if keep else None, retry_failed
    )
    missing_keys = {cell.key for cell in missing}
    cells_per_graph = len(plan.cells) / len(plan.sources)
    rows = []
    for cell in plan.cells:
        source, dimension = plan.sources[cell.graph_index], cell.candidate.dimension
        graph_bytes = _BYTES_PER_EDGE * source.n_edges / cells_per_graph
        rows.append(
            {
                "graph": source.name,
                "algorithm": cell.label,
                "dimension": dimension,
                "repeat": cell.repeat,
                "missing": cell.key in missing_keys,
                "seconds": plan.estimate_seconds(cell),
                "bytes": 4 * source.n_nodes * dimension * keep + _BYTES_PER_TRIAL + graph_bytes,
            }
        )
    return pd.DataFrame(rows)
