"""The proxy score's role targets, as a metric."""

from typing import TYPE_CHECKING, ClassVar

from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable

if TYPE_CHECKING:
    from graphscore.scoring.proxy import RoleProxyScorer


class RolesMetric(Metric):
    """Record `proxy_roles`."""

    name: ClassVar[str] = "roles"
    variables: ClassVar[dict[str, Variable]] = {
        "proxy_roles": Variable(
            "error at classifying nodes into quartiles of degree and other structural features; "
            "lower is better",
            "minimize",
        )
    }

    def prepare(self, inputs: GraphInput) -> RoleProxyScorer:
        """Return the scorer, which holds the targets."""
        from graphscore.scoring.proxy import RoleProxyScorer

        return RoleProxyScorer(inputs.graph, inputs.seed)

    def compute(self, state: RoleProxyScorer, embedding: EmbeddingInput) -> MetricValues:
        """Return the loss."""
        return {"proxy_roles": state.score(embedding.vectors)}
