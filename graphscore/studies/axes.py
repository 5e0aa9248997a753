"""Converts the lists in a table of parameters to axes."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, get_args, get_origin

import numpy as np
from pydantic.fields import FieldInfo

from graphscore.errors import ParameterError

type Coordinate = int | float | str


def is_sequence(value: object) -> bool:
    """Return whether `value` lists several values."""
    return isinstance(value, list | tuple | range | np.ndarray)


@dataclass(frozen=True)
class ParameterGrid:
    """A table of parameters, split into the fixed ones and those that take several values."""

    fixed: dict[str, Any]
    axes: dict[str, list[Any]]

    @classmethod
    def from_table(cls, table: Mapping[str, Any], fields: Mapping[str, FieldInfo]) -> Self:
        """Make each list an axis. A parameter whose type is a list needs a list of lists."""
        fixed, axes = {}, {}
        for name, value in table.items():
            accepts_list = name in fields and _is_list_annotation(fields[name].annotation)
            if not is_sequence(value) or (accepts_list and not any(map(is_sequence, value))):
                fixed[name] = value
                continue
            axes[name] = [item.tolist() if hasattr(item, "tolist") else item for item in value]
            if len(set(map(to_coordinate, axes[name]))) != len(value) or len(value) == 0:
                raise ParameterError(f"{name} should list distinct values, got {value!r}")
        return cls(fixed, axes)

    @property
    def size(self) -> int:
        """The number of combinations."""
        return math.prod(map(len, self.axes.values()))

    def iter_points(self) -> Iterator[dict[str, Any]]:
        """Yield every combination, the last axis changing fastest."""
        for values in itertools.product(*self.axes.values()):
            yield self.fixed | dict(zip(self.axes, values, strict=True))


def to_coordinate(value: object) -> Coordinate:
    """Return the label of `value` on an axis."""
    return value if isinstance(value, int | float | str) else json.dumps(value, default=repr)


def to_coordinates(values: Sequence[object]) -> list[Coordinate]:
    """Return labels of one type: numbers or booleans if all are, otherwise text."""
    labels = [to_coordinate(value) for value in values]
    return [str(label) for label in labels] if str in map(type, labels) else labels


def _is_list_annotation(annotation: object) -> bool:
    origin = get_origin(annotation) or annotation
    return origin in (list, tuple, Sequence, np.ndarray) or any(
        map(_is_list_annotation, get_args(annotation))
    )
