"""The speed benchmark still runs. Its figures are never judged here."""

import benchmark_speed
import pandas as pd
import pytest
from speed import harness, sweep


@pytest.fixture
def tiny_runs(monkeypatch):
    monkeypatch.setitem(harness.SHAPES, "small", (60, 6, 2, 0))
    monkeypatch.setitem(harness.SHAPES, "tall", (40_000, 6, 2, 0))
    monkeypatch.setitem(sweep._RUNS, "small", (10, 2))
    return ["--quick", "--estimators", "LGPClassifier", "--shapes", "small"]


def test_the_sections_that_need_no_peer_and_no_process_report(tiny_runs, tmp_path, capsys):
    X, y, _ = harness.generated_table(200, 6)
    for name in ("breast-w", "magic"):
        pd.DataFrame(X).assign(**{"class": y}).to_csv(tmp_path / f"{name}.csv", index=False)
    sections = ["stock-loop", "product-units", "lexicase", "batches", "threads", "rows", "sweep"]
    benchmark_speed.main([*sections, "--data-dir", str(tmp_path), *tiny_runs])
    printed = capsys.readouterr().out
    for expected in (
        "against DEAP trees",
        "against the twin",
        "s on two",
        "at most 11",
        "command, regression",
    ):
        assert expected in printed


def test_a_missing_table_is_named(tiny_runs):
    with pytest.raises(SystemExit, match=r"vertebral\.csv .* --data-dir"):
        benchmark_speed.main(["individuals", *tiny_runs])
