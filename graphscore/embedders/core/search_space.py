"""The ranges over which `select(tune=...)` searches a method's parameters."""

from collections.abc import Mapping
from typing import NamedTuple


class Interval(NamedTuple):
    """A numeric range with inclusive bounds. Integer bounds give integer values."""

    low: float
    high: float
    log: bool = False
    """Whether to sample uniformly on a logarithmic scale."""


type SearchSpace = Mapping[str, Interval | list[str | bool | int | float]]
"""For each parameter, an interval or a list of choices."""
