"""Signatures and docstrings of the functions and classes in `graphscore.__all__`."""

import inspect
import re

import pytest

import graphscore as gs

FUNCTION_NAMES = [name for name in gs.__all__ if inspect.isfunction(getattr(gs, name))]
CLASS_NAMES = [name for name in gs.__all__ if inspect.isclass(getattr(gs, name))]


def get_signature(name):
    """Return the signature; it is empty for an exception that defines no constructor."""
    definition = getattr(gs, name)
    if inspect.isclass(definition) and not inspect.isfunction(definition.__init__):
        return inspect.Signature()
    return inspect.signature(definition)


def parse_section_names(docstring, title):
    """Return the entry names of the numpydoc section `title`, without leading asterisks."""
    _, *parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}$", docstring)
    section = dict(zip(parts[::2], parts[1::2], strict=True)).get(title, "")
    entries = re.findall(r"(?m)^[^\s:][^:\n]*", section)
    return {name.strip(" *\\") for entry in entries for name in entry.split(",")}


def test_parse_section_names():
    docstring = "Summary.\n\nParameters\n----------\na, b : int\n    c\n**d\n\nReturns\n-------\ne"
    assert parse_section_names(docstring, "Parameters") == {"a", "b", "d"}


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_signatures_can_be_inspected(name):
    """Notebook help calls `inspect.signature`, which evaluates every unquoted annotation."""
    assert get_signature(name).return_annotation is not inspect.Signature.empty


@pytest.mark.parametrize("name", FUNCTION_NAMES + CLASS_NAMES)
def test_docstring_documents_every_parameter(name):
    docstring = inspect.cleandoc(getattr(gs, name).__doc__ or "")
    assert docstring
    documented = parse_section_names(docstring, "Parameters")
    if name in CLASS_NAMES:
        # The constructor parameters of a data class are its attributes.
        documented |= parse_section_names(docstring, "Attributes")
    assert set(get_signature(name).parameters) - documented == set()


@pytest.mark.parametrize("name", FUNCTION_NAMES + CLASS_NAMES)
def test_signature_does_not_use_any(name):
    signature = get_signature(name)
    annotations = {"return": signature.return_annotation} | {
        parameter.name: parameter.annotation
        for parameter in signature.parameters.values()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    assert [key for key, value in annotations.items() if re.search(r"\bAny\b", str(value))] == []
