"""Split of the labeled nodes into training, validation and test sets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from graphscore.errors import NotApplicableError
from graphscore.graphs.graph import Graph


class Split(NamedTuple):
    """The training, validation and test nodes.

    Attributes
    ----------
    train, validation, test : ndarray of int
        Sorted, disjoint indices into `graph.nodes`.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_labeled_nodes(
    graph: Graph, per_class: int | None, validation: int | None, test: int | None, seed: int
) -> Split:
    """Split the labeled nodes at random.

    Explicit sizes are exact, or raise `NotApplicableError`. The default sizes are reduced when
    labels are scarce, so that most labels remain unused.
    """
    assert graph.labels is not None
    members = pd.DataFrame(
        {"node": graph.nodes.get_indexer(graph.labels.index), "label": graph.labels.array}
    )
    order = np.random.default_rng([seed, 0]).permutation(np.unique(members.node))
    members["priority"] = pd.Index(order).get_indexer(members.node)
    class_sizes = members.label.value_counts()
    if per_class is None:
        per_class = min(20, max(1, len(order) // (5 * len(class_sizes))))
        members = members[members.priority < max(1, len(order) // 2)]
    elif class_sizes.min() < per_class:
        raise NotApplicableError(
            f"labels_per_class is {per_class}, but class {class_sizes.idxmin()} has "
            f"{class_sizes.min()} nodes"
        )
    selected = members.sort_values("priority").groupby("label", sort=False).head(per_class)
    train = np.unique(selected.node)
    remaining = order[~np.isin(order, train)]
    validation = min(500, max(1, len(remaining) // 4)) if validation is None else validation
    if validation + (test or 0) > len(remaining):
        raise NotApplicableError(
            f"{len(remaining):,} labeled nodes remain after selecting {len(train):,} training "
            f"nodes: too few for validation={validation:,} and test={test or 0:,}"
        )
    return Split(
        train, np.sort(remaining[:validation]), np.sort(remaining[validation:][: test or 1000])
    )
