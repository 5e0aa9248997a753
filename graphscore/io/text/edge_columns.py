"""Inference of the role of each column of an edge table.

A table is read without options only if every column has an evident role: an endpoint, the weight,
or an attribute that is ignored. Otherwise the error lists the columns and the resolving options.
"""

import itertools
import re

import numpy as np
import pandas as pd

from graphscore.errors import InputError, ParameterError
from graphscore.graphs.node_kinds import get_node_kind, infer_bipartite_from_names, is_user_name
from graphscore.io.options import GraphOptions
from graphscore.io.text.tables import Table
from graphscore.io.text.values import is_number

type ColumnPair = tuple[int, int]

_ENDPOINT_WORDS = (
    "source:target from:to src:dst src:dest src:tgt src:trg source:destination source:dest "
    "origin:destination origin:dest orig:destination orig:dest start:end head:tail subject:object "
    "sender:receiver sender:recipient citing:cited follower:followee follower:followed parent:child"
)
_WEIGHT = "weights?|edgeweight"
_QUANTITY = f"{_WEIGHT}|w|value|count|strength|score|rating|frequency|amount"
_CODE = ".*type|kind|label|name|class|category|layer|colou?r|code|rel|relation(ship)?|predicate"
_GROUP = "group|community|cluster|status|interaction|flag|mask|split|fold|train|test|zip|port"
_PERIOD = "snapshot|hour|period|quarter|season|step|round|wave|epoch|version|(zip|post(al)?)code"
_BOUND = r"(start|end|from|to|\d)"
_TIME = (
    rf".*(time|timestamp|timeset|date|year)|{_BOUND}?(time(stamp)?|date|year|month|week|day|ts)"
    rf"{_BOUND}?|valid(from|to)|(created|updated|{_BOUND})at|created|updated"
)
_ATTRIBUTE = f"(edge|row)?(id|key|index|no|number)|{_CODE}|{_TIME}|t|start|end"


def find_endpoint_pairs(names: list[str]) -> list[ColumnPair]:
    """Return the (source, target) column pairs that match the highest-priority name pattern."""
    words = [pair.split(":") for pair in _ENDPOINT_WORDS.split()]
    for substitutions in (
        [("^source$", "target")],
        [(f"^{source}$", target) for source, target in words],
        [("^u$", "v"), ("^i$", "j"), ("^row$", "col")],
        [(f"^{source}(?=.)", target) for source, target in words],
        [(f"(?<=.){source}$", target) for source, target in words[:12]],
        [(r"^(\D*(?:id|node))1(\D*)$", r"\g<1>2\2")],
        [(r"^(\D+)1(\D*)$", r"\g<1>2\2"), ("(?<=...)a$", "b")],
    ):
        pairs = {
            (source, names.index(target))
            for source, name in enumerate(names[:50])
            for target in (re.sub(*substitution, name) for substitution in substitutions)
            # The names x1, x2, x3 are a series, not a pair.
            if target != name and target in names
            if "1" not in name or name.replace("1", "3") not in names
        }
        if pairs:
            return sorted(pairs)
    return []


def is_edge_header(names: list[str]) -> bool:
    """Return whether the names alone identify a header; `u v` could also be an edge."""
    kinds = [n for n in names if n in ("user", "item") or (n.endswith("id") and get_node_kind(n))]
    has_pair = any(len(names[source]) > 1 for source, _ in find_endpoint_pairs(names))
    has_weight = len(names) > 2 and any(re.fullmatch(_WEIGHT, name) for name in names)
    return has_pair or has_weight or len(kinds) > 1


def select_columns(table: Table, options: GraphOptions) -> tuple[int, int, int | None, int | None]:
    """Return the source, target, weight and time columns."""
    columns = table.find_nonempty_columns()
    columns = columns[table.has_row_numbers() and len(columns) > 2 :]
    selected = {name: getattr(options, name) for name in ("source", "target", "weight", "time")}
    source, target, weight, time = (
        None if isinstance(value, bool | None) else table.resolve_column(value, f"--{name}")
        for name, value in selected.items()
    )
    columns = [column for column in columns if column not in (weight, time)]
    if source is None and target is None:
        source, target = _infer_endpoints(table, columns, options)
    if source is None or target is None:
        raise ParameterError(f"specify both source and target, or neither; got {selected}")
    if source == target or {source, target} & {weight, time}:
        raise ParameterError(f"a column is an endpoint and has a second role: {selected}")
    if options.weight is None or options.weight is True:
        weight = _infer_weight(table, [c for c in columns if c not in (source, target)], options)
    return source, target, weight, time


def infer_bipartite(table: Table, columns: ColumnPair, endpoints: list[pd.Index]) -> bool:
    """Return whether the endpoint columns are two kinds of node, and reject ambiguous ids."""
    names = [table.normalized_names[column] for column in columns]
    headers = [table.names[column] if table.names else "" for column in columns]
    if names == ["startid", "endid"]:  # Neo4j
        id_spaces = {re.sub(r".*_ID\(", "", header) for header in headers}
        return len(id_spaces) == 2 and all(space.endswith(")") for space in id_spaces)
    if (bipartite := infer_bipartite_from_names(*headers)) is not None:
        return bipartite
    is_named = not _has_default_names(table)
    if (is_named and find_endpoint_pairs(names)) or any(ids.dtype.kind != "i" for ids in endpoints):
        return False
    sources, targets = (ids.to_numpy() for ids in endpoints)
    has_id_names = all(name.endswith("id") for name in names) or any(map(is_user_name, headers))
    collisions = np.isin(sources, targets) if has_id_names else sources == targets
    if (is_named and collisions.any()) or _is_counter_pair(sources, targets, table.width > 2):
        raise table.create_role_error(
            f"{table.describe_columns(columns)} may number two kinds of node separately",
            "--bipartite to keep the kinds apart, or --no-bipartite if equal ids are one node",
        )
    return False


def _is_counter_pair(sources: np.ndarray, targets: np.ndarray, has_values: bool) -> bool:
    """Return whether a column counts from 1 (or 0) in a way that one kind of node does not."""
    coverages = [_compute_coverage(ids) for ids in (sources, targets)]
    if max(coverages) < 0.9:
        return False
    counter, other = (sources, targets) if coverages[0] >= coverages[1] else (targets, sources)
    start, (low, high) = counter.min(), sorted([counter.max(), other.max()])
    has_loops, has_two_ranges = (sources == targets).any(), high - low >= max(10, high / 10)
    if min(coverages) < 0.5:  # sparse ids beside a counter
        is_ordered = (sources < targets).all() or (sources > targets).all()
        is_separate = (has_two_ranges and other.max() == high) or (has_loops and has_values)
        return bool(is_separate and not is_ordered and low >= 10 and other.min() <= low)
    if start not in (0, 1) or other.min() != start or min(coverages) < 0.9:
        return False
    if has_two_ranges or min(coverages) < 1 or start == 0 or not has_loops:
        return bool(has_two_ranges)
    arcs, reversed_arcs = sources * (high + 1) + targets, targets * (high + 1) + sources
    return has_values or not np.array_equal(np.sort(arcs), np.sort(reversed_arcs))


def _compute_coverage(ids: np.ndarray) -> float:
    """Return the fraction of the integers from 1 to the largest id that occur; 0 if under half."""
    if ids.min() < 0 or not 0 < ids.max() <= 2 * len(ids):
        return 0.0
    return float(np.mean(np.bincount(ids)[1:] > 0))


def _has_default_names(table: Table) -> bool:
    """Return whether the columns have no names, or the defaults of pandas, R or Spark."""
    return all(re.fullmatch(r"((v|x|c|col|column)?\d+)?", name) for name in table.normalized_names)


def _infer_endpoints(table: Table, columns: list[int], options: GraphOptions) -> ColumnPair:
    if len(columns) < 2:
        raise table.create_error(0, "1 field, but an edge needs 2; pass --separator")
    if table.width == 2 and all(map(table.find_columns, ("node|id", "label|community"))):
        raise InputError(f"{table.origin} looks like labels: {table.describe_columns(columns)}")
    if is_named := not _has_default_names(table):
        pairs = _rank_named_pairs(table, columns)
    else:
        pairs = _rank_unnamed_pairs(table, columns, options.weight is False)
    source, target = pairs[0] if pairs else columns[:2]
    problem = "cannot infer the endpoint columns"
    is_disjoint = set(table.get_sample(source)).isdisjoint(table.get_sample(target))
    has_row_names = table.names and not table.names[0] and columns[0] == 0 != source
    is_square = table.row_count == len(columns) > 2 and all(
        re.fullmatch(r"0(\.0*)?(e\+00)?", table.get_sample(column)[row])
        for row, column in enumerate(columns[:12])
    )
    if _has_fractions(table, target) and (is_disjoint or len(columns) > 2) and not is_square:
        problem = "this looks like an embedding, not a graph"
    elif len(pairs) == 1 and not has_row_names and (is_named or not is_square):
        return source, target
    remedy = f"--source and --target, such as --source {source + 1} --target {target + 1}"
    if len(columns) > 2 and all(map(table.is_numeric, columns[1:50])):
        remedy += ", or --graph-format adjlist, or --graph-format matrix (--bipartite if two-mode)"
    raise table.create_role_error(problem, remedy)


def _rank_named_pairs(table: Table, columns: list[int]) -> list[ColumnPair]:
    """Return every pair of columns that the header suggests as the endpoints."""
    names, times = table.normalized_names, table.find_columns(_TIME) if columns[2:] else []
    excluded = table.find_columns(f"{_QUANTITY}|{_ATTRIBUTE}" if columns[2:] else _WEIGHT)
    candidates = [c for c in columns[:50] if c not in excluded and not _has_fractions(table, c)]
    kinds = [column for column in candidates if get_node_kind((table.names or [])[column])]
    pairs = find_endpoint_pairs(["" if c in times else name for c, name in enumerate(names)])
    if not pairs:
        id_columns = [*kinds, *table.find_columns("id", last_word=True)]
        texts = [column for column in candidates if not table.is_numeric(column)]
        groups = (candidates, texts, [column for column in candidates if column in id_columns])
        return sorted({(group[0], group[1]) for group in groups if len(group) == 2})
    source, others = pairs[0][0], [column for column in candidates if column not in pairs[0]]
    if names[source] == "start" or _has_times(table, source):  # these may bound an interval
        alternatives = others
    elif re.search(r"\d", names[source]):  # numbered attributes follow the endpoints
        alternatives = [column for column in others if column < source or column in kinds]
    else:
        alternatives = [c for c in others if c in kinds and not get_node_kind(names[source])]
    is_ambiguous = len(alternatives) > 1 and names[source] != "source"
    return [(alternatives[0], alternatives[1]), *pairs] if is_ambiguous else pairs


def _rank_unnamed_pairs(table: Table, columns: list[int], unweighted: bool) -> list[ColumnPair]:
    """Return the first two columns, preceded by any pair that is more evidently the endpoints."""
    first, second, *others = columns
    if not others:
        return [(first, second)]
    step = 1 + table.row_count // 100_000
    ids = {c: pd.Index(table.get_cells(c, step).astype("str").unique()) for c in columns[:4]}
    overlaps = {
        (left, right): (shared := ids[left].isin(ids[right]).sum())
        / (len(ids[left]) + len(ids[right]) - shared)
        for left, right in itertools.combinations(ids, 2)
    }
    is_numeric = [table.is_numeric(column) for column in columns[:3]]
    # A few rows, or the rows of one source, say little about which columns share ids.
    has_evidence = len(ids[first]) > (2 if overlaps[first, second] or table.row_count < 3 else 1)
    threshold = max(0.3, 2 * overlaps[first, second]) if has_evidence else 1
    pairs = sorted((p for p in overlaps if overlaps[p] > threshold), key=lambda p: -overlaps[p])
    # A relation has fewer values than the nodes, whereas items outnumber their counts or ratings.
    if len(ids[second]) >= len(ids[others[0]]) and is_numeric[1] and not _has_times(table, second):
        pairs = [pair for pair in pairs if pair[0] != first or overlaps[pair] > 0.9]
    elif is_numeric[0] == is_numeric[2] != is_numeric[1] and len(ids[second]) < len(ids[others[0]]):
        pairs.append((first, others[0]))
    is_time_first = _has_times(table, first) and not overlaps[first, second]
    if is_time_first and is_numeric[1] and not _has_times(table, second):
        pairs.append((second, others[0]))
    has_roles = len(others) < 5 and all(table.is_numeric(c) or _has_times(table, c) for c in others)
    is_evident = has_roles or (unweighted and is_numeric[0] == is_numeric[1])
    return pairs + [(first, second)] * bool(is_evident or pairs)


def _infer_weight(table: Table, columns: list[int], options: GraphOptions) -> int | None:
    if len(named := [column for column in table.find_columns(_WEIGHT) if column in columns]) == 1:
        return named[0]
    quantities = table.find_columns(_QUANTITY, last_word=True)
    ignored = table.find_columns(f"{_ATTRIBUTE}|{_GROUP}", last_word=True)
    ignored += table.find_columns(_PERIOD)
    ignored += [column for column, name in enumerate(table.names or []) if get_node_kind(name)]
    candidates = named or [c for c in columns[:50] if c not in ignored and table.is_numeric(c)]
    if _has_default_names(table):
        candidates = [c for c in candidates if not _has_times(table, c)] or candidates
    if not candidates and options.weight:
        raise table.create_role_error("there is no weight column", "--weight or --unweighted")
    if not candidates:
        return None
    weight, sample = candidates[0], table.get_sample(candidates[0])
    # Codes count from 0, whereas an edge of weight 0 is rarely listed.
    is_code = all(map(str.isdigit, sample)) and sample.count("0") >= max(2, len(sample) / 10)
    is_leading = _has_default_names(table) and weight < 2
    is_ambiguous = is_code or is_leading or _has_times(table, weight)
    if len(candidates) > 1 or (is_ambiguous and weight not in quantities):
        raise table.create_role_error(
            f"cannot infer whether the weight is {table.describe_columns(candidates)} or absent "
            "(ids, codes, years and timestamps are not weights)",
            f"--weight, such as --weight {weight + 1}, or --unweighted",
        )
    return weight


def _has_fractions(table: Table, column: int) -> bool:
    """Return whether the sample is numeric and more than half of it is non-integer."""
    cells = [cell for cell in table.get_sample(column) if cell]
    pattern = r"[+-]?\d*[.,]0*[1-9]\d*(e-\d+|e\+00)?"
    fraction_count = sum(bool(re.fullmatch(pattern, cell, re.I)) for cell in cells)
    return all(map(is_number, cells)) and 2 * fraction_count > len(cells)


def _has_times(table: Table, column: int) -> bool:
    """Return whether the sample is ISO dates, Unix times since 1989, YYYYMMDD or several years."""
    cells = table.get_sample(column)
    pattern = r"\d{4}-\d\d-\d\d.*|([6-9]|[12]\d+)\d{8}(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d"
    pattern += r"|(1[89]|20)\d\d" * (len(set(cells)) > 1)
    return all(re.fullmatch(pattern, cell) for cell in cells)
