"""The Geometric Chung-Lu divergence and its local score, as a metric."""

from typing import TYPE_CHECKING, ClassVar, Literal

from graphscore.scoring.divergence.diagnostics import Diagnostics
from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable

if TYPE_CHECKING:
    from graphscore.scoring.divergence.scorer import Scorer


class DivergenceMetric(Metric):
    """Record `divergence`, `alpha`, `local`, `baseline`, `error` and `method`."""

    name: ClassVar[str] = "divergence"
    version: ClassVar[int] = 3
    enabled_by_default: ClassVar[bool] = True
    needs_communities: ClassVar[bool] = True
    variables: ClassVar[dict[str, Variable]] = {
        "divergence": Variable(
            "Geometric Chung-Lu divergence at the best alpha; lower is better", "minimize"
        ),
        "alpha": Variable("the exponent that minimizes the divergence"),
        "local": Variable(
            "1 - AUC of the model at separating edges from non-edges; lower is better", "minimize"
        ),
        "baseline": Variable("the divergence of an uninformative embedding"),
        "error": Variable("half-width of the divergence's 95% interval; 0 when exact"),
        "method": Variable("how the divergence was computed", kind="text"),
        "diagnostics": Variable(
            "key of the divergence's diagnostics, at diagnostics/KEY.parquet in the store",
            kind="arrays",
        ),
    }

    convention: Literal["default", "ged", "cge"] = "default"
    split: bool = False
    method: Literal["auto", "exact", "sampled"] = "auto"

    def prepare(self, inputs: GraphInput) -> tuple[Scorer, bool]:
        """Return the scorer, and whether the graph is directed."""
        from graphscore.scoring.divergence.scorer import Scorer

        assert inputs.communities is not None
        scorer = Scorer(
            inputs.graph, inputs.communities, self.convention, self.split, self.method, inputs.seed
        )
        return scorer, inputs.graph.directed

    def compute(self, state: tuple[Scorer, bool], embedding: EmbeddingInput) -> MetricValues:
        """Return the score's values and its diagnostics."""
        scorer, directed = state
        score = scorer.score(embedding.vectors, threads=embedding.threads)
        arrays = (
            Diagnostics.from_score(score, directed).to_arrays() if embedding.needs_arrays else {}
        )
        return {
            **{name: getattr(score, name) for name in self.variables if name != "diagnostics"},
            "diagnostics": arrays,
        }

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the time of one score."""
        from graphscore.scoring.divergence.scorer import estimate_seconds

        method = None if self.method == "auto" else self.method
        return estimate_seconds(n_nodes, dimension, method)

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the memory of one score."""
        from graphscore.scoring.divergence.scorer import estimate_bytes

        return estimate_bytes(n_nodes, dimension, None if self.method == "auto" else self.method)

    def estimate_cache_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the memory of the cached distances."""
        from graphscore.scoring.divergence.scorer import estimate_cache_bytes

        method = None if self.method == "auto" else self.method
        return estimate_cache_bytes(n_nodes, method)
