"""The keyword options of the readers."""

from typing import Literal

from pydantic import Field, StrictBool, StrictInt, StrictStr

from graphscore.errors import ParameterError
from graphscore.parameters import Integer, Parameters

type Column = StrictInt | StrictStr | None
"""A column's name or 1-based number."""


class TextOptions(Parameters):
    """Overrides for the properties of a text file that are otherwise inferred."""

    encoding: StrictStr | None = None
    """The name of a Python codec."""
    separator: str | None = None
    """The separator, or `space`, `tab`, `comma`, `semicolon` or `pipe`."""
    header: StrictBool | None = None
    """Whether the first row contains the column names."""
    skip: Integer = Field(default=0, ge=0)
    """The number of lines to skip at the start of the file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""

    def reject_unsupported(self, subject: str, *supported: str) -> None:
        """Raise `ParameterError` if an option outside `supported` differs from its default."""
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if name not in supported and value != field.default:
                raise ParameterError(f"the option {name} does not apply to {subject}: {value!r}")


class GraphOptions(TextOptions):
    """The options of the graph readers."""

    source: Column = None
    target: Column = None
    time: Column = None
    """The column of times, by which the recommendation task holds out the latest edges."""
    weight: StrictBool | Column = None
    """The column or attribute that contains the weights; False to ignore weights."""
    bipartite: StrictBool | None = None
    """Whether there are two kinds of node, which are renamed `left:ID` and `right:ID`."""
    node_id: StrictStr | None = None
    """The node attribute that contains the ids."""

    def reject_weight_name(self, subject: str) -> None:
        """Raise `ParameterError` unless `weight` is None or False."""
        if self.weight is not None and self.weight is not False:
            raise ParameterError(f"{subject} has no columns to select, got weight={self.weight!r}")


class VectorOptions(TextOptions):
    """The options of the embedding readers."""

    node_id: Column = None
    components: StrictStr | None = None
    """The columns of the vector, as the inclusive range `FIRST:LAST`."""


class LabelOptions(TextOptions):
    """The options of the label and community readers."""

    node: Column = None
    column: Column = None
    label_separator: StrictStr | None = Field(default=None, pattern="^(.|none|space)$")
    """The character between several labels in one field, `space`, or `none`."""


TEXT_OPTIONS = tuple(TextOptions.model_fields)
MATRIX_OPTIONS = ("weight", "bipartite")
EDGE_COLUMN_OPTIONS = ("source", "target", "time", *MATRIX_OPTIONS)
VECTOR_COLUMN_OPTIONS = ("node_id", "components")
