"""The figures of the report. Each function takes results and returns matplotlib axes.

Without `ax`, a function creates a new figure that is not registered with pyplot.

>>> import graphscore as gs
>>> results = gs.select(gs.datasets.load("karate"), ["hope"], [2, 4], repeats=1)
>>> len(gs.figures.ranking(results).get_yticks())
2
"""

from graphscore.report.comparisons import against_task, heat_map, ranking
from graphscore.report.critical_difference import plot_critical_difference
from graphscore.report.diagnostics import alpha_curve, blocks, communities
from graphscore.report.projections import embedding_view
from graphscore.report.sweeps import mean_against_deviation, sweep, sweep_deviation
from graphscore.report.tradeoff import quality_against_time

__all__ = [
    "against_task",
    "alpha_curve",
    "blocks",
    "communities",
    "embedding_view",
    "heat_map",
    "mean_against_deviation",
    "plot_critical_difference",
    "quality_against_time",
    "ranking",
    "sweep",
    "sweep_deviation",
]
