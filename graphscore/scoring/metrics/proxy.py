"""The proxy score, as a metric."""

from typing import TYPE_CHECKING, ClassVar

from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable

if TYPE_CHECKING:
    from graphscore.scoring.proxy import ProxyScorer


class ProxyMetric(Metric):
    """Record `proxy` and its three parts."""

    name: ClassVar[str] = "proxy"
    reads_sides: ClassVar[bool] = True
    variables: ClassVar[dict[str, Variable]] = {
        name: Variable(f"{description}; lower is better", "minimize")
        for name, description in {
            "proxy": "loss at three tasks whose targets come from the graph's own structure",
            "proxy_classification": "error at classifying nodes into communities",
            "proxy_clustering": "1 - agreement of k-means with the communities",
            "proxy_links": "1 - AUC at separating likely edges from random pairs",
        }.items()
    }

    def prepare(self, inputs: GraphInput) -> ProxyScorer:
        """Return the scorer, which holds the partitions and the pair samples."""
        from graphscore.scoring.proxy import ProxyScorer

        return ProxyScorer(inputs.graph, inputs.seed)

    def compute(self, state: ProxyScorer, embedding: EmbeddingInput) -> MetricValues:
        """Return the four losses."""
        return state.score(embedding.vectors)._asdict()
