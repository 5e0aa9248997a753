"""Search strategies, which decide what a run evaluates."""

from collections.abc import Callable
from typing import Any, Protocol

import pandas as pd

from graphscore.studies.cells import Cell
from graphscore.studies.plan import Plan


class SearchStrategy(Protocol):
    """Proposes cells in batches. The run evaluates each batch, reusing what the store has."""

    plan: Plan
    """The cells that the results show. It includes every cell of the latest batch."""

    def ask(self) -> list[Cell]:
        """Return the next batch in order of priority, or no cell to end the run."""

    def tell(self, trials: pd.DataFrame) -> None:
        """Receive the batch's rows of the trial table. A cell that a budget dropped has none."""


class GridSearch(SearchStrategy):
    """Proposes every cell of a plan in one batch.

    `priority` is the sort key within each graph. By default the longest cells start first, so that
    the workers finish together, except that derived candidates follow the others.
    """

    def __init__(self, plan: Plan, priority: Callable[[Cell], Any] | None = None) -> None:
        self.plan = plan
        self._priority = priority or (
            lambda cell: (bool(cell.candidate.parents), -plan.estimate_seconds(cell))
        )
        self._is_finished = False

    def ask(self) -> list[Cell]:
        """Return all cells the first time, and then none."""
        if self._is_finished:
            return []
        return sorted(self.plan.cells, key=lambda cell: (cell.graph_index, self._priority(cell)))

    def tell(self, trials: pd.DataFrame) -> None:
        """End the search."""
        self._is_finished = True
