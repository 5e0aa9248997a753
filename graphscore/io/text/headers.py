"""Detection of a header row, and of title rows above it."""

import re
from collections import Counter
from collections.abc import Callable

from graphscore.io.text.values import MISSING_TOKENS, is_number

type HeaderPredicate = Callable[[list[str]], bool]
"""Returns whether normalized column names are a known header."""

ID_NAME = "id|nodes?|(node|vertex)(id)?|name|key|word|index"
LABEL_NAME = (
    "(node)?(community|cluster|class|category|group|membership|partition|block|module)(id)?"
    "|.*target|modularityclass"
)
_MAX_TITLE_ROWS = 10
# A unit, or Neo4j's id space, id property and type: `personId:START_ID(Person)`, `weight:float`.
_NAME_ANNOTATION = r"(?<=\w) ?\(.*\)$|^\w*:(?=START_ID|END_ID)|:(int|long|float|double|token)$"


def normalize_name(name: object) -> str:
    """Lowercase a column name and remove its punctuation: `nodeid` for `Node ID`."""
    return re.sub(_NAME_ANNOTATION + r"|[\W_]", "", str(name)[:200]).lower()


def find_header_row(sample: list[list[str]], is_known_header: HeaderPredicate) -> int | None:
    """Return the index of the last leading row that is a header; earlier rows are a title."""
    header_index = None
    for index, row in enumerate(sample[:_MAX_TITLE_ROWS]):
        body = [body_row for body_row in sample[index + 1 :] if body_row != row]
        width, cells = get_modal_width(body or [row]), [cell for cell in row if cell]
        resembles_data = not _collect_patterns([row]).isdisjoint(_collect_patterns(body))
        resembles_data |= not body and any(re.search(r"\d", cell) for cell in row)
        is_above_numbers = _is_text_above_numbers(row, body)
        names = [cell if is_number(cell) else normalize_name(cell) for cell in row]
        is_known = is_known_header(names) and (is_above_numbers or not resembles_data)
        if len(row) >= width - 1 and (is_known or _is_default_header(row, body)):
            return index
        if (resembles_data and len(cells) >= min(width, 2)) or (
            any(map(is_number, cells)) and len(cells) >= width
        ):
            break
        if is_above_numbers and len(cells) >= max(width - 1, min(width, 2)) and len(row) <= width:
            header_index = index
    return header_index


def get_modal_width(sample: list[list[str]]) -> int:
    """Return the most common field count, or the largest in a tie."""
    counts = Counter(map(len, sample))
    return max(counts, key=lambda width: (counts[width], width))


def is_index_sequence(cells: list[str]) -> bool:
    """Return whether `cells` is "0", "1", "2", …, or is empty."""
    return cells == [str(index) for index in range(len(cells))]


def _collect_patterns(rows: list[list[str]]) -> set[str]:
    """Return the non-numeric cells with their digits masked, so that `n1` equals `n7`."""
    cells = {cell for fields in rows for cell in fields[:8] if cell}
    return {re.sub(r"\d+", "0", cell) for cell in cells if not is_number(cell)}


def _is_text_above_numbers(row: list[str], body: list[list[str]]) -> bool:
    def is_value(cell: str) -> bool:
        return is_number(re.sub(r"^\[ *([^ ,]+).*", r"\1", cell)) or cell.lower() in MISSING_TOKENS

    columns = (
        [fields[column] for fields in body if column < len(fields) and fields[column]]
        for column, name in enumerate(row[:8])
        if name
    )
    is_text = not any(map(is_value, filter(None, row)))
    return is_text and any(cells and all(map(is_value, cells)) for cells in columns)


def _is_default_header(row: list[str], body: list[list[str]]) -> bool:
    """Return whether `row` has the unnamed index or the names 0, 1, … that pandas and R write."""
    row_names = [fields[0] for fields in body]
    if not body or len(row) < 2 or not all(row[1:]):
        return False
    if row[0] == "":
        numbers = [cell for cell in row if is_number(cell)]
        is_index = len(set(row_names) - {""}) == len(body)
        is_matrix = len(row) > 3 and set(row_names) <= set(row)
        return is_index_sequence(row[1:]) or (
            is_index and (is_index_sequence(numbers) or is_matrix)
        )
    if is_number(row[0]):
        return is_index_sequence(row) and not any(cell.lstrip("-").isdigit() for cell in row_names)
    is_id = re.fullmatch(ID_NAME, normalize_name(row[0])) or all(map(str.isdigit, row_names))
    return bool(is_id) and is_index_sequence(row[1:])
