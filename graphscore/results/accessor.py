"""The xarray accessor `results.gs`."""

from collections.abc import Sequence
from typing import Literal, cast

import pandas as pd
import xarray as xr

from graphscore.errors import ParameterError, StoreError, format_unknown_name
from graphscore.graphs.graph import Graph
from graphscore.results.ranking_table import get_default_variable, get_loss_sign, rank_candidates
from graphscore.results.recommendation import get_recommendation
from graphscore.results.sources import MEMORY_SOURCE_KEY, ArtifactSource, StoreSource
from graphscore.results.tidy import get_numeric_variables, require_single_graph, to_tidy_frame
from graphscore.results.variables import DESCRIPTIONS, SCORES
from graphscore.store import artifacts
from graphscore.store.store import Store

_RANDOM_AXES = ("sample", "repeat")


@xr.register_dataset_accessor("gs")
class ResultsAccessor:
    """Analyses of a study's results, available as `results.gs`.

    Parameters
    ----------
    results : xarray.Dataset
        The output of `select`, `run_study` or `open_results`, or a subset taken with `.sel`.

    Examples
    --------
    >>> import graphscore as gs
    >>> results = gs.select(gs.datasets.load("karate"), ["hope"], [2, 4], repeats=1)
    >>> results.gs.ranking()["rank"].tolist()
    [1, 2]
    >>> results.sel(dimension=[4]).gs.recommendation()["algorithm"]
    'hope'
    >>> list(results.gs.summary("local"))
    ['mean', 'std', 'count']
    """

    def __init__(self, results: xr.Dataset) -> None:
        self._results = results

    def tidy(self) -> pd.DataFrame:
        """Convert the results to a table.

        Returns
        -------
        pandas.DataFrame
            One row per cell, and one column per axis and variable. A swept parameter is NA in
            the rows of algorithms that do not sweep it.
        """
        return to_tidy_frame(self._results)

    def ranking(self, by: str | None = None) -> pd.DataFrame:
        """Rank one graph's candidates.

        Parameters
        ----------
        by : str, optional
            The criterion: a goal ("general", "classification", "clustering" or "links"),
            "combined", a score or a task metric. Defaults to the attribute `rank_by`, else
            to the first available of "proxy", "combined" and the other scores.

        Returns
        -------
        pandas.DataFrame
            One row per candidate, best first; candidates with no value of the criterion are last.
            `score` (the criterion), the recorded scores and `seconds` are means over repeats, and
            the `_std` columns are standard deviations. `repeats` counts the repeats with a value
            of the criterion. `embedding`, `seed` and `cell` identify the best repeat. `near_best`
            marks the candidates that are not clearly worse than the best, and `recommended` the
            best; when a score ranks, the one of them with the smallest dimension. For a goal,
            `score` is the expected loss relative to the best, and `best_for` lists the tasks that
            a candidate leads. `has_signal` is false if the graph resembles its null model.

        Raises
        ------
        ParameterError
            If the results cover several graphs, or `by` is unknown or was not recorded.
        NoScoreError
            If no cell has a value of the criterion.
        """
        return rank_candidates(self._results, by)

    def recommendation(self, by: str | None = None) -> pd.Series:
        """Select the recommended candidate.

        Parameters
        ----------
        by : str, optional
            The criterion, as in `ranking`.

        Returns
        -------
        pandas.Series
            The recommended row of `ranking`.
        """
        return get_recommendation(self.ranking(by))

    def rank_across_graphs(
        self, variable: str | None = None, *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Rank the candidates on each graph, and average the ranks.

        Repeats are averaged first. Ties share their mean rank, and a missing value ranks last.

        Parameters
        ----------
        variable : str, optional
            A score, a task metric, a duration or a criterion. Defaults to that of `ranking`.
        alpha : float, default 0.05
            The family-wise significance level of the critical difference.

        Returns
        -------
        pandas.DataFrame
            One row per candidate, best first, with `mean_rank`, `wins`, `graphs` (the number with
            a value) and the variable's `mean`. Its `attrs` have Nemenyi's `critical_difference`
            and the `p_value` of Friedman's test, or of the sign test for two candidates.

        Raises
        ------
        NotApplicableError
            If there are fewer than two graphs or candidates.
        """
        from graphscore.results import significance

        return significance.rank_across_graphs(self._results, variable, alpha)

    def compare_pairs(
        self,
        variable: str | None = None,
        *,
        baseline: str | None = None,
        test: Literal["wilcoxon", "t"] = "wilcoxon",
        correction: Literal["holm", "bh", "by"] = "holm",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Test the differences between candidates, paired by graph, or on one graph by repeat.

        Parameters
        ----------
        variable : str, optional
            As in `rank_across_graphs`.
        baseline : str, optional
            The name of a candidate to compare all others with. By default all pairs are compared.
        test : {"wilcoxon", "t"}, default "wilcoxon"
            The two-sided signed-rank test or paired t-test.
        correction : {"holm", "bh", "by"}, default "holm"
            Holm's for the family-wise error rate, or Benjamini and Hochberg's or Benjamini and
            Yekutieli's for the false discovery rate.
        alpha : float, default 0.05
            The significance level.

        Returns
        -------
        pandas.DataFrame
            One row per pair: `first`, `second`, the `count` of paired values, their mean
            `difference` (first − second), its uncorrected 1 − `alpha` t interval from `low` to
            `high`, `p_value`, `adjusted_p_value` and `significant`.

        Raises
        ------
        NotApplicableError
            If there is one candidate, or one graph with one repeat.
        """
        from graphscore.results import significance

        return significance.compare_pairs(
            self._results, variable, baseline, test, correction, alpha
        )

    def summary(self, variable: str | None = None) -> xr.Dataset:
        """Aggregate a variable over samples and repeats.

        Parameters
        ----------
        variable : str, optional
            A numeric variable. Defaults to "divergence" if it has values, else to the criterion
            of `ranking`, else to the first score that has values.

        Returns
        -------
        xarray.Dataset
            `mean`, `std` and `count`, which ignore NaN.
        """
        values = self._get_variable(variable)
        axes = [axis for axis in _RANDOM_AXES if axis in values.dims]
        mean, count = values.mean(axes), values.count(axes)
        variance = ((values - mean) ** 2).sum(axes) / (count - 1).where(count > 1)
        return xr.Dataset({"mean": mean, "std": variance**0.5, "count": count})

    def variance(self, variable: str | None = None) -> xr.Dataset:
        """Decompose a variable's variance into graph sampling and embedding components.

        Residuals are taken from the mean at each value of the swept graph parameters, and their
        squares are summed over those values.

        Parameters
        ----------
        variable : str, optional
            A numeric variable, with the default of `summary`.

        Returns
        -------
        xarray.Dataset
            The sums of squares `SS_G` (between sampled graphs), `SS_E` (between repeats on one
            graph) and `SS_T` = `SS_G` + `SS_E`, and the ratio `r_E` = `SS_E` / `SS_T`.

        Raises
        ------
        ParameterError
            If the results lack the axis `sample` or `repeat`.
        """
        values = self._get_variable(variable)
        if not set(_RANDOM_AXES) <= set(values.dims):
            raise ParameterError(
                f"variance requires the axes `sample` and `repeat`; the results have {values.dims}"
            )
        axes = [*values["graph_key"].dims, "repeat"]
        total = ((values - values.mean(_RANDOM_AXES)) ** 2).sum(axes, min_count=1)
        within = ((values - values.mean("repeat")) ** 2).sum(axes, min_count=1)
        ratio = within / total.where(total > 0)
        return xr.Dataset({"SS_T": total, "SS_G": total - within, "SS_E": within, "r_E": ratio})

    def timing(self, variable: str = "embed_seconds") -> pd.DataFrame:
        """Tabulate mean durations.

        Parameters
        ----------
        variable : str, default "embed_seconds"
            The duration to average.

        Returns
        -------
        pandas.DataFrame
            Mean seconds, with one row per dimension and one column per algorithm.
        """
        self._get_variable(variable)
        return self.tidy().pivot_table(variable, "dimension", "algorithm", sort=False)

    def best(self, along: str | Sequence[str], variable: str | None = None) -> xr.Dataset:
        """Find the best mean of a variable along one or more axes.

        Parameters
        ----------
        along : str or sequence of str
            The axes to optimize over. Samples and repeats are averaged, unless they are listed.
        variable : str, optional
            A numeric variable, with the default of `summary`. Losses and durations are minimized,
            and all other variables are maximized.

        Returns
        -------
        xarray.Dataset
            The best mean, and for each axis of `along` the label at which it occurs. All are NaN
            where no cell has a value.
        """
        along = [along] if isinstance(along, str) else list(along)
        values = self._get_variable(variable)
        name = str(values.name)
        for axis in set(along) - set(values.dims):
            raise ParameterError(format_unknown_name("axis", axis, map(str, values.dims)))
        means = values.mean([a for a in _RANDOM_AXES if a in values.dims and a not in along])
        losses = (get_loss_sign(name) * means).fillna(float("inf"))
        indexers = cast("dict[str, xr.DataArray]", losses.argmin(along))
        best = means.isel(indexers).to_dataset(name=name).reset_coords(along)
        return best.where(best[name].notnull()) if best[name].isnull().any() else best

    def metrics(self) -> list[str]:
        """List the task metrics.

        Returns
        -------
        list of str
            The names of the variables that the study's tasks produced.
        """
        return [name for name in get_numeric_variables(self._results) if name not in DESCRIPTIONS]

    def correlation(
        self,
        scores: Sequence[str] | None = None,
        metrics: Sequence[str] | None = None,
        method: str = "spearman",
    ) -> pd.DataFrame:
        """Correlate scores with task metrics within each graph, and average over the graphs.

        Parameters
        ----------
        scores : sequence of str, optional
            Defaults to all recorded scores.
        metrics : sequence of str, optional
            Defaults to all task metrics.
        method : {"spearman", "pearson", "kendall"}, default "spearman"
            The correlation coefficient.

        Returns
        -------
        pandas.DataFrame
            One row per metric and one column per score. A loss that predicts a metric well has
            a correlation near −1.

        Raises
        ------
        ParameterError
            If a name is unknown, or the results have no task metrics.
        """
        if method not in (methods := ("spearman", "pearson", "kendall")):
            raise ParameterError(format_unknown_name("method", method, methods))
        scores = list(scores or [name for name in SCORES if name in self._results])
        metrics = list(metrics or self.metrics())
        if not metrics:
            raise ParameterError("the results have no task metrics; add [tasks] to the study")
        for name in [*scores, *metrics]:
            self._get_variable(name)
        graphs = self.tidy().groupby("graph_key")[list(dict.fromkeys([*scores, *metrics]))]
        return graphs.corr(method).groupby(level=1).mean().loc[metrics, scores]

    def embedding(self, by: str | None = None) -> xr.DataArray:
        """Load the recommended vectors; without a store, compute them again from their seed.

        To load another candidate's vectors, restrict the results with `.sel` first.

        Parameters
        ----------
        by : str, optional
            The criterion, as in `ranking`.

        Returns
        -------
        xarray.DataArray
            The vectors of the recommended candidate's best repeat, labeled by node.

        Raises
        ------
        StoreError
            If the embedding is missing or damaged.
        """
        return self._get_source().load_embedding(self.recommendation(by)["embedding"])

    def graph(self) -> Graph:
        """Load the graph. The results must cover one graph.

        Returns
        -------
        Graph
            The graph, with its labels and features.
        """
        return self._get_source().load_graph(self._get_key("graph_key"))

    def communities(self) -> pd.Series:
        """Load the partition that scoring used. The results must cover one graph.

        Returns
        -------
        pandas.Series
            Community codes, indexed by node.
        """
        return artifacts.load_partition(self.store(), self._get_key("partition_key"))

    def store(self) -> Store:
        """Open the store that the results came from.

        Returns
        -------
        Store
            The store at the attribute `store`.

        Raises
        ------
        StoreError
            If the study ran without a store.
        """
        if "store" not in self._results.attrs:
            raise StoreError("the results have no store; pass store=... to save the embeddings")
        return Store.open(self._results.attrs["store"])

    def _get_source(self) -> ArtifactSource:
        source = self._results.encoding.get(MEMORY_SOURCE_KEY)
        return source or StoreSource(self.store(), self._results)

    def _get_key(self, name: str) -> str:
        return require_single_graph(self._results)[name].item()

    def _get_variable(self, name: str | None) -> xr.DataArray:
        if name is None:
            name = get_default_variable(self._results)
        if name not in (names := get_numeric_variables(self._results)):
            raise ParameterError(format_unknown_name("variable", name, names))
        return self._results[name]
