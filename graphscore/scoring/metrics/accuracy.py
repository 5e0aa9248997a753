"""The test accuracy of a neural method's own classifier, as a metric."""

import math
from typing import ClassVar

from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable


class AccuracyMetric(Metric):
    """Record `test_accuracy`, which is NaN for a method that is not trained on labels."""

    name: ClassVar[str] = "test_accuracy"
    reads_labels: ClassVar[bool] = True
    timer: ClassVar[str] = "task_seconds"
    variables: ClassVar[dict[str, Variable]] = {
        "test_accuracy": Variable(
            "accuracy of a neural method's output layer on its test nodes; higher is better",
            "maximize",
        )
    }

    def prepare(self, inputs: GraphInput) -> None:
        """Return None, since each method draws its own split."""

    def compute(self, state: None, embedding: EmbeddingInput) -> MetricValues:
        """Return the accuracy."""
        accuracy = embedding.compute_test_accuracy()
        return {"test_accuracy": math.nan if accuracy is None else accuracy}
