"""The summary table of `graphscore run`."""

import json

import pandas as pd
import pytest

from graphscore.cli.run import _print_summary


@pytest.mark.parametrize(
    "scores", [["divergence", "local"], ["proxy"], ["proxy", "divergence", "structural"], []]
)
def test_summary_shows_the_scores_that_exist(capsys, scores):
    cells = pd.DataFrame(
        {"algorithm": "hope", "dimension": 4, "status": "ok", "embed_seconds": [1.0, 2.0]}
        | {name: [0.25, 0.75] for name in scores}
    )
    columns = ["algorithm", "dimension", "ok", "failed", "skipped", *scores, "embed_seconds"]

    _print_summary(cells, as_json=False)
    header, row = (line.split() for line in capsys.readouterr().out.splitlines())
    assert header == columns
    assert [float(value) for value in row[2:]] == [2, 0, 0, *[0.5] * len(scores), 1.5]

    _print_summary(cells, as_json=True)
    (record,) = json.loads(capsys.readouterr().out)
    assert list(record) == columns


@pytest.mark.parametrize(
    "text", ["seed = " + "[" * 5000 + "]" * 5000, "[score" + ".a" * 900 + "]\nb = 1"]
)
def test_deeply_nested_study_is_an_input_error(cli, tmp_path, text):
    (tmp_path / "study.toml").write_text(text)
    result = cli("run", tmp_path / "study.toml", "--dry-run")
    assert result.exit_code == 2 and len(result.stderr) < 1000
