"""Merges the layouts of a store's runs, so that one Dataset shows all comparable cells."""

import itertools
import json
import math
from typing import Any

import numpy as np
import pandas as pd

from graphscore.limits import MAX_CELLS
from graphscore.scoring.metric import get_metric_types
from graphscore.store.keys import compute_key
from graphscore.store.layouts import Layout
from graphscore.store.trials import CHECKSUM_COLUMN

_GRAPH_KEYS = ["graph_key", "partition_key"]
_POINT = ["graph", "algorithm", "parameters", "dimension", "repeat"]
_FORMAT_1_METRIC_VERSIONS = {"divergence": 2, "proxy": 1, "paper": 1, "structural": 1}


def merge_layouts(base: Layout, others: list[Layout], trials: pd.DataFrame) -> Layout:
    """Add to `base` the finished cells that `others`, the latest first, have for its graphs.

    A run is added only if it has the seed and the partition of `base`, and if each metric that
    both have has the same version and settings. Where two runs have a finished cell at one point,
    the later one is kept. A label that had other parameters in run N becomes `LABEL@N`.
    """
    others = [other for other in others if _is_comparable(base, other)]
    if not others:
        return base
    rows = base_rows = _list_cells(base, base, trials)
    signatures, axes = _get_signatures(base), base.axes
    for other in others:
        finished = _list_cells(other, base, trials).query("is_ok")
        candidate_rows, candidate_signatures = [rows], dict(signatures)
        for own_label, signature in _get_signatures(other).items():
            added = finished[finished["algorithm"] == own_label]
            label = _choose_label(own_label, signature, signatures, other.run)
            if label != own_label:
                is_new = ~added["embedding"].isin(rows.loc[rows["is_ok"], "embedding"])
                added = added[is_new].assign(algorithm=label)
            if not (added.empty or _is_superseded(added, rows)):
                candidate_rows.append(added)
                candidate_signatures[label] = signature
        merged = _choose_cells(pd.concat(candidate_rows, ignore_index=True))
        merged_axes = _extend_axes(base, merged)
        if math.prod(map(len, merged_axes.values())) <= MAX_CELLS:
            rows, signatures, axes = merged, candidate_signatures, merged_axes
    if axes == base.axes and rows["cell"].tolist() == base_rows["cell"].tolist():
        return base
    swept_axes = {label: signatures[label]["swept"] for label in axes["algorithm"]}
    layout, study = _create_layout(base, rows, axes, swept_axes), base.study
    config = study["embeddings"]
    for label in (label for label in swept_axes if label not in config["algorithms"]):
        config["algorithms"][label] = signatures[label]["method"]
        config.setdefault("parameters", {})[label] = signatures[label]["fixed"]
    layout.metadata["attrs"]["study"] = json.dumps(study)
    return layout


def _is_comparable(base: Layout, other: Layout) -> bool:
    graphs = [set(_list_graphs(layout).itertuples(index=False)) for layout in (base, other)]
    seeds = {layout.metadata["attrs"]["seed"] for layout in (base, other)}
    if len(seeds) > 1 or graphs[0].isdisjoint(graphs[1]):
        return False
    keys, other_keys = _get_metric_keys(base), _get_metric_keys(other)
    keeps_vectors = [layout.study["embeddings"]["keep"] for layout in (base, other)]
    return keeps_vectors != [True, False] and all(
        keys[name] == other_keys[name] for name in keys.keys() & other_keys.keys()
    )


def _list_graphs(layout: Layout) -> pd.DataFrame:
    return pd.DataFrame({name: layout.metadata[name] for name in _GRAPH_KEYS})


def _get_metric_keys(layout: Layout) -> dict[str, str]:
    """Return a hash of each metric's version and settings, by name."""
    if "metrics" in layout.metadata:
        return layout.metadata["metrics"]
    study = layout.study
    keys = {"tasks": "format 1"} if study.get("tasks") else {}
    for name, version in _FORMAT_1_METRIC_VERSIONS.items():
        if study["score"].get(name, name == "divergence"):
            fields = get_metric_types()[name].model_fields
            keys[name] = compute_key([name, version, {n: study["score"].get(n) for n in fields}])
    return keys


def _get_signatures(layout: Layout) -> dict[str, dict[str, Any]]:
    """Return what each label stands for: its method, its fixed parameters and its axes."""
    config, signatures = layout.study["embeddings"], {}
    for label, axes in json.loads(layout.metadata["attrs"]["swept"]).items():
        parameters = config.get("parameters", {}).get(label, {})
        fixed = {n: v for n, v in parameters.items() if {n, f"{label}_{n}"}.isdisjoint(axes)}
        method = config["algorithms"].get(label)
        signatures[label] = {"method": method, "fixed": fixed, "swept": sorted(axes)}
    return signatures


def _choose_label(label: str, signature: object, signatures: dict[str, Any], run: int) -> str:
    """Return `label` unless it stands for something else, and otherwise `LABEL@RUN`."""
    names = [label, *(name for name in signatures if name.startswith(f"{label}@"))]
    matching = (name for name in names if signatures.get(name, signature) == signature)
    return next(matching, f"{label}@{run}")


def _list_cells(layout: Layout, base: Layout, trials: pd.DataFrame) -> pd.DataFrame:
    """Return one row per cell and `_POINT` of `layout` that is on a graph of `base`."""
    axes, graphs = layout.axes, _list_graphs(layout)
    swept_axes = json.loads(layout.metadata["attrs"]["swept"])
    variant_axes = [name for name in axes if name not in layout.metadata["graph_axes"]][:-2]
    variants = pd.DataFrame(
        (label, tuple((name, point[name]) for name in sorted(swept_axes[label])))
        for label, *values in itertools.product(*(axes[name] for name in variant_axes))
        for point in [dict(zip(variant_axes[1:], values, strict=True))]
    ).set_axis(["algorithm", "parameters"], axis=1)
    shape = len(graphs), len(variants), len(axes["dimension"]), len(axes["repeat"])
    graph, variant, dimension, repeat = np.unravel_index(np.arange(len(layout.points)), shape)
    parts = layout.points, graphs.iloc[graph], variants.iloc[variant]
    rows = pd.concat([part.reset_index(drop=True) for part in parts], axis=1).assign(
        dimension=np.take(axes["dimension"], dimension), repeat=np.take(axes["repeat"], repeat)
    )
    rows = rows[rows["cell"] != ""].merge(
        _list_graphs(base).reset_index(names="graph"), on=_GRAPH_KEYS
    )
    rows = rows.drop_duplicates(_POINT, ignore_index=True)
    own_trials = trials.reindex(rows["cell"]).reset_index(drop=True)
    checksums = own_trials.reindex(columns=[CHECKSUM_COLUMN])[CHECKSUM_COLUMN].astype("str")
    return rows.assign(
        is_ok=own_trials["status"] == "ok",
        vectors=rows["embedding"] + checksums.fillna(""),
        value_count=own_trials.select_dtypes("number").count(axis=1),
    )


def _is_superseded(added: pd.DataFrame, rows: pd.DataFrame) -> bool:
    """Return whether the method's code has changed: one point and seed has two embeddings."""
    shared = added.merge(rows, on=[*_POINT, "seed"])
    return bool((shared["embedding_x"] != shared["embedding_y"]).any())


def _choose_cells(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the first finished vectors at each point, and their cell with the most metrics."""
    rows = rows.sort_values("is_ok", ascending=False, kind="stable")
    selected = rows.drop_duplicates(_POINT)[[*_POINT, "vectors"]].reset_index(names="order")
    rows = rows.merge(selected).sort_values("value_count", ascending=False, kind="stable")
    return rows.drop_duplicates(_POINT).sort_values("order").drop(columns="order")


def _extend_axes(base: Layout, rows: pd.DataFrame) -> dict[str, list[Any]]:
    axes = {name: list(values) for name, values in base.axes.items()}
    labels = [("algorithm", label) for label in rows["algorithm"].unique()]
    labels += itertools.chain.from_iterable(rows["parameters"].drop_duplicates())
    for name, label in labels:
        if label not in axes.setdefault(name, []):
            axes[name].append(label)
    for name in "dimension", "repeat":
        values = axes.pop(name)
        added = set(rows[name].tolist()).difference(values)
        axes[name] = sorted([*values, *added]) if added else values
    return axes


def _create_layout(
    base: Layout, rows: pd.DataFrame, axes: dict[str, list[Any]], swept_axes: dict[str, list[str]]
) -> Layout:
    names = [name for name in axes if name not in base.metadata["graph_axes"]]
    row_indices = np.full([len(base.metadata["graph_key"]), *(len(axes[n]) for n in names)], -1)
    rows = rows.reset_index(drop=True)
    for (label, parameters), group in rows.groupby(["algorithm", "parameters"], sort=False):
        point: dict[str, Any] = dict(parameters, algorithm=label)  # type: ignore[call-overload]
        variant = (axes[n].index(point[n]) if n in point else slice(None) for n in names[:-2])
        view = np.moveaxis(row_indices[(slice(None), *variant)], 0, -3)
        dimension, repeat = (pd.Index(axes[n]).get_indexer(group[n]) for n in names[-2:])
        view[..., group["graph"].to_numpy(), dimension, repeat] = group.index
    no_cell = pd.DataFrame({"cell": [""], "embedding": [""], "seed": [-1]})
    points = pd.concat([rows[list(no_cell)], no_cell]).iloc[row_indices.ravel()]
    # As on any axis, the labels are all text if one of them is.
    labels = [(n, list(map(str, v)) if str in map(type, v) else v) for n, v in axes.items()]
    attributes = base.metadata["attrs"] | {"swept": json.dumps(swept_axes)}
    metadata = base.metadata | {"axes": labels, "attrs": attributes}
    return Layout(points.reset_index(drop=True), metadata)
