"""The stage of `select` that adds post-processed variants of the candidates."""

import re
from collections.abc import Iterator
from typing import Any

from graphscore.embedders.core.postprocessed import PostProcessed
from graphscore.embedders.core.registry import get_parameter_names
from graphscore.embedders.core.steps import parse_steps
from graphscore.logging_utils import logger
from graphscore.studies.axes import is_sequence
from graphscore.studies.candidates import TrainedCandidate
from graphscore.studies.cells import Cell
from graphscore.studies.selection_search import SelectionSearch

_FIRST_ASSIGNMENT_OR_END = re.compile(r"(?= \w+=)|\Z")


def parse_alternatives(postprocess: Any) -> list[tuple[str, ...]]:
    """Return the distinct, non-empty step sequences of one alternative or of a list of them."""
    alternatives = postprocess if is_sequence(postprocess) else [postprocess]
    return [steps for steps in dict.fromkeys(map(parse_steps, alternatives)) if steps]


def run_postprocessing(
    search: SelectionSearch, alternatives: list[tuple[str, ...]]
) -> Iterator[list[Cell]]:
    """Evaluate each alternative on every label that has a score, at its dimensions and repeats."""
    if not alternatives or (table := search.rank()).empty:
        return
    config, requested, batch = search.study.embeddings, search.plan.cells, []
    for label in table["algorithm"].unique():
        cells = [cell for cell in requested if cell.label == label]
        if not cells:  # another label describes the same cells
            continue
        base_parameters = config.parameters.get(label, {})
        if "postprocess" in base_parameters or any(map(_has_postprocessing, cells)):
            logger.info(f"{label} has its own post-processing, so it gets no variants")
            continue
        dimensions = sorted({cell.candidate.dimension for cell in cells})
        is_file = label in config.files
        for steps in alternatives:
            parameters: dict[str, Any] = {"postprocess": "+".join(steps)}
            suffix = f"+{parameters['postprocess']}"
            if "pca" in steps and not is_file and len(dimensions) > 1:
                parameters["parent_dimension"] = dimensions[-1]
                suffix += f" parent_dimension={dimensions[-1]}"
            variant = _FIRST_ASSIGNMENT_OR_END.sub(suffix, label, count=1)
            if variant not in config.algorithms:
                batch += search.request(
                    [variant],
                    [] if is_file else dimensions,
                    max(cell.repeat for cell in cells) + 1,
                    {variant: config.algorithms[label]},
                    {variant: base_parameters | parameters},
                )
    yield batch


def _has_postprocessing(cell: Cell) -> bool:
    """Return whether the cell's method has steps, or its own parameter `postprocess`."""
    if not isinstance(cell.candidate, TrainedCandidate):
        return False
    embedder = cell.candidate.embedder
    return isinstance(embedder, PostProcessed) or "postprocess" in get_parameter_names(embedder)
