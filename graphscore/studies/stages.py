"""The stages of `select`. Their decisions use estimated and never measured times."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from graphscore.embedders.core.registry import make_embedder
from graphscore.results.expected_loss import TASK_WEIGHTS, load_loss_model
from graphscore.studies.cells import Cell
from graphscore.studies.selection_search import SelectionSearch

_MAX_REPEATS = 3
_MAX_CONTENDERS = 3
# A challenger is tried without labels only if its mean gap to the default on the labeled graphs is
# within this many standard deviations.
_MAX_CHALLENGER_GAP = 0.45


@dataclass(frozen=True)
class AdaptiveStages:
    """The stages of a search without a grid, from the cheapest to the most expensive."""

    dimension: int
    challengers: list[str]
    repeat_count: int | None
    """Repeats of every candidate; if None, only contenders that are too close to call repeat."""
    has_measurements: bool
    """Whether labels or a task rank, which can favor a method that does poorly on average."""
    max_seconds: float
    """The estimated time that each optional stage may take."""
    has_budget: bool

    def run_initial_methods(self, search: SelectionSearch) -> Iterator[list[Cell]]:
        """Evaluate the initial methods, starting with parents and then the goal's default."""
        labels = search.study.embeddings.algorithms
        cells = search.request(labels, [self.dimension], self.repeat_count or 1)
        default = load_loss_model()["goals"].get(search.criterion, {}).get("default")
        estimate = search.plan.estimate_seconds
        cells.sort(key=lambda cell: (cell.repeat, cell.label != default, estimate(cell)))
        parents = {
            (parent.key, parent.dimension) for cell in cells for parent in cell.candidate.ancestors
        }
        is_parent = [(cell.candidate.key, cell.candidate.dimension) in parents for cell in cells]
        yield [cell for cell, flag in zip(cells, is_parent, strict=True) if flag]
        yield [cell for cell, flag in zip(cells, is_parent, strict=True) if not flag]

    def run_challengers(self, search: SelectionSearch) -> Iterator[list[Cell]]:
        """Evaluate the costlier methods that could win, as far as `max_seconds` allows."""
        size = search.source.n_nodes, search.source.n_edges, self.dimension
        remaining_seconds, labels = self.max_seconds, []
        for label in filter(lambda label: self._can_win(label, search.criterion), self.challengers):
            seconds = make_embedder(label).estimate_seconds(*size) * (self.repeat_count or 1)
            if seconds <= remaining_seconds:
                remaining_seconds -= seconds
                labels.append(label)
        yield search.request(labels, [self.dimension], self.repeat_count or 1)

    def run_smaller_dimensions(self, search: SelectionSearch) -> Iterator[list[Cell]]:
        """Quarter the leader's dimension for as long as the smallest one stays near the best."""
        dimension, remaining_seconds = self.dimension, self.max_seconds
        while (dimension := dimension // 4) >= 2 and not (table := search.rank()).empty:
            contenders = table[table["near_best"] & (table["dimension"] == 4 * dimension)]
            if contenders.empty:
                return
            cell = search.plan.get_cell(contenders["cell"].iloc[0])
            remaining_seconds -= search.plan.estimate_seconds(cell) / 2
            if remaining_seconds < 0 or not cell.candidate.supports_refit:
                return
            yield search.request([cell.label], [dimension], self.repeat_count or 1)

    def run_repeats(self, search: SelectionSearch) -> Iterator[list[Cell]]:
        """Repeat the leading candidates if a measurement cannot tell them apart."""
        if self.repeat_count or not self.has_measurements or (table := search.rank()).empty:
            return
        contenders = table["cell"][table["near_best"]].head(_MAX_CONTENDERS)
        cells = [search.plan.get_cell(key) for key in contenders]
        seconds = (_MAX_REPEATS - 1) * sum(map(search.plan.estimate_seconds, cells))
        if len(cells) > 1 and seconds <= self.max_seconds:
            yield [
                repeat
                for cell in cells
                for repeat in search.request([cell.label], [cell.candidate.dimension], _MAX_REPEATS)
            ]

    def _can_win(self, label: str, criterion: str) -> bool:
        if self.has_measurements or self.has_budget or criterion not in TASK_WEIGHTS:
            return True
        gaps = load_loss_model()["goals"][criterion]["standardized_gaps"]
        return gaps.get(label, math.inf) <= _MAX_CHALLENGER_GAP


def run_grid(search: SelectionSearch, cheapest_first: bool) -> Iterator[list[Cell]]:
    """Evaluate every cell. Unless `cheapest_first`, the longest start first, to finish together."""
    config = search.study.embeddings
    cells = search.request(config.algorithms, config.dimensions, config.repeats)
    estimate = search.plan.estimate_seconds
    if cheapest_first:
        yield sorted(cells, key=lambda cell: (cell.repeat, estimate(cell)))
    else:
        yield sorted(cells, key=lambda cell: (bool(cell.candidate.parents), -estimate(cell)))


def run_finalists(search: SelectionSearch) -> Iterator[list[Cell]]:
    """Compute the divergence of the best and of the recommended candidate."""
    if not (table := search.rank()).empty:
        yield search.request_divergence(
            table["embedding"][table["recommended"] | (table["rank"] == 1)]
        )
