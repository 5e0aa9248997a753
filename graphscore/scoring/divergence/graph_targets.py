"""The part of the divergence that depends only on the graph and its communities."""

import copy
import functools
from dataclasses import replace

import numpy as np

from graphscore.errors import FitError, InputError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import format_id_sample
from graphscore.logging_utils import format_count, logger
from graphscore.scoring.divergence.blocks import Blocks, sort_communities
from graphscore.scoring.divergence.curve import CurvePoint, Fitter
from graphscore.scoring.divergence.fit import Degrees, Fit
from graphscore.scoring.divergence.pairs import sum_without_geometry

_ALPHA_STEPS = {"default": None, "ged": 0.5, "cge": 0.25}


class GraphTargets:
    """The degrees that the model must reproduce, the observed blocks, and the baseline fit."""

    def __init__(self, graph: Graph, communities: np.ndarray, convention: str, split: bool) -> None:
        if graph.n_edges == 0:
            raise InputError("the graph has no edges; the score requires at least one")
        adjacency = graph.adjacency
        unit = adjacency.data.max() * (adjacency.data / adjacency.data.max()).mean()
        adjacency = adjacency / unit if graph.weighted else adjacency
        target_degrees = np.array(
            [adjacency.sum(axis=axis) for axis in (1, 0)[: 1 + graph.directed]]
        )
        if convention != "cge":
            _reject_star_graph(graph)
        active_nodes = np.flatnonzero(target_degrees.any(axis=0))
        if isolated_count := graph.n_nodes - len(active_nodes):
            logger.warning(
                f"the score excludes {format_count(isolated_count, 'node')} with no edges"
            )

        codes = np.zeros(graph.n_nodes, np.int32)
        codes[active_nodes], original_codes = sort_communities(communities[active_nodes])
        self.original_codes = original_codes
        """The caller's community code for each row of a block table."""
        self.order = active_nodes[np.argsort(codes[active_nodes], stable=True)]
        """The graph index of each model node. Model nodes are sorted by community."""
        self.alpha_step = _ALPHA_STEPS[convention]
        self.degrees = Degrees(
            target_degrees[:, self.order], codes[self.order], convention == "cge"
        )

        n_communities = len(original_codes)
        cells = (
            np.repeat(codes * n_communities, np.diff(adjacency.indptr)) + codes[adjacency.indices]
        )
        observed = np.bincount(cells, adjacency.data, n_communities**2).reshape(
            n_communities, n_communities
        )
        self.blocks = Blocks(
            observed, graph.directed, split, 1 if convention == "default" else unit
        )

        self.baseline = CurvePoint(
            Fit(self.degrees, 0.0, self.degrees.compute_chung_lu_start()), precision=1e-6
        )
        """The fit at α = 0, which is the same for every embedding."""
        run_pass = functools.partial(sum_without_geometry, codes=self.degrees.codes)
        if not Fitter(run_pass, self.blocks).converge([self.baseline]):
            hub = graph.nodes[[target_degrees.sum(axis=0).argmax()]]
            raise FitError(
                "the fit at α = 0 did not converge because the degrees are too skewed; "
                f"the node with the largest weighted degree is {format_id_sample(hub)}"
            )

    def permute(self, order: np.ndarray) -> GraphTargets:
        """Return the targets of the model nodes in `order`, which keeps the communities sorted."""
        targets, fit = copy.copy(self), copy.copy(self.baseline.fit)
        target_degrees = self.degrees.target_degrees.take(order, axis=1)
        targets.order = self.order[order]
        targets.degrees = fit.degrees = replace(self.degrees, target_degrees=target_degrees)
        log_t = self.degrees.expand(fit.unknowns).take(order, axis=1)
        fit.unknowns = log_t.take(fit.degrees.active_indices)
        targets.baseline = replace(self.baseline, fit=fit)
        return targets


def _reject_star_graph(graph: Graph) -> None:
    """Raise `FitError` if one node is on every edge: without loops, no t > 0 fits the degrees."""
    adjacency = graph.adjacency
    incident_counts = np.diff(adjacency.indptr) + np.bincount(
        adjacency.indices, minlength=graph.n_nodes
    )
    if incident_counts.max() == adjacency.nnz:
        hub = graph.nodes[[incident_counts.argmax()]]
        raise FitError(
            f"the graph is a star: every edge is incident to node {format_id_sample(hub)}, "
            "so the model has no solution and no embedding can be scored"
        )
