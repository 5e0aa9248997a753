"""The test of the graph against its degree-preserving null model, as a metric."""

from typing import ClassVar

from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable

SIGNIFICANCE_LEVEL = 0.002
"""A graph has signal if its `null_p_value` is below this."""


class SignalMetric(Metric):
    """Record `null_p_value`, which is the same for all embeddings of a graph."""

    name: ClassVar[str] = "signal"
    variables: ClassVar[dict[str, Variable]] = {
        "null_p_value": Variable(
            "p-value of the graph's modularity and triangles among graphs with the same degrees"
        )
    }

    def prepare(self, inputs: GraphInput) -> float:
        """Return the p-value."""
        from graphscore.graphs.null_model import compute_null_p_value

        return compute_null_p_value(inputs.graph, inputs.seed)

    def compute(self, state: float, embedding: EmbeddingInput) -> MetricValues:
        """Return the graph's p-value."""
        return {"null_p_value": state}
