"""Conversion of text and DataFrames to vectors. Ids, labels and text are never components."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphscore.errors import InputError
from graphscore.graphs.node_ids import as_ids
from graphscore.io.options import VectorOptions
from graphscore.io.records import Vectors, validate_matrix
from graphscore.io.text.headers import ID_NAME, LABEL_NAME, is_index_sequence
from graphscore.io.text.rows import Rows, iterate_lines, split_rows
from graphscore.io.text.separators import WHITESPACE
from graphscore.io.text.tables import Table, TextTable, create_text_table
from graphscore.io.text.values import is_number, parse_ids, parse_numbers, split_list
from graphscore.limits import check_memory
from graphscore.logging_utils import format_count, logger

WORD2VEC_HEADER = r"\s*([0-9]{1,18})[ \t]+([0-9]{1,18})\s*"


def parse_vectors(data: bytes, origin: str, options: VectorOptions, is_features: bool) -> Vectors:
    """Parse word2vec text, or a table with an optional header and optional ids."""
    header = re.fullmatch(WORD2VEC_HEADER, next(iterate_lines(data), ""))
    if header and options.header is None and not options.skip and options.separator is None:
        # word2vec ids are arbitrary tokens, such as `#tag` and `"`.
        rows = split_rows(data, origin, WHITESPACE, comments=False, quotes=False)
        if len(rows) - 1 != int(header[1]):
            rows = split_rows(data, origin, WHITESPACE, quotes=False)
        has_counts = len(rows) == 1 or (int(header[1]) == len(rows) - 1 and int(header[2]) <= 2)
    else:
        rows, has_counts = split_rows(data, origin, options.separator, skip=options.skip), False
    counts = " ".join(rows.sample[0]) if rows.sample[0][0] and options.header is None else ""
    header = re.fullmatch(WORD2VEC_HEADER, counts)
    if header and (has_counts or rows.widths[:2].max() > 2):
        vectors = _parse_word2vec_rows(rows, int(header[1]), int(header[2]), options)
    else:
        table = create_text_table(rows, options, _is_vector_header)
        vectors = _convert_table(table, _find_id_column(table, options), options, is_features)
    values, ids, _ = vectors
    last_id = "" if ids is None or len(ids) < 3 else str(ids[-1]).lower()
    has_total = last_id in ("total", "totals", "grand total", "sum")
    if ids is not None and has_total and np.allclose(values[:-1].sum(0), values[-1], 1e-3, 0.01):
        logger.warning(f"{origin}: ignored the last row, {ids[-1]!r}, which has the column sums")
        values, ids = values[:-1], parse_ids(ids[:-1].tolist())
    return Vectors(_downcast_if_float32(values), ids, origin)


def convert_frame_to_vectors(
    frame: pd.DataFrame, origin: str, options: VectorOptions, is_features: bool
) -> Vectors:
    """Take ids from the index, or from a column if the index is unnamed and has integers."""
    table, index = Table(frame, origin), frame.index
    if (index.name is None and index.dtype.kind in "iu") or options.node_id is not None:
        id_column = _find_id_column(table, options)
        if id_column is not None or index.equals(pd.RangeIndex(len(frame))):
            return _convert_table(table, id_column, options, is_features)
    ids = _parse_unique_ids(Table(pd.DataFrame({"node": as_ids(index)}), origin), 0)
    return _convert_table(table, None, options, is_features)._replace(ids=ids)


def _is_vector_header(names: list[str]) -> bool:
    has_id = any(re.fullmatch(f"{ID_NAME}|.*id", name) for name in names)
    return len(names) > 1 and has_id and is_index_sequence(list(filter(is_number, names)))


def _parse_word2vec_rows(rows: Rows, count: int, dimension: int, options: VectorOptions) -> Vectors:
    """Parse the rows below a word2vec header, and validate its `count` and `dimension`."""
    options.reject_unsupported("word2vec", "encoding", "separator", "skip", "decimal")
    declaration = f"the header declares {format_count(count, 'vector')} of dimension {dimension:,}"
    if len(rows) == 1:
        raise rows.create_error(0, f"{declaration}, but the file has none")
    table = TextTable(rows[1:], None, options.decimal)
    columns = table.find_nonempty_columns()
    start = int(len(columns) != dimension or _has_ids(table, 0))
    if len(columns) == dimension + 2 and all(map(str.isdigit, table.get_sample(1))):
        logger.info(f"{rows.origin}: ignored column 2, the occurrence counts that cleora writes")
        start = 2
    if (table.row_count, len(columns) - start) != (count, dimension):
        actual = f"{table.row_count:,} of dimension {len(columns) - start:,}"
        raise rows.create_error(0, f"{declaration}, but the file has {actual}")
    values = table.parse_numbers(columns[start:], "the value")
    return Vectors(values, _parse_unique_ids(table, 0) if start else None, table.origin)


def _has_ids(table: Table, column: int) -> bool:
    """Return whether the sample is text or integers."""
    numbers = filter(is_number, table.get_sample(column))
    fractions = (cell for cell in numbers if not re.fullmatch(r"[+-]?\d+([.,]0*)?", cell))
    return _is_text(table, column) or all(
        re.fullmatch(r"\d(\.\d+)?e\+\d+", cell, re.I) and float(cell) % 1 == 0 for cell in fractions
    )


def _is_text(table: Table, column: int) -> bool:
    if table.is_numeric(column) or _is_list(table, column):
        return False
    return not {cell.lower() for cell in table.get_sample(column)} <= {"true", "false", "nan", ""}


def _is_list(table: Table, column: int) -> bool:
    """Return whether the first cell is a whole vector, such as `[0.1, 0.2]`."""
    cell = "" if table.is_numeric(column) else table.get_sample(column)[0]
    items = [item for item in split_list(cell, " ,;|") if item != "..."]
    is_list = cell.startswith("[") or (len(items) > 1 and "." in cell)
    return is_list and all(map(is_number, items))


def _find_id_column(table: Table, options: VectorOptions) -> int | None:
    if options.node_id is not None:
        return table.resolve_column(options.node_id, "--node-id")
    columns, labels = table.find_nonempty_columns(), table.find_columns(f"labels?|{LABEL_NAME}")
    named = table.find_columns("id|nodes?|(node|vertex)(id)?")
    named += table.find_columns("id|(user|item|movie)id", last_word=True)
    named += table.find_columns("name|key|word") + table.find_columns("index")
    if named := [column for column in named if column not in labels]:
        return named[0]
    has_index = table.has_row_numbers() and len(columns) > 2
    first = columns[has_index and _is_text(table, columns[1]) and columns[1] not in labels]
    if len(columns) > 1 and (_is_text(table, first) or table.has_row_numbers()):
        return first
    if len(columns) > 1 and first not in labels and _has_ids(table, first):
        is_integral = all(_has_ids(table, column) for column in columns[1:9])
        sample = table.get_sample(first)
        if not isinstance(table, TextTable):
            is_mixed = table.kinds[0] in "iu" and set(table.kinds[1:]) == {"f"}
            if is_mixed and table.get_cells(0).is_unique and options.components is None:
                problem = "the first column may contain node ids or a component"
                raise table.create_role_error(problem, "it named 'node', or as floating point")
        # In an all-integer table, such as one-hot rows, only cardinality identifies an id column.
        elif len(set(sample)) > (0.9 if is_integral else 0.5) * len(sample):
            prefixes = {re.sub(r"\d+$", "#", name) for name in table.names or ["", " "]}
            if len(prefixes) > 1 or table.get_cells(first).is_unique:
                return first
    return next((c for c in columns if _is_text(table, c) and c not in labels), None)


def _convert_table(
    table: Table, id_column: int | None, options: VectorOptions, is_features: bool
) -> Vectors:
    ids = None if id_column is None else _parse_unique_ids(table, id_column)
    if options.components is None:
        columns = _infer_components(table, id_column, is_features)
    else:
        first, _, last = options.components.partition(":")
        start, stop = (table.resolve_column(c, "--components") for c in (first, last or first))
        columns = [column for column in range(start, stop + 1) if column != id_column]
    if not columns:
        raise InputError(f"{table.origin} contains no vectors")
    if len(columns) == 1 and _is_list(table, columns[0]):
        return Vectors(_parse_lists(table, columns[0], ids), ids, table.origin)
    return Vectors(table.parse_numbers(columns, "the value"), ids, table.origin)


def _infer_components(table: Table, id_column: int | None, is_features: bool) -> list[int]:
    candidates = table.find_nonempty_columns()[table.has_row_numbers() :]
    candidates = [column for column in candidates if column != id_column]
    prefixes = [re.sub(r"\d+$", "#", name) for name in table.normalized_names]
    counts = Counter(prefix for prefix in prefixes if re.fullmatch(r"\D*#", prefix))
    modal_prefix = next((prefix for prefix, count in counts.most_common(1) if count > 1), None)
    series = {column for column, prefix in enumerate(prefixes) if prefix == modal_prefix}
    named = f"{ID_NAME}|labels?|{LABEL_NAME}" + "|y" * (len(series) > 1)
    excluded = {*table.find_columns(named), *table.find_columns("id|label", last_word=True)}
    # Text in a series of components, or between unnamed ones, is an invalid value.
    others = [c for c in candidates if c not in series] if table.names else []
    excluded |= {column for column in others + candidates[-1:] if _is_text(table, column)}
    columns = [column for column in candidates if column not in excluded]
    if ignored := [column for column in candidates if column in excluded]:
        log = logger.info if is_features else logger.warning
        log(f"{table.origin}: ignored the ids, labels or text in {table.describe_columns(ignored)}")
    if is_features or len(columns) < 2:
        return columns
    # The vector is one column of lists, a series such as x0, x1, …, or all the numeric columns.
    vector = [c for c in columns[:50] if _is_list(table, c)][:1] or columns
    vector = [c for c in vector if c in series] if len(series & set(vector)) > 1 else vector
    if not series and table.row_count > 2:  # integers beside fractions may be labels or ids
        suspects = {*vector[: 50 if table.names else 2], *vector[-2:]}
        integers = [column for column in suspects if _has_ids(table, column)]
        codes = [column for column in integers if len(set(table.get_sample(column))) > 1]
        if len(vector) - len(integers) > 1 and len(integers) < len(suspects):
            vector = [column for column in vector if column not in codes]
    if unexplained := sorted(set(columns) - set(vector)):
        raise table.create_role_error(
            f"cannot infer whether the vector includes {table.describe_columns(unexplained)}",
            f'a range such as components="{vector[0] + 1}:{vector[-1] + 1}" to read_embedding, '
            "or --components to graphscore convert",
        )
    return columns


def _parse_lists(table: Table, column: int, ids: pd.Index | None) -> np.ndarray:
    cells = table.get_cells(column)
    if not isinstance(cells.iloc[0], str):
        return validate_matrix(cells.tolist(), table.origin, ids)
    check_memory(f"reading {table.origin}", 16 * int(cells.str.len().sum()))
    text = cells.str.replace(r"[\s,;|\[\](){}]+", " ", regex=True).str.strip().fillna("")
    lists = pc.split_pattern(pa.chunked_array(pa.table({"text": text})["text"]), " ")
    lengths = pc.list_value_length(lists).to_numpy()
    if lengths[row := int((lengths != lengths[0]).argmax())] != lengths[0]:
        raise table.create_error(row, f"{lengths[row]} values, but the first row has {lengths[0]}")

    def create_error(index: int, message: str) -> InputError:
        return table.create_error(index // lengths[0], f"the value {message}")

    return parse_numbers(pc.list_flatten(lists), create_error, "", ".").reshape(len(lengths), -1)


def _parse_unique_ids(table: Table, column: int) -> pd.Index:
    if (ids := table.parse_ids(column, "the node id")).has_duplicates:
        row = int(ids.duplicated().argmax())
        raise table.create_error(row, f"node {ids[[row]].tolist()[0]!r} already has a vector")
    return ids


def _downcast_if_float32(values: np.ndarray) -> np.ndarray:
    """Return float32 if the text was written from float32, so that a round trip is exact."""
    sample = values.ravel()[:: max(1, values.size // 4096)]
    if max(values.max(), -values.min()) > 1e30 or abs(sample[sample != 0]).min(initial=1) < 1e-37:
        return values
    round_trip = pa.array(sample.astype(np.float32)).cast(pa.string()).cast(pa.float64())
    return values.astype(np.float32) if np.array_equal(round_trip, sample) else values
