"""The structural score, as a metric."""

from typing import TYPE_CHECKING, ClassVar

from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable

if TYPE_CHECKING:
    from graphscore.scoring.structural import StructuralScorer


class StructuralMetric(Metric):
    """Record `structural`, the score for role embeddings."""

    name: ClassVar[str] = "structural"
    variables: ClassVar[dict[str, Variable]] = {
        "structural": Variable(
            "1 - rank correlation of distances with structural roles; lower is better", "minimize"
        )
    }

    def prepare(self, inputs: GraphInput) -> StructuralScorer:
        """Return the scorer, which holds the structural features."""
        from graphscore.scoring.structural import StructuralScorer

        return StructuralScorer(inputs.graph, inputs.seed)

    def compute(self, state: StructuralScorer, embedding: EmbeddingInput) -> MetricValues:
        """Return the score."""
        return {"structural": state.score(embedding.vectors)}
