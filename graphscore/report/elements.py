"""The elements of the page. All strings are plain text, which the template escapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from matplotlib.axes import Axes


@dataclass(frozen=True)
class Text:
    """A block of text."""

    kind: Literal["headline", "paragraph", "heading", "note", "code"]
    text: str


@dataclass(frozen=True)
class DefinitionList:
    """Key figures, each a tuple of name, value and annotation."""

    kind: ClassVar[str] = "definition_list"
    items: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Table:
    """A table of formatted values. Columns are right-aligned, except for `text_columns`."""

    kind: ClassVar[str] = "table"
    rows: Sequence[dict[str, str]]
    text_columns: Sequence[str] = ()
    highlighted_rows: Sequence[int] = ()


@dataclass(frozen=True)
class Plot:
    """A lazily drawn figure. `name` is its alt text and the stem of its file name."""

    name: str
    draw: Callable[[], Axes]
    caption: str = ""


@dataclass(frozen=True)
class PlotGrid:
    """Figures in a responsive grid."""

    kind: ClassVar[str] = "plot_grid"
    plots: Sequence[Plot]


@dataclass(frozen=True)
class Details:
    """Elements that are collapsed under `summary`."""

    kind: ClassVar[str] = "details"
    summary: str
    elements: Sequence[Element]


Element = Text | DefinitionList | Table | PlotGrid | Details


@dataclass(frozen=True)
class Section:
    """A titled section, which the navigation bar links to."""

    title: str
    elements: list[Element] = field(default_factory=list)


def list_plots(elements: Sequence[Element]) -> list[Plot]:
    """Return the plots of `elements`, including the collapsed ones."""
    plots: list[Plot] = []
    for element in elements:
        if isinstance(element, PlotGrid):
            plots += element.plots
        elif isinstance(element, Details):
            plots += list_plots(element.elements)
    return plots


def create_omission_note(reason: str | Exception) -> Text:
    """Create the note that replaces content that is not shown."""
    return Text("note", f"Left out: {reason}.")
