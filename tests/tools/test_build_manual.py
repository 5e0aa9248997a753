"""Test the generation of the manual's sources. `.ci/run` builds the site itself."""

import re

import pytest

import graphscore as gs
from graphscore.embedders.core.registry import list_builtin_names
from tools import build_manual


def test_reference_covers_public_names_and_embedders(tmp_path):
    build_manual.write_sources(tmp_path)

    text = "".join(page.read_text() for page in tmp_path.glob("reference/**/*.md"))
    dotted_paths = re.findall(r"^::: (.+)", text, re.MULTILINE)
    assert len(dotted_paths) == len(set(dotted_paths))
    assert {f"graphscore.{name}" for name in gs.__all__} <= set(dotted_paths)
    assert {
        "graphscore.embedders.core.contract.check_embedder",
        "graphscore.embedders.gcn.GCN",
        "graphscore.grid.clusters.slurm_client",
        "graphscore.scoring.proxy.ProxyScorer",
    } <= set(dotted_paths)
    assert {page.stem for page in tmp_path.glob("reference/embedders/*")} == set(
        list_builtin_names()
    )


def test_links_are_followed_transitively_outside_code(tmp_path):
    first, second, data = (tmp_path / name for name in ("first.md", "second.md", "data.csv"))
    first.write_text("[a](second.md#section) [b](https://example.org) `calls[0](argument)`")
    second.write_text("[a](first.md) [b](data.csv)\n```python\ncalls[0](argument)\n```\n")
    data.touch()
    assert build_manual.collect_linked_paths(first) == [first, second, data]

    data.unlink()
    with pytest.raises(FileNotFoundError, match=r"second\.md links to .*data\.csv"):
        build_manual.collect_linked_paths(first)


def test_stale_import_path_raises(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Call `graphscore.errors.removed_function()`.")
    with pytest.raises(AttributeError, match="removed_function"):
        build_manual.find_documented_imports([page])
