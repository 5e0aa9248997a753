"""`select`: the study that recommends an embedding for one graph."""

import functools
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from graphscore.embedders.core.registry import AlgorithmLike, make_embedder
from graphscore.errors import InputError, NoScoreError, ParameterError
from graphscore.graphs.graph import Graph
from graphscore.grid.executor_selection import ClientLike, LocalWorkers
from graphscore.io.coercion import as_graph, with_attributes
from graphscore.io.types import EmbeddingLike, GraphLike, LabelsLike, PathLike
from graphscore.logging_utils import logger
from graphscore.parameters import Count, Positive, Seed, validate_parameter
from graphscore.results.ranking_table import GOALS
from graphscore.results.runs import warn_if_earlier_run_is_recommended
from graphscore.scoring.metrics.divergence import DivergenceMetric
from graphscore.studies import postprocessing, rank_search, stages, tuning
from graphscore.studies.cells import Cell
from graphscore.studies.config import StudyConfig, label_algorithms
from graphscore.studies.goals import Goal, parse_goal
from graphscore.studies.memory_plan import restrict_to_memory
from graphscore.studies.precomputed import load_embedding_files
from graphscore.studies.run import RunOptions, get_failure_messages, run_search
from graphscore.studies.selection_search import SelectionSearch, Stage
from graphscore.studies.sources import GraphGrid, GraphSource

_DIMENSIONS = [128, 32, 8, 64, 16]
"""The default dimensions of a grid, in the order in which larger graphs keep them."""
_GRID_REPEATS = 3
# These limits apply to estimated and not measured times, so the result is machine-independent.
_MAX_GRID_SECONDS = 110
_MAX_STAGE_SECONDS, _MAX_STAGE_SECONDS_WITH_MEASUREMENTS = 1.5, 12
_MAX_CHEAP_DIVERGENCE_SECONDS, _MAX_CHEAP_DIVERGENCE_SECONDS_IN_GRID = 0.03, 2
_TUNED_METHOD_COUNT = 2
_GOALS_WITH_LABELS = ("general", "classification", "clustering")
_MIN_LABELS_FOR_ROLES = 100
"""RolX wins on few graphs, and fewer labels cannot show that this is one of them."""
_MIN_LABELS_FOR_REFINEMENT, _MAX_STAGE_SECONDS_WITH_FEW_LABELS = 1000, 3
"""Fewer labels cannot tell seeds apart, and they flatter small dimensions, which overfit less."""


def select(
    graph: GraphLike,
    algorithms: Sequence[AlgorithmLike] | Mapping[str, AlgorithmLike] | None = None,
    dimensions: Sequence[int] | None = None,
    repeats: int | None = None,
    store: PathLike | None = None,
    client: ClientLike | None = None,
    *,
    parameters: Mapping[str, Mapping[str, object]] | None = None,
    labels: LabelsLike | bool | None = None,
    embeddings: Mapping[str, EmbeddingLike] | None = None,
    postprocess: str | Sequence[str] | None = None,
    tune: int | bool = False,
    communities: LabelsLike | None = None,
    goal: str = "general",
    budget: float | None = None,
    tasks: str | Sequence[str] | Mapping[str, object] | None = None,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    progress: bool = True,
    **score: object,
) -> xr.Dataset:
    """Find the embedding that suits a graph, with or without labels.

    Without `algorithms` and `dimensions` the search is adaptive: it starts with the best methods
    for the goal, and tries costlier methods, other dimensions and repeats only where they could
    change the answer. With either of them, it evaluates the whole grid.

    Parameters
    ----------
    graph : GraphLike
        The graph.
    algorithms : list or dict, optional
        Names, `Embedder`s and functions, or a mapping from labels to them.
    dimensions : list of int, optional
        The dimensions of the grid; by default those of 8 to 128 that suit the graph's size.
    repeats : int, optional
        Seeds per candidate; by default 3 in a grid, and as needed in an adaptive search.
    store : str or path, optional
        The directory or fsspec URL that holds the results and the vectors.
    client : distributed.Client, optional
        The Dask cluster that runs the cells. By default they run on threads of this process.
    parameters : dict, optional
        Each algorithm's parameters, by label. A list of values adds an axis.
    labels : LabelsLike or True, optional
        Known classes of some nodes, by which candidates are then cross-validated. True uses the
        graph's own labels, which otherwise do not affect the ranking.
    embeddings : dict, optional
        Your own vectors or files by name, to rank beside the methods. They get no link metric.
    postprocess : str or list of str, optional
        Alternatives such as `["smooth", "pca+unit"]`. Each adds a variant of every method and of
        each of `embeddings`, which reuses its vectors.
    tune : int or bool, default False
        Optuna trials per tuned method; True means 16. An adaptive search tunes the two leading
        methods, and a grid all of its methods.
    communities : LabelsLike, optional
        The partition for the divergence; by default ECG's.
    goal : str, default "general"
        The intended use: "general", "classification", "clustering", "links", "recommendation",
        "roles" or "divergence", or a task metric to maximize, such as "link_hadamard_auc".
    budget : float, optional
        Seconds. Cells start in order of priority, and those that do not fit stay `pending`.
    tasks : str, list or dict, optional
        Downstream tasks to run as well: their names, or a study's `[tasks]` table.
    seed : int, default 0
        Determines every embedding and score.
    workers : int, optional
        The number of threads if there is no `client`; by default one per core.
    time_limit : float, optional
        Seconds after which a cell is stopped and recorded as failed.
    progress : bool, default True
        Whether to show a progress bar on standard error.
    **score
        Keys of the `[score]` table of a study, such as `convention`. By default only the
        finalists get an expensive divergence; `divergence=True` or `False` means all or none.

    Returns
    -------
    xarray.Dataset
        The results. `results.gs.ranking()` is the ranked table, and
        `results.gs.embedding()` returns the recommended vectors.

    Raises
    ------
    NoScoreError
        If every cell failed.

    Examples
    --------
    >>> import graphscore as gs
    >>> results = gs.select(gs.datasets.load("karate"), ["node2vec", "hope"], [4, 8], repeats=2)
    >>> len(results.gs.ranking())
    4
    """
    start = time.monotonic()
    deadline = None if budget is None else start + validate_parameter("budget", budget, Positive)
    target, seed = parse_goal(goal), validate_parameter("seed", seed, Seed)
    repeats = None if repeats is None else validate_parameter("repeats", repeats, Count)
    trial_count = tuning.DEFAULT_TRIAL_COUNT if tune is True else tune
    trial_count = trial_count and validate_parameter("tune", trial_count, Count)
    alternatives = postprocessing.parse_alternatives(postprocess)
    use_labels = labels is not None and labels is not False
    graph = _load_graph(graph, labels, require_labels=use_labels or target.needs_labels)

    if target.is_recommendation and graph.sides is None:
        raise ParameterError(
            f"goal={goal!r} requires a bipartite graph; read it with bipartite=True (--bipartite)"
        )

    if use_labels and target.criterion not in _GOALS_WITH_LABELS and not target.needs_labels:
        logger.warning(f"the labels are evaluated, but do not affect the ranking for goal={goal!r}")

    is_adaptive = algorithms is None and dimensions is None
    if algorithms is None:
        names = target.list_initial_methods(graph)
        if dimensions is None:
            dimension = choose_dimensions(graph)[-1]
            if client is None or isinstance(client, LocalWorkers):
                names, dimension = restrict_to_memory(graph, names, dimension)
            dimensions = [dimension]
        names = list(dict.fromkeys([*names, *(parameters or {})]))
        algorithms, parameters = names, _extend_to_variants(parameters or {}, names)
    if dimensions is None:
        dimensions = choose_dimensions(graph, None if budget else algorithms)
    tables: dict[str, Any] = {
        "embeddings": {
            "algorithms": algorithms,
            "files": embeddings or {},
            "dimensions": dimensions,
            "repeats": repeats or (1 if is_adaptive else _GRID_REPEATS),
            "parameters": parameters or {},
        },
        "score": {"proxy": True, "roles": True, "signal": True, **target.score_settings, **score},
        "tasks": target.merge_task_settings(tasks),
    }
    study = StudyConfig(seed=seed, time_limit=time_limit, cross_validate=use_labels, **tables)
    if target.criterion in GOALS and not (study.score.proxy and study.score.roles):  # type: ignore[attr-defined]
        raise ParameterError(f"goal={goal!r} ranks by the scores proxy and roles; leave them on")
    graphs = GraphGrid.from_sources([GraphSource.from_graph(graph, communities, seed, store)])
    study = load_embedding_files(study, graphs.sources, Path())

    add_variants = functools.partial(postprocessing.run_postprocessing, alternatives=alternatives)
    if is_adaptive:
        if target.is_recommendation and study.tasks is not None:
            repeats = repeats or rank_search.choose_split_count(graph, study.tasks.held_out)
        search_stages = _create_adaptive_stages(study, target, graph, repeats, budget, add_variants)
    else:
        run_grid = functools.partial(stages.run_grid, cheapest_first=budget is not None)
        search_stages = [run_grid, add_variants]
    if trial_count:
        max_methods = _TUNED_METHOD_COUNT if is_adaptive else None
        tune_methods = functools.partial(
            tuning.run_tuning, trial_count=trial_count, max_methods=max_methods
        )
        search_stages.append(tune_methods)
    max_seconds = (
        _MAX_CHEAP_DIVERGENCE_SECONDS if is_adaptive else _MAX_CHEAP_DIVERGENCE_SECONDS_IN_GRID
    )

    def needs_divergence(cell: Cell) -> bool:
        size = graph.n_nodes, graph.n_edges, cell.candidate.dimension
        return (
            "divergence" in tables["score"]
            or DivergenceMetric().estimate_seconds(*size) <= max_seconds
        )

    search_stages.append(stages.run_finalists)
    search = SelectionSearch(
        study, graphs, target.criterion, search_stages, needs_divergence, share_seeds=is_adaptive
    )
    if trial_count:
        tuning.validate_tunable(search.plan.cells)
    options = RunOptions(store, client, workers, True, progress, deadline, raise_graph_errors=True)
    results = run_search(search, options, rank_by=target.criterion)
    if not (results["status"].values == "ok").any():
        reasons = get_failure_messages(results) or results["message"].values.ravel()
        raise NoScoreError(f"no embedding could be scored: {'; '.join(dict.fromkeys(reasons))}")
    if store is not None:
        warn_if_earlier_run_is_recommended(results)
    return results


def choose_dimensions(graph: Graph, algorithms: Any = None) -> list[int]:
    """Return ascending dimensions up to half the node count.

    With `algorithms`, only as many as their grid evaluates in about a minute on two cores, and at
    least two.
    """
    dimensions = [dimension for dimension in _DIMENSIONS if 2 * dimension <= graph.n_nodes]
    dimensions += [small for small in (4, 2) if len(dimensions) < 3 and small <= graph.n_nodes]
    # A user's function may have required parameters, so only named methods are estimated.
    names = [item for item in label_algorithms(algorithms or []).values() if isinstance(item, str)]
    seconds = dict.fromkeys(dimensions, 0.0)
    for embedder in map(make_embedder, names):
        for dimension in dimensions:
            seconds[dimension] += embedder.estimate_seconds(graph.n_nodes, graph.n_edges, dimension)
    while len(seconds) > 2 and _GRID_REPEATS * sum(seconds.values()) > _MAX_GRID_SECONDS:
        seconds.popitem()
    return sorted(seconds)


def _extend_to_variants(
    parameters: Mapping[str, Mapping[str, object]], labels: list[str]
) -> dict[str, Mapping[str, object]]:
    """Apply a method's parameters to the labels that name it too, such as each recipe."""
    extended = dict(parameters)
    for name, *assignments in map(str.split, labels):
        if assignments and name in parameters:
            fixed = {assignment.partition("=")[0] for assignment in assignments}
            inherited = {key: value for key, value in parameters[name].items() if key not in fixed}
            label = " ".join([name, *assignments])
            extended[label] = inherited | dict(parameters.get(label, {}))
    return extended


def _load_graph(source: GraphLike, labels: LabelsLike | bool | None, require_labels: bool) -> Graph:
    graph = as_graph(source)
    if graph.n_edges == 0:
        raise InputError("the graph has no edges")
    if labels is not None and not isinstance(labels, bool):
        graph = with_attributes(graph, labels=labels)
    if require_labels and graph.labels is None:
        raise ParameterError(f"{graph.name} has no labels; pass labels= or --labels")
    return graph


def _create_adaptive_stages(
    study: StudyConfig,
    goal: Goal,
    graph: Graph,
    repeats: int | None,
    budget: float | None,
    add_variants: Stage,
) -> list[Stage]:
    ranks_by_labels = study.cross_validate and goal.criterion in _GOALS_WITH_LABELS
    has_measurements = ranks_by_labels or goal.criterion not in GOALS
    max_seconds = _MAX_STAGE_SECONDS_WITH_MEASUREMENTS if has_measurements else _MAX_STAGE_SECONDS
    label_count = 0 if graph.labels is None else graph.labels.index.nunique()
    can_detect_roles = ranks_by_labels and label_count >= _MIN_LABELS_FOR_ROLES
    has_few_labels = ranks_by_labels and label_count < _MIN_LABELS_FOR_REFINEMENT
    if has_few_labels:
        max_seconds = _MAX_STAGE_SECONDS_WITH_FEW_LABELS
    adaptive = stages.AdaptiveStages(
        dimension=study.embeddings.dimensions[0],
        challengers=list(dict.fromkeys([*goal.challengers, *["rolx"] * can_detect_roles])),
        repeat_count=repeats,
        has_measurements=has_measurements,
        max_seconds=max_seconds if budget is None else budget / 2,
        has_budget=budget is not None,
    )
    if goal.is_recommendation:
        search_ranks = functools.partial(
            rank_search.run_rank_search, repeat_count=repeats or 1, max_seconds=adaptive.max_seconds
        )
        return [adaptive.run_initial_methods, search_ranks, adaptive.run_challengers, add_variants]
    # Under a budget the leader gets its divergence early, as the later stages may use up the time.
    return [
        adaptive.run_initial_methods,
        *[stages.run_finalists] * (budget is not None),
        adaptive.run_challengers,
        add_variants,
        *[adaptive.run_smaller_dimensions] * (not has_few_labels),
        *[adaptive.run_repeats] * (not has_few_labels),
    ]
