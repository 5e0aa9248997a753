"""Conversion of text and DataFrames to labels, with inference of the node and label columns."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from graphscore.errors import InputError
from graphscore.graphs.node_ids import format_id_sample
from graphscore.io.files import InputFile, get_suffix
from graphscore.io.options import LabelOptions
from graphscore.io.records import POSITION
from graphscore.io.text.headers import ID_NAME, LABEL_NAME
from graphscore.io.text.rows import Rows, split_rows
from graphscore.io.text.separators import WHITESPACE
from graphscore.io.text.tables import Table, TextTable, create_text_table
from graphscore.io.text.values import (
    MISSING_TOKENS,
    is_number,
    parse_integers,
    quote_value,
    split_list,
)
from graphscore.logging_utils import format_count, logger

LABEL_TEXT_OPTIONS = (
    "node",
    "column",
    "label_separator",
    "encoding",
    "separator",
    "header",
    "skip",
)
_PLURAL_NAME = "(label|tag|genre|topic|keyword|group|classe|categorie|communitie)s"
_DIGIT_GROUPS = r"(?<!\d)\d{1,3}[, ]\d{3}(?!\d)"


def read_label_text(file: InputFile, options: LabelOptions) -> pd.Series:
    """Read a text file with one label per line, or with node and label columns."""
    data = file.read_text()
    rows = split_rows(data, file.origin, options.separator, skip=options.skip)
    if options.separator is None and _has_multiword_labels(rows, get_suffix(file.path)):
        rows = split_rows(data, file.origin, "\x1f", skip=options.skip)
    if re.fullmatch(r"\*vertices", rows.sample[0][0], re.I):  # Pajek's .clu
        rows = rows[1:]
    if options.header is None and re.match(rb'node[,\t](label|community)\n"', data):
        options = options.model_copy(update={"header": True})  # as `write_communities` writes it
    return _convert_table_to_labels(create_text_table(rows, options, _is_label_header), options)


def convert_frame_to_labels(frame: pd.DataFrame, origin: str, options: LabelOptions) -> pd.Series:
    """Take node ids from the index, or from a column if the index is unnamed and has integers."""
    if frame.shape[1] == 1:
        return frame.iloc[:, 0].rename("label")
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(names="node", allow_duplicates=True)
    return _convert_table_to_labels(Table(frame, origin), options)


def _has_multiword_labels(rows: Rows, suffix: str) -> bool:
    """Detect one label per line, such as `Big Ten`, whose spaces separate no ids."""
    if rows.separator != WHITESPACE or rows.widths.max() == 1:
        return False
    unique_fraction = len({tuple(row) for row in rows.sample}) / len(rows.sample)
    is_ragged = rows.widths.min() < rows.widths.max()
    return not any(is_number(row[0]) for row in rows.sample) and (
        unique_fraction < 0.75
        or (is_ragged and (unique_fraction < 1 or suffix in (".csv", ".tsv")))
    )


def _is_label_header(names: list[str]) -> bool:
    pattern = f"{ID_NAME}|labels?|{LABEL_NAME}"
    return any(re.fullmatch(pattern, name) for name in names) and not is_number(names[0])


def _convert_table_to_labels(table: Table, options: LabelOptions) -> pd.Series:
    columns = table.find_nonempty_columns()
    if table.has_row_numbers() and len(columns) > 2:
        columns = columns[1:]
    selector, separator = options.column, options.label_separator
    label_column = None if selector is None else table.resolve_column(selector, "--label-column")
    if len(columns) == 1 and options.node is None:
        if label_column is None and table.find_columns("node|nodeid|vertex"):
            raise InputError(f"{table.origin} contains node ids, but no labels")
        return _parse_labels(table, label_column or columns[0], None, separator)
    if options.node is not None:
        node_column = table.resolve_column(options.node, "node=")
    else:
        node_column = _select_node_column(table, [c for c in columns if c != label_column])
    if label_column is None:
        label_column = _select_label_column(table, [c for c in columns if c != node_column])
    ids = table.parse_ids(node_column, "the node id")
    return _parse_labels(table, label_column, ids, separator)


def _select_node_column(table: Table, columns: list[int]) -> int:
    """Return the column that is named as an id, or else the first that is not named as a label."""
    named = table.find_columns("id|nodes?|(node|vertex)(id)?|key|word") + table.find_columns(
        ID_NAME
    )
    if named := [column for column in named if column in columns]:
        return named[0]
    labels = table.find_columns(f"labels?|{LABEL_NAME}")
    others = [column for column in columns if column not in labels]
    if not others or others[0] == columns[0]:
        return columns[0]
    # Gephi's column Label has the node names, which are distinct, unlike the classes beside them.
    return next((c for c in (others[0], columns[0]) if table.get_cells(c).is_unique), others[0])


def _select_label_column(table: Table, columns: list[int]) -> int:
    candidates = columns
    if len(columns) > 1 and table.names:
        named = table.find_columns(f"{LABEL_NAME}|y") or table.find_columns("labels?")
        candidates = [column for column in named if column in columns] or columns
    elif (
        len(columns) > 2
        and [column for column in columns if not table.is_numeric(column)] == columns[-1:]
    ):
        candidates = columns[-1:]  # the layout is id, features, class
    if len(candidates) != 1:
        raise table.create_role_error(
            "cannot infer the label column",
            "--label-column, or column= to read_labels; several labels of a node need one field, "
            "such as a|b, or one line each",
        )
    if len(columns) > 1:
        logger.info(f"{table.origin}: labels are in {table.describe_columns(candidates)}")
    return candidates[0]


def _parse_labels(
    table: Table, column: int, ids: pd.Index | None, separator: str | None
) -> pd.Series:
    """Return one entry per label of each node, indexed by `ids` or else by position."""
    index = pd.RangeIndex(table.row_count, name=POSITION) if ids is None else ids.rename("node")
    cells = table.get_cells(column).set_axis(index)
    if cells.dtype == "str" and separator is None:
        is_plural = column in table.find_columns(_PLURAL_NAME)
        separator = _infer_label_separator(cells, is_plural, table.origin)
    if cells.dtype == "str" and separator and separator != "none":
        separator = " " if separator == "space" else separator
        lists = {cell: split_list(cell, separator) or [""] for cell in cells.dropna().unique()}
        cells = cells.map(lists).explode().fillna("").astype("str")
    elif not isinstance(table, TextTable):
        return (cells.explode().infer_objects() if cells.dtype == object else cells).rename("label")
    return pd.Series(_convert_label_text(cells, table.origin), cells.index, name="label")


def _infer_label_separator(cells: pd.Series, is_plural: bool, origin: str) -> str | None:
    """Return the separator of lists of labels, or None if each field is one label."""
    labels = set(cells.dropna().unique()[:10_000]) - {""}
    if labels and all(re.fullmatch(r"\[.*\]|\{.*\}", label) for label in labels):
        return "," if any(re.search("[,']", label) for label in labels) else " "
    for separator in "|;, ":
        fields = sorted(label for label in labels if separator in label)
        if not fields or (
            separator in ", " and all(re.search(_DIGIT_GROUPS, field) for field in fields)
        ):
            continue
        pieces = (piece for field in fields for piece in field.split(separator))
        if any(len(re.findall(r"[][(){}]", piece)) % 2 for piece in pieces):
            continue
        if (is_plural and separator != " ") or _is_label_list(fields, labels, separator):
            logger.info(f"{origin}: split labels at {separator!r}; --label-separator none does not")
            return separator
        if separator != " ":
            logger.warning(
                f"{origin}: kept {quote_value(fields[0])} as one label. To split such fields, pass "
                f"--label-separator '{separator}'; --label-separator none confirms the default"
            )
    return None


def _is_label_list(fields: list[str], labels: set[str], separator: str) -> bool:
    """Return whether `fields` are lists. A comma also occurs in names, so it needs evidence."""
    lists = [split_list(field, separator) for field in fields]
    if separator == " ":
        return all(item.isdigit() for items in lists for item in items)
    is_compact = not any(f"{separator} " in field for field in fields)
    if separator == "|" or (separator == ";" and is_compact):
        return True
    if is_compact or len({len(items) for items in lists}) > 1:  # unlike `City, State`
        first_items = {item for items in lists for item in items[:1]}
        labels = labels | (first_items & {item for items in lists for item in items[1:]})
    return 2 * sum(not labels.isdisjoint(items) for items in lists) > len(lists)


def _convert_label_text(
    cells: pd.Series, origin: str
) -> np.ndarray | pd.api.extensions.ExtensionArray:
    """Return integers, where tokens such as NA are missing, or strings, where NA is a label."""
    is_missing = cells.str.lower().isin(MISSING_TOKENS).to_numpy()
    # pandas writes 3 as 3.0 in a column with missing values.
    normalized = cells[~is_missing].str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    integers = parse_integers(pa.chunked_array([pa.array(normalized.tolist(), pa.string())]))
    if integers is None or is_missing.all():
        if na_count := int((cells == "NA").sum()):
            logger.warning(
                f"{origin}: parsed NA as a label on {format_count(na_count, 'line')}; "
                "leave the field empty for a missing label"
            )
        cells = cells if cells.str.isascii().all() else cells.str.normalize("NFC")
        labels = pd.Index(cells.unique())
        is_similar = labels.str.normalize("NFKC").str.casefold().str.rstrip(".").duplicated(False)
        if is_similar.any():
            logger.warning(f"{origin}: {format_id_sample(labels[is_similar])} are different labels")
        return cells.mask(cells == "").array
    if not is_missing.any():
        return integers
    values = np.zeros(len(cells), np.int64)
    values[~is_missing] = integers
    return pd.arrays.IntegerArray(values, is_missing.copy())
