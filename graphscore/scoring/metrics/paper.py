"""The divergence as "Evaluating Node Embeddings of Complex Networks" reports it."""

from typing import TYPE_CHECKING, ClassVar, Literal

from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable
from graphscore.scoring.metrics.divergence import DivergenceMetric

if TYPE_CHECKING:
    from graphscore.scoring.divergence.scorer import Scorer


class PaperMetric(Metric):
    """Record `paper_divergence`: the split score under the `cge` convention."""

    name: ClassVar[str] = "paper"
    needs_communities: ClassVar[bool] = True
    variables: ClassVar[dict[str, Variable]] = {
        "paper_divergence": Variable("split divergence under the cge convention", "minimize")
    }

    method: Literal["auto", "exact", "sampled"] = "auto"

    @property
    def _divergence(self) -> DivergenceMetric:
        return DivergenceMetric(convention="cge", split=True, method=self.method)

    def prepare(self, inputs: GraphInput) -> Scorer:
        """Return the scorer."""
        return self._divergence.prepare(inputs)[0]

    def compute(self, state: Scorer, embedding: EmbeddingInput) -> MetricValues:
        """Return the divergence."""
        return {"paper_divergence": state.score(embedding.vectors, threads=1).divergence}

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the time of one score."""
        return self._divergence.estimate_seconds(n_nodes, n_edges, dimension)

    def get_key_parts(self) -> list[object]:
        """Include the divergence's version."""
        return [self.name, self.version, self._divergence.get_key_parts()]
