"""Control characters in file names and node ids never reach the terminal."""

import json
from pathlib import Path

import pytest

import graphscore as gs

NAME = "a\x1b]0;title\x07\x9b2J"


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_escaped(text):
    assert r"\x1b" in text and not set(text) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(
    "arguments",
    [("stats", NAME), ("export", NAME, "-o", "a.emb"), ("run", NAME, "--dry-run")],
)
def test_errors_are_escaped(cli, arguments):
    result = cli(*arguments)
    assert result.exit_code == 2
    assert_escaped(result.stderr)


def test_log_messages_are_escaped(cli):
    Path("in.emb").write_text("2 2\na 1 2\nb 3 4\n")
    assert_escaped(cli("convert", "in.emb", f"{NAME}.npy").stderr)


def test_exceptions_are_escaped():
    with pytest.raises(gs.GraphscoreError) as error:
        gs.read_graph(NAME)
    assert_escaped(str(error.value))


def test_json_output_is_escaped_and_keeps_its_value(capsys):
    from graphscore.cli.output import print_json

    print_json({NAME: "Zoë"})
    text = capsys.readouterr().out
    assert json.loads(text) == {NAME: "Zoë"} and not set(text) & set("\x1b\x07\x9b")
