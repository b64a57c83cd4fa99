"""The demo and the accuracy benchmark."""

import re
import sys

import benchmark_accuracy
import demo
import pandas as pd
from sklearn.datasets import load_iris


def test_the_demo_prints_a_formula_and_its_held_out_accuracy(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["demo.py"])
    demo.main()
    printed = capsys.readouterr().out
    assert "score = " in printed
    assert float(re.search(r"formula +([\d.]+)%", printed)[1]) > 92


def test_the_accuracy_benchmark_runs_every_method_on_the_same_folds(tmp_path, capsys):
    table = load_iris(as_frame=True).frame.rename(columns={"target": "class"})
    table.assign(shade=["dark", "", "pale"] * 50).to_csv(tmp_path / "iris.csv", index=False)
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    out = tmp_path / "fits.csv"
    benchmark_accuracy.main(["--data-dir", str(tmp_path), "--seeds", "1", "--folds", "2", "--out", str(out)])
    fits = pd.read_csv(out)
    assert fits.groupby("method")["fold"].apply(list).tolist() == [[0, 1]] * 6
    assert fits["accuracy"].min() > 0.85
    assert "tables far below linear" in capsys.readouterr().out
