"""Transformations that simulate disabled, partially computed and additional metrics."""

from contextlib import contextmanager

from graphscore.results.variables import DESCRIPTIONS, LOWER_IS_BETTER, SCORES

DIVERGENCE_VARIABLES = [
    "divergence",
    "alpha",
    "local",
    "baseline",
    "error",
    "method",
    "diagnostics",
]


def drop_divergence(results):
    return results.drop_vars(DIVERGENCE_VARIABLES, errors="ignore")


def mask_divergence(results, mask=True):
    """Set the divergence's variables to NaN where `mask` is true."""
    keep = ~(results["cell"].notnull() & mask)
    names = [name for name in DIVERGENCE_VARIABLES if name in results]
    return results.assign({name: results[name].where(keep) for name in names})


@contextmanager
def add_score(name, lower_is_better):
    SCORES.append(name)
    DESCRIPTIONS[name] = "an additional score"
    if lower_is_better:
        LOWER_IS_BETTER.add(name)
    try:
        yield
    finally:
        SCORES.remove(name)
        del DESCRIPTIONS[name]
        LOWER_IS_BETTER.discard(name)
