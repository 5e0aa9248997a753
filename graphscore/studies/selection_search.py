"""The search strategy of `select`: a sequence of stages that each read the ranking so far."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from graphscore.errors import NoScoreError
from graphscore.logging_utils import logger
from graphscore.results.dataset import create_dataset
from graphscore.results.ranking_table import rank_candidates
from graphscore.studies.cells import Cell, MetricSet
from graphscore.studies.config import StudyConfig
from graphscore.studies.plan import create_plan
from graphscore.studies.search import SearchStrategy
from graphscore.studies.sources import GraphGrid

type Stage = Callable[[SelectionSearch], Iterator[list[Cell]]]
"""Yields batches. When it resumes, the search has the trials of the previous one."""


class SelectionSearch(SearchStrategy):
    """Runs stages on one graph. Stages read only results, so the search is deterministic.

    `study` lists the initial algorithms and dimensions, to which `request` can add.
    `needs_divergence` says which cells get the divergence without being finalists.
    """

    def __init__(
        self,
        study: StudyConfig,
        graphs: GraphGrid,
        criterion: str,
        stages: list[Stage],
        needs_divergence: Callable[[Cell], bool],
        share_seeds: bool,
    ) -> None:
        self.study, self.criterion, self.source = study, criterion, graphs.sources[0]
        self._graphs, self._needs_divergence = graphs, needs_divergence
        self._share_seeds = share_seeds
        self._candidates = create_plan(study, graphs, share_seeds)
        self.plan = self._candidates
        self._batches = (batch for stage in stages for batch in stage(self) if batch)
        self._requested: dict[str, Cell] = {}
        """The cell that the results show for each embedding key."""
        self._upgrades: list[Cell] = []
        self._trials: list[pd.DataFrame] = []
        self._ranking: pd.DataFrame | None = None
        score = study.score.model_copy(update={"divergence": False})
        self._without_divergence = MetricSet.from_config(study.model_copy(update={"score": score}))

    def ask(self) -> list[Cell]:
        """Return the next batch of the current stage."""
        return next(self._batches, [])

    def tell(self, trials: pd.DataFrame) -> None:
        """Record the trials. A finalist's cell is replaced only if its divergence succeeded."""
        self._trials.append(trials)
        self._ranking = None
        successful = set(trials.index[trials["status"] == "ok"])
        self._requested |= {c.embedding_key: c for c in self._upgrades if c.key in successful}
        if self._upgrades:
            for message in trials["message"][trials["status"] == "failed"]:
                logger.warning(f"a finalist has no divergence: {message}")
            self._update_plan()
        self._upgrades = []

    def request(
        self,
        labels: Iterable[str],
        dimensions: Iterable[int],
        repeat_count: int,
        algorithms: Mapping[str, Any] | None = None,
        parameters: Mapping[str, dict[str, Any]] | None = None,
    ) -> list[Cell]:
        """Add the cells of each label and dimension to the plan, and return the new ones.

        A new label is looked up in `algorithms`, or else is its own specification.
        `parameters` has the tables of new labels.
        """
        labels, dimensions, config = list(labels), list(dimensions), self.study.embeddings
        additions = {label: (algorithms or {}).get(label, label) for label in labels}
        config = config.model_copy(
            update={
                "algorithms": config.algorithms | additions | config.algorithms,
                "parameters": config.parameters | dict(parameters or {}),
                "files": config.files
                | {label: True for label in labels if isinstance(additions[label], list)},
                "dimensions": sorted({*config.dimensions, *dimensions}),
                "repeats": max(config.repeats, repeat_count),
            }
        )
        if config != self.study.embeddings:
            self.study = self.study.model_copy(update={"embeddings": config})
            self._candidates = create_plan(self.study, self._graphs, self._share_seeds)
        cells = [
            cell
            if self._needs_divergence(cell)
            else replace(cell, source=self.source, metric_set=self._without_divergence)
            for cell in self._candidates.cells
            if cell.label in labels
            and (cell.candidate.dimension in dimensions or not cell.candidate.supports_refit)
            and cell.repeat < repeat_count
            and cell.embedding_key not in self._requested
        ]
        self._requested |= {cell.embedding_key: cell for cell in cells}
        self._update_plan()
        return cells

    def request_divergence(self, embedding_keys: Iterable[str]) -> list[Cell]:
        """Return the cells that add the divergence to embeddings that lack it."""
        keys = set(embedding_keys)
        self._upgrades = [
            cell
            for cell in self._candidates.cells
            if cell.embedding_key in keys and cell.key != self._requested[cell.embedding_key].key
        ]
        return self._upgrades

    def rank(self) -> pd.DataFrame:
        """Return the ranking of the candidates that have a score; it may be empty."""
        if self._ranking is None:
            self._ranking = self._compute_ranking()
        return self._ranking.copy()

    def _compute_ranking(self) -> pd.DataFrame:
        if self._trials:
            trials = pd.concat(self._trials)
            results = create_dataset(
                self.plan.to_layout(), trials[~trials.index.duplicated("last")]
            )
            try:
                return rank_candidates(results, self.criterion).dropna(subset="score")
            except NoScoreError:
                pass
        return pd.DataFrame()

    def _update_plan(self) -> None:
        candidates = self._candidates
        cells = [self._requested.get(cell.embedding_key) for cell in candidates.cells]
        is_requested = np.array([cell is not None for cell in cells] + [False])
        new_indices = np.where(is_requested, np.cumsum(is_requested) - 1, -1)
        self.plan = replace(
            candidates,
            cells=[cell for cell in cells if cell is not None],
            cell_indices=new_indices[candidates.cell_indices],
        )
