"""The stage of `select` that searches methods' parameters with Optuna."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.registry import make_embedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.errors import ParameterError
from graphscore.logging_utils import logger
from graphscore.results.ranking_table import get_loss_sign
from graphscore.studies.candidates import TrainedCandidate
from graphscore.studies.cells import Cell
from graphscore.studies.selection_search import SelectionSearch

if TYPE_CHECKING:
    import optuna

DEFAULT_TRIAL_COUNT = 16
# The batch size does not depend on the number of workers, so that the result does not.
_BATCH_SIZE = 4
_SIGNIFICANT_DIGITS = 3


def get_free_parameters(embedder: Embedder) -> SearchSpace:
    """Return the method's search space without the parameters that the user has set."""
    space = embedder.search_space
    return {name: space[name] for name in space if name not in embedder.model_fields_set}


def validate_tunable(cells: list[Cell]) -> None:
    """Raise `ParameterError` unless some method has a parameter to tune."""
    candidates = [cell.candidate for cell in cells]
    if not any(
        isinstance(c, TrainedCandidate) and get_free_parameters(c.embedder) for c in candidates
    ):
        raise ParameterError(
            "tune needs a method whose search_space has a parameter that is not set"
        )


def run_tuning(
    search: SelectionSearch, trial_count: int, max_methods: int | None
) -> Iterator[list[Cell]]:
    """Tune the `max_methods` leading methods, each at its best dimension."""
    if (table := search.rank()).empty:
        return
    leaders = [search.plan.get_cell(key) for key in table.drop_duplicates("algorithm")["cell"]]
    tunable = [
        (cell, cell.candidate.embedder)
        for cell in leaders
        if isinstance(cell.candidate, TrainedCandidate)
        and get_free_parameters(cell.candidate.embedder)
    ]
    for cell, embedder in tunable[:max_methods]:
        logger.info(f"tuning {', '.join(get_free_parameters(embedder))} of {cell.label}")
        yield from _tune_method(search, cell, embedder, trial_count)


def _tune_method(
    search: SelectionSearch, cell: Cell, embedder: Embedder, trial_count: int
) -> Iterator[list[Cell]]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=_BATCH_SIZE, seed=cell.seed)
    study, space = optuna.create_study(sampler=sampler), get_free_parameters(embedder)
    dimension, swept = cell.candidate.dimension, json.loads(cell.parameters)
    for start in range(0, trial_count, _BATCH_SIZE):
        trials = [study.ask() for _ in range(min(_BATCH_SIZE, trial_count - start))]
        labels, algorithms = [], {}
        for trial in trials:
            parameters = {name: _suggest_value(trial, name, space) for name in space}
            label = " ".join([cell.label, *map(_format_assignment, (swept | parameters).items())])
            labels.append(label)
            try:
                algorithms[label] = make_embedder(embedder, **parameters)
            except ParameterError:  # the sampled values conflict with a fixed parameter
                continue
        yield search.request(algorithms, [dimension], 1, algorithms)
        table = search.rank().drop_duplicates("algorithm").set_index("algorithm")
        # The expected loss is relative to the leader, so scores are compared with the untuned one.
        losses = get_loss_sign(search.criterion) * (table["score"] - table["score"][cell.label])
        for trial, label in zip(trials, labels, strict=True):
            if label in losses:
                study.tell(trial, losses[label])
            else:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)


def _suggest_value(trial: optuna.Trial, name: str, space: SearchSpace) -> object:
    values = space[name]
    if not isinstance(values, Interval):
        return trial.suggest_categorical(name, values)
    low, high, log = values
    if isinstance(low, int) and isinstance(high, int):
        return trial.suggest_int(name, low, high, log=log)
    return float(f"{trial.suggest_float(name, low, high, log=log):.{_SIGNIFICANT_DIGITS}g}")


def _format_assignment(assignment: tuple[str, object]) -> str:
    name, value = assignment
    return f"{name}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
