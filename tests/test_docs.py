"""Run the examples in the manual and in docstrings, and check the manual's links."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

from graphscore.errors import MissingExtraError
from tools.build_manual import find_linked_paths

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("experiments/**/*.md")])
MODULES_WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in ROOT.glob("graphscore/**/*.py")
    if ">>>" in path.read_text(encoding="utf-8")
)


def extract_python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def format_page_id(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GRAPHSCORE_DATA", raising=False)


@pytest.mark.parametrize("page", list(filter(extract_python_blocks, PAGES)), ids=format_page_id)
def test_manual_examples_run(page):
    namespace = {"__name__": "example"}
    try:
        for block in extract_python_blocks(page):
            exec(compile(block, page.name, "exec"), namespace)
    except MissingExtraError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("module_name", MODULES_WITH_EXAMPLES)
def test_docstring_examples_run(module_name):
    try:
        for test in doctest.DocTestFinder().find(importlib.import_module(module_name)):
            doctest.DebugRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    except doctest.UnexpectedException as failure:
        if isinstance(failure.exc_info[1], MissingExtraError):
            pytest.skip(str(failure.exc_info[1]))
        raise failure.exc_info[1] from None
    except doctest.DocTestFailure as failure:
        assert failure.got == failure.example.want, failure.example.source


@pytest.mark.parametrize("page", PAGES, ids=format_page_id)
def test_link_targets_exist(page):
    assert [path for path in find_linked_paths(page) if not path.exists()] == []
