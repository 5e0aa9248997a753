"""Node classification: train on a fraction of the labeled nodes and test on the remainder."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from graphscore.errors import NotApplicableError, import_extra
from graphscore.limits import check_limit, check_memory
from graphscore.tasks.geometry import rescale_vectors, subsample_rows
from graphscore.tasks.labels import Labels

MAX_CLASSES = 1000
MAX_TEST_NODES = 10_000
# The typical norm of skip-gram vectors, to which the papers apply scikit-learn's default penalty.
FEATURE_NORM = 4.0
NEIGHBOR_COUNT = 10


def classify(
    vectors: np.ndarray, labels: Labels, classifier: str, fraction: float, splits: int, seed: int
) -> dict[str, float]:
    """Return the mean metrics over random splits, which depend on `seed` but not on `vectors`."""
    n_labeled, n_classes = labels.membership.shape
    check_limit("classes", n_classes, MAX_CLASSES)
    n_train = min(max(round(fraction * n_labeled), 1), n_labeled - 1)
    check_memory("classification", 32.0 * n_train * n_classes)
    features = rescale_vectors(vectors[labels.nodes], FEATURE_NORM)
    evaluate_split = _evaluate_single_label if labels.counts.max() == 1 else _evaluate_multilabel
    rng = np.random.default_rng(seed)
    split_metrics = []
    for _ in range(splits):
        train, remaining = np.split(rng.permutation(n_labeled), [n_train])
        test = subsample_rows(MAX_TEST_NODES, remaining[labels.testable[remaining]], rng)
        if len(test):
            split_metrics.append(evaluate_split(features, labels, train, test, classifier))
    if not split_metrics:
        raise NotApplicableError("the embedding was trained on the label of every test node")
    return pd.DataFrame(split_metrics).mean().to_dict()


def cross_validate(
    vectors: np.ndarray, labels: Labels, fold_count: int, repetitions: int, seed: int
) -> float:
    """Return the micro-F1 of logistic regression under repeated, stratified cross-validation."""
    check_limit("classes", labels.membership.shape[1], MAX_CLASSES)
    features = rescale_vectors(vectors[labels.nodes], FEATURE_NORM)
    evaluate_split = _evaluate_single_label if labels.counts.max() == 1 else _evaluate_multilabel
    rng, scores, test_sizes = np.random.default_rng(seed), [], []
    for _ in range(repetitions):
        order = np.lexsort((rng.random(len(features)), labels.first_class))
        for fold in range(fold_count):
            train, test = np.delete(order, np.s_[fold::fold_count]), order[fold::fold_count]
            if len(test := test[labels.testable[test]]):
                values = evaluate_split(features, labels, train, test, "logistic")
                scores.append(values.get("micro_f1_count_given", values.get("micro_f1", 0.0)))
                test_sizes.append(len(test))
    return float(np.average(scores, weights=test_sizes))


def predict_probabilities(
    classifier: str, features: np.ndarray, classes: np.ndarray, queries: np.ndarray, n_classes: int
) -> np.ndarray:
    """Return the (query, class) probabilities; a class absent from `classes` has probability 0."""
    train_classes, codes = np.unique(classes.astype(int), return_inverse=True)
    probabilities = np.zeros((len(queries), n_classes))
    if len(train_classes) == 1:
        probabilities[:, train_classes] = 1
        return probabilities
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = _create_classifier(classifier, len(features)).fit(features, codes)
    probabilities[:, train_classes] = model.predict_proba(queries)
    return probabilities


def _create_classifier(classifier: str, n_train: int) -> BaseEstimator:
    if classifier == "knn":
        return KNeighborsClassifier(
            min(NEIGHBOR_COUNT, n_train), weights="distance", algorithm="brute"
        )
    if classifier == "xgboost":
        return import_extra("xgboost", "xgboost").XGBClassifier(n_jobs=1)
    return LogisticRegression(max_iter=1000)


def _evaluate_single_label(
    features: np.ndarray, labels: Labels, train: np.ndarray, test: np.ndarray, classifier: str
) -> dict[str, float]:
    n_classes = labels.membership.shape[1]
    probabilities = predict_probabilities(
        classifier, features[train], labels.first_class[train], features[test], n_classes
    )
    predicted = probabilities.argmax(axis=1)[:, None] == np.arange(n_classes)
    micro, macro = _compute_f1(labels.membership[test].toarray(), predicted)
    return {"accuracy": micro, "micro_f1": micro, "macro_f1": macro}


def _evaluate_multilabel(
    features: np.ndarray, labels: Labels, train: np.ndarray, test: np.ndarray, classifier: str
) -> dict[str, float]:
    train_features, queries = features[train], features[test]
    targets = labels.membership[train].toarray()
    if classifier == "knn":
        # All classes share one nearest-neighbor search.
        model = _create_classifier(classifier, len(train)).fit(train_features, targets)
        votes = model.predict_proba(queries)
        probabilities = np.column_stack(
            [vote[:, -1] * target.any() for vote, target in zip(votes, targets.T, strict=True)]
        )
    else:
        probabilities = np.column_stack(
            [
                predict_probabilities(classifier, train_features, target, queries, 2)[:, 1]
                for target in targets.T
            ]
        )
    class_ranks = np.argsort(np.argsort(-probabilities, axis=1, kind="stable"), axis=1)
    predictions = {
        "count_given": class_ranks < labels.counts[test, None],
        "count_unknown": (probabilities > 0.5) | (class_ranks == 0),
    }
    truth = labels.membership[test].toarray()
    return {
        f"{average}_f1_{rule}": value
        for rule, predicted in predictions.items()
        for average, value in zip(("micro", "macro"), _compute_f1(truth, predicted), strict=True)
    }


def _compute_f1(truth: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """Return micro-F1 and macro-F1; the macro average covers the true or predicted classes."""
    numerators = 2 * (truth & predicted).sum(axis=0)
    denominators = truth.sum(axis=0) + predicted.sum(axis=0)
    present = denominators > 0
    macro = (numerators[present] / denominators[present]).mean()
    return numerators.sum() / denominators.sum(), macro
