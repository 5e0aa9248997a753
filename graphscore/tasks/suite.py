"""Task selection and settings: the `[tasks]` table of a study."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, ClassVar, Literal, Self, TypeVar, get_args

import numpy as np
import threadpoolctl
from pydantic import BeforeValidator, Field, model_validator

from graphscore.errors import NotApplicableError, import_extra
from graphscore.graphs.graph import Graph
from graphscore.kernels.threads import limit_blas_threads
from graphscore.logging_utils import logger
from graphscore.parameters import Integer, Parameters
from graphscore.tasks.labels import Labels

Task = Literal[
    "classification", "clustering", "links", "recommendation", "reconstruction", "stability"
]
Similarity = Literal["cosine", "dot", "euclidean"]
OpenFraction = Annotated[float, Field(gt=0, lt=1)]
Item = TypeVar("Item")
OneOrMore = Annotated[
    tuple[Item, ...], BeforeValidator(lambda value: (value,) if np.isscalar(value) else value)
]
EmbedFunction = Callable[[Graph], np.ndarray]

_TASKS_BY_SETTING = {
    "classifiers": {"classification"},
    "train_fractions": {"classification"},
    "splits": {"classification", "clustering"},
    "clusters": {"clustering"},
    "held_out": {"links", "recommendation"},
    "negatives": {"links"},
    "operators": {"links"},
    "cutoffs": {"recommendation"},
    "similarity": {"recommendation"},
}


class NoRefitError(NotApplicableError):
    """A task must embed another graph or use another seed, and the vectors are fixed."""


class Tasks(Parameters):
    """Downstream tasks. Higher is better, except for `kmeans_clusters` and `link_test_edges`.

    Examples
    --------
    >>> Tasks(names=["classification"], classifiers=["knn"]).train_fractions
    (0.5,)
    """

    name: ClassVar[str] = "tasks"
    version: ClassVar[int] = 1
    """Increment when the metrics for a fixed seed change, so that stores recompute them."""

    names: Annotated[OneOrMore[Task], Field(min_length=1)] | None = None
    """The tasks to run; by default all that the inputs allow."""
    classifiers: OneOrMore[Literal["logistic", "knn", "xgboost"]] = Field(
        ("logistic",), min_length=1
    )
    """The classifiers to evaluate; `xgboost` requires the extra of the same name."""
    train_fractions: OneOrMore[OpenFraction] = Field((0.5,), min_length=1)
    """Fractions of the labeled nodes used to train the classifier."""
    splits: Integer = Field(5, ge=1, le=1000)
    """The number of random splits, and of k-means runs, that a metric is averaged over."""
    clusters: OneOrMore[Annotated[Integer, Field(ge=2, le=10_000)]] = Field(
        (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64), min_length=1
    )
    """The values of k over which the modularity of k-means is maximized."""
    held_out: OpenFraction = 0.1
    """The fraction of edges held out for link prediction and recommendation."""
    negatives: Literal["uniform", "degree"] = "uniform"
    """Sample non-edges uniformly, or match their endpoint degrees to those of the edges."""
    operators: OneOrMore[Literal["hadamard", "l1", "l2", "average"]] = (
        "hadamard",
        "l1",
        "l2",
        "average",
    )
    """Binary operators that compute a pair's features. If empty, only the distance rule runs."""
    cutoffs: OneOrMore[Annotated[Integer, Field(ge=1, le=1000)]] = Field((10,), min_length=1)
    """The values of k for the recall@k and NDCG@k of recommendation."""
    similarity: Similarity | None = None
    """The similarity that ranks items for a user; by default the method's `vector_similarity`."""

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        for setting in self._get_overridden_settings():
            if self.names and not _TASKS_BY_SETTING[setting] & set(self.names):
                tasks = " or ".join(sorted(_TASKS_BY_SETTING[setting]))
                raise ValueError(f"{setting} is a setting of {tasks}, which is not among the tasks")
        return self

    def _get_overridden_settings(self) -> list[str]:
        fields = type(self).model_fields
        return [name for name in _TASKS_BY_SETTING if getattr(self, name) != fields[name].default]

    def includes(self, task: Task) -> bool:
        """Return whether `task` is selected, explicitly or by default."""
        return self.names is None or task in self.names

    def check_installed(self) -> None:
        """Raise `MissingExtraError` if a classifier is not installed; call before embedding."""
        if "xgboost" in self.classifiers:
            import_extra("xgboost", "xgboost")

    def run(
        self,
        graph: Graph,
        vectors: np.ndarray,
        *,
        embed: EmbedFunction | None = None,
        trained_on: np.ndarray | None = None,
        seed: int = 0,
        repeats: Sequence[np.ndarray] = (),
        skip_refits: bool = False,
        vector_similarity: Similarity = "cosine",
    ) -> dict[str, float]:
        """Run the selected tasks on an embedding.

        Parameters
        ----------
        graph : Graph
            The embedded graph, with labels if classification is to run.
        vectors : numpy.ndarray
            An embedding of the whole graph, with one row per node.
        embed : callable, optional
            Runs the same method on a graph with edges held out. Links and recommendation need it.
        trained_on : numpy.ndarray, optional
            Indices of the nodes whose labels were used in training. They are never tested.
        seed : int, default 0
            Seed of the splits and samples.
        repeats : sequence of numpy.ndarray, optional
            Embeddings by the same method from other seeds. Stability requires at least one.
        skip_refits : bool, default False
            If the vectors cannot be refitted, skip the tasks that need that even if they are named.
        vector_similarity : {"cosine", "dot", "euclidean"}, default "cosine"
            The method's own similarity, which recommendation uses unless `similarity` is set.

        Returns
        -------
        dict of str to float
            The metrics by name. A task that cannot run is skipped, unless it is in `names` or
            one of its settings differs from the default.

        Raises
        ------
        NotApplicableError
            If `graph` has no edges, or a task that cannot be skipped cannot run.
        """
        if graph.n_edges == 0:
            raise NotApplicableError("the tasks require a graph with at least one edge")
        task_functions: dict[str, Callable[[], dict[str, float]]] = {
            "classification": lambda: self._classify(
                vectors, Labels.from_graph(graph, trained_on), seed
            ),
            "clustering": lambda: self._cluster(graph, vectors, trained_on, seed),
            "links": lambda: self._predict_links(graph, _require_refit(embed, vectors), seed),
            "recommendation": lambda: self._recommend(
                graph, _require_refit(embed, vectors), vector_similarity, seed
            ),
            "reconstruction": lambda: _evaluate_reconstruction(graph, vectors, seed),
            "stability": lambda: _compare_repeats([vectors, *repeats], seed),
        }
        # threadpoolctl can limit scikit-learn's OpenMP pool only after the library is loaded.
        import sklearn.cluster  # noqa: F401

        metrics: dict[str, float] = {}
        with limit_blas_threads(1), threadpoolctl.threadpool_limits(1, user_api="openmp"):
            for task in dict.fromkeys(self.names or get_args(Task)):
                is_inapplicable = task == "recommendation" and graph.sides is None
                if is_inapplicable and not self._is_required(task, graph):
                    continue
                try:
                    metrics |= task_functions[task]()
                except NotApplicableError as error:
                    is_skipped_refit = skip_refits and isinstance(error, NoRefitError)
                    if self._is_required(task, graph) and not is_skipped_refit:
                        raise NotApplicableError(f"cannot run {task}: {error}") from None
                    logger.info(f"skipped {task}: {error}")
        return {name: float(value) for name, value in metrics.items()}

    def _is_required(self, task: Task, graph: Graph) -> bool:
        """Return whether `task` is named, or is the only one to use a setting or the edge times."""
        users = [_TASKS_BY_SETTING[name] for name in self._get_overridden_settings()]
        # Links runs wherever recommendation does, so it is the task that `held_out` requires.
        users += [{"links"}] * ("held_out" in self._get_overridden_settings())
        if graph.edge_times is not None:
            users.append({"recommendation"})
        return bool(self.names) or {task} in users

    def _classify(self, vectors: np.ndarray, labels: Labels, seed: int) -> dict[str, float]:
        from graphscore.tasks.classification import classify

        metrics: dict[str, float] = {}
        for classifier in self.classifiers:
            for fraction in self.train_fractions:
                values = classify(vectors, labels, classifier, fraction, self.splits, seed)
                percent = f"{100 * fraction:.10g}".replace(".", "_")
                metrics |= {f"{classifier}_{name}_{percent}": values[name] for name in values}
        return metrics

    def _cluster(
        self, graph: Graph, vectors: np.ndarray, trained_on: np.ndarray | None, seed: int
    ) -> dict[str, float]:
        from graphscore.tasks.clustering import compute_best_modularity, compute_label_ami

        metrics = {}
        with suppress(NotApplicableError):  # Modularity does not require labels.
            labels = Labels.from_graph(graph, trained_on)
            metrics["kmeans_ami"] = compute_label_ami(vectors, labels, self.splits, seed)
        return metrics | compute_best_modularity(graph, vectors, self.clusters, seed)

    def _predict_links(self, graph: Graph, embed: EmbedFunction, seed: int) -> dict[str, float]:
        from graphscore.tasks.links import predict_links

        match_degrees = self.negatives == "degree"
        return predict_links(graph, embed, self.held_out, match_degrees, self.operators, seed)

    def _recommend(
        self, graph: Graph, embed: EmbedFunction, vector_similarity: Similarity, seed: int
    ) -> dict[str, float]:
        from graphscore.tasks.recommendation import evaluate_recommendations

        similarity = self.similarity or vector_similarity
        return evaluate_recommendations(graph, embed, self.held_out, self.cutoffs, similarity, seed)


def _require_refit(embed: EmbedFunction | None, vectors: np.ndarray) -> EmbedFunction:
    """Return `embed` with a check that its result depends on the graph that it receives."""
    if embed is None:
        raise NoRefitError(
            "precomputed vectors were trained on the test edges; "
            "pass an algorithm instead, so that edges are held out before training"
        )

    def embed_and_verify(training_graph: Graph) -> np.ndarray:
        refitted = embed(training_graph)
        if np.array_equal(refitted, vectors):
            raise NoRefitError(
                "the algorithm returns the same vectors without the test edges, so it ignores "
                "the graph that it receives and may have been trained on those edges"
            )
        return refitted

    return embed_and_verify


def _evaluate_reconstruction(graph: Graph, vectors: np.ndarray, seed: int) -> dict[str, float]:
    from graphscore.tasks.reconstruction import compute_reconstruction_precision

    return {"reconstruction": compute_reconstruction_precision(graph, vectors, seed)}


def _compare_repeats(repeats: list[np.ndarray], seed: int) -> dict[str, float]:
    from graphscore.tasks.stability import compute_stability

    if len(repeats) < 2:
        raise NoRefitError("it requires two or more repeats, got 1")
    return compute_stability(repeats, seed)
