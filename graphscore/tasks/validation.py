"""Cross-validation on the user's labels, as a metric by which `select` ranks."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from graphscore.errors import InputError, NotApplicableError
from graphscore.kernels.threads import limit_blas_threads
from graphscore.scoring.metric import EmbeddingInput, GraphInput, Metric, MetricValues, Variable
from graphscore.tasks.labels import Labels

_MAX_NODES = 3000
# Few labels need large training folds and many partitions; many labels need neither.
_SCHEDULES = ((200, 5, 4), (1000, 4, 2), (_MAX_NODES, 2, 2))
"""Up to how many labeled nodes to use which number of folds and of repetitions."""
_KMEANS_RUNS = 3


class ValidationMetric(Metric):
    """Record the cross-validated F1 and the k-means AMI on at most 3,000 labeled nodes."""

    name: ClassVar[str] = "validation"
    reads_labels: ClassVar[bool] = True
    variables: ClassVar[dict[str, Variable]] = {
        "label_f1": Variable(
            "micro-F1 of logistic regression on the labels, cross-validated; higher is better",
            "maximize",
        ),
        "label_f1_error": Variable("half-width of the 95% interval of label_f1"),
        "label_ami": Variable("AMI of k-means with the labels; higher is better", "maximize"),
        "label_count": Variable("number of labeled nodes behind label_f1"),
    }

    def prepare(self, inputs: GraphInput) -> tuple[Labels, int]:
        """Return a sample of the labeled nodes, and the seed."""
        try:
            labels = Labels.from_graph(inputs.graph)
        except NotApplicableError as error:
            raise InputError(f"cannot rank by the labels: {error}") from None
        rng = np.random.default_rng(inputs.seed)
        return _select_rows(labels, rng.permutation(len(labels.nodes))[:_MAX_NODES]), inputs.seed

    def compute(self, state: tuple[Labels, int], embedding: EmbeddingInput) -> MetricValues:
        """Evaluate on the labeled nodes that the method has not read. Candidates share folds."""
        from graphscore.tasks.classification import cross_validate
        from graphscore.tasks.clustering import compute_label_ami

        labels, seed = state
        if embedding.trained_on is not None:
            labels = replace(labels, testable=~np.isin(labels.nodes, embedding.trained_on))
        if (count := int(labels.testable.sum())) < 2:
            raise NotApplicableError("the method was trained on the labels that would test it")
        fold_count, repetitions = next(row[1:] for row in _SCHEDULES if len(labels.nodes) <= row[0])
        with limit_blas_threads(1):
            f1 = cross_validate(embedding.vectors, labels, fold_count, repetitions, seed)
            try:
                ami = compute_label_ami(embedding.vectors, labels, _KMEANS_RUNS, seed)
            except NotApplicableError:
                ami = np.nan
        # The Agresti-Coull interval. Repetitions reuse the nodes, so they do not narrow it.
        center = (f1 * count + 2) / (count + 4)
        error = 1.96 * np.sqrt(center * (1 - center) / (count + 4))
        return {"label_f1": f1, "label_f1_error": error, "label_ami": ami, "label_count": count}


def _select_rows(labels: Labels, rows: np.ndarray) -> Labels:
    rows = np.sort(rows)
    return Labels(labels.nodes[rows], labels.membership[rows], labels.testable[rows])
