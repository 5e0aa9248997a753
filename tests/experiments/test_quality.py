import pandas as pd

import graphscore as gs
from experiments.quality.__main__ import main


def test_benchmark_measures_each_method_once(tmp_path, monkeypatch, capsys):
    arguments = ["hope", "node2vec q=0.5", "sine", "--graphs", "karate", "--dimensions", "4"]
    arguments += ["--cache", str(tmp_path), "--output", str(tmp_path / "rows.csv")]
    main(arguments)
    first = pd.read_csv(tmp_path / "rows.csv").set_index("method")
    assert list(first.index) == ["hope", "node2vec q=0.5"]  # sine needs node features
    assert first.loc["node2vec q=0.5", "f1"] > 0.75 and "auc" in capsys.readouterr().out

    monkeypatch.setattr(gs.Embedder, "embed", None)
    main([argument for argument in arguments if argument != "sine"])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "rows.csv").set_index("method"), first)
