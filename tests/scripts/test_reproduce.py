import subprocess
import sys
from collections import Counter

import benchmark_novelty
import numpy as np
import pandas as pd
import pytest
import reproduce_hepcd
import reproduce_lgp
import reproduction
from estimator_cases import curved_table
from test_dask import scheduler  # noqa: F401
from test_datasets import offline, stand_in  # noqa: F401

from deap_cluster import LGPClassifier, PUNNClassifier, datasets, punn
from deap_cluster.punn.structure import STRUCTURAL_MUTATIONS

BALANCE = ["--tables", "balance-scale"]


def quick(script, out, *arguments):
    return script.main(["--quick", "--n-jobs", "1", "--out", str(out), *map(str, arguments)])


def report_rows(out, title):
    """The cells of one table of the report."""
    block = (out / "report.md").read_text(encoding="utf-8").split(f"## {title}\n")[1].split("##")[0]
    lines = [line.strip("|").split("|") for line in block.splitlines() if line.startswith("|")]
    names, _, *rows = ([cell.strip() for cell in line] for line in lines)
    return pd.DataFrame(rows, columns=names)


@pytest.fixture
def data_dir(tmp_path):
    (tmp_path / "data").mkdir()
    for name in reproduce_lgp.PAPER:
        stand_in(name).to_csv(tmp_path / "data" / f"{name}.csv", index=False)
    return tmp_path / "data"


def test_the_linear_gp_report_sets_our_quartiles_beside_the_papers(data_dir, tmp_path, capsys):
    assert quick(reproduce_lgp, tmp_path, "--data-dir", data_dir) == 0
    table = report_rows(tmp_path, "Table 2, test rows").set_index(["table", "fitness"])
    assert len(table) == 12
    assert table.rows.unique().tolist() == ["175", "76", "86"]
    assert table.loc[("heart-c", "cluster"), ["paper", "paper, %"]].tolist() == [
        "43 / 51 / 56",
        "56.6 / 67.1 / 73.7",
    ]
    runs = pd.read_csv(tmp_path / "runs.csv").query("table == 'liver' & method == 'hits' & side == 'test'")
    assert len(runs) == 4
    assert float(table.ours["liver", "hits"].split("/")[1]) == runs.correct.median() > 70
    assert "train/test flag" in capsys.readouterr().out
    assert (tmp_path / "accuracy.png").read_bytes().startswith(b"\x89PNG")


def test_offline_the_hepcd_script_runs_balance_scale_and_names_what_it_left_out(tmp_path, capsys):
    assert quick(reproduce_hepcd, tmp_path) == 0
    assert capsys.readouterr().err.count("warning: cannot download") == 3
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert set(runs.method) == {*reproduce_hepcd.ABLATION, *reproduce_hepcd.PEERS}
    train = runs.pivot_table("train", "fold", "method")
    assert (train["HEPCD"] >= train["one final stage"]).all()
    ours, paper = report_rows(tmp_path, "Table 1").test
    assert ours.startswith(f"{runs[runs.method == 'HEPCD'].test.mean():.2f} ±")
    assert paper == "96.10 ± 2.69"
    assert len(report_rows(tmp_path, "Significance")) == 7


def test_the_ablations_last_step_is_the_classifiers_own_model():
    X, y = datasets.load("balance-scale")
    classifier = PUNNClassifier(population_size=60, generations=12, random_state=0)
    *_, full = reproduce_hepcd.measure(classifier, X[::2], y[::2], X[1::2], y[1::2])
    assert full["test"] == pytest.approx(100 * classifier.score(X[1::2], y[1::2]))
    assert full["connections"] == classifier.network_.connections


@pytest.mark.parametrize(
    ("classes", "growth", "rates"),
    [(2, 0, [0, 1, 0, 1, 1]), (2, 0.125, [0.25, 1, 0.125, 1, 1]), (6, 0.125, [1, 0, 0.625, 0.25, 0])],
)
def test_growth_and_the_classes_set_the_structural_rates(classes, growth, rates):
    toolbox = punn.make_toolbox(*curved_table(classes=classes), growth=growth, random_state=0)
    population, fired = toolbox.population(n=2000), Counter()
    for name in STRUCTURAL_MUTATIONS:
        toolbox.register(name, lambda network, name=name: fired.update([name]) or (network,))
    for network in population:
        network.fitness.values = (0.6,)
    toolbox.mutate_structural(population)
    chances = 0.4 * np.array(rates)  # with six classes, no new network has a node to spare
    chances[3] += (1 - chances[0]) * (1 - chances[2]) * (1 - 0.4 * rates[3]) ** 3
    assert [fired[name] / 2000 for name in STRUCTURAL_MUTATIONS] == pytest.approx(chances, abs=0.03)


def test_an_interrupted_script_resumes_to_the_same_report(tmp_path, monkeypatch, capsys):
    fit, calls = LGPClassifier.fit, []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return fit(*arguments)

    assert quick(reproduce_lgp, tmp_path / "whole", *BALANCE) == 0
    monkeypatch.setattr(LGPClassifier, "fit", counted)
    assert quick(reproduce_lgp, tmp_path / "parts", *BALANCE) == reproduction.INTERRUPTED
    assert quick(reproduce_lgp, tmp_path / "parts", *BALANCE) == 0
    assert len(calls) == 16 + 1
    assert "5 of 16 runs are already" in capsys.readouterr().err
    for name in ("report.md", "runs.csv"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()

    damaged = next((tmp_path / "parts" / "runs").iterdir())
    damaged.write_text("[")
    assert quick(reproduce_lgp, tmp_path / "parts", *BALANCE) == 1
    assert f"{damaged} is damaged" in capsys.readouterr().err


def test_a_dask_cluster_gives_the_same_runs(scheduler, tmp_path):  # noqa: F811
    script = reproduce_lgp
    assert quick(script, tmp_path / "here", *BALANCE) == 0
    arguments = ["--quick", *BALANCE, "--out", tmp_path / "there", "--scheduler", scheduler]
    subprocess.run([sys.executable, script.__file__, *arguments], check=True, capture_output=True)
    assert (tmp_path / "here" / "runs.csv").read_text() == (tmp_path / "there" / "runs.csv").read_text()


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        (reproduce_lgp, [], "try --tables balance-scale"),
        (reproduce_hepcd, ["--data-dir", "nowhere"], "breast-w.csv"),
        (reproduce_hepcd, [*BALANCE, "--growth", "3"], "growth must be a number from 0 to 1"),
        (reproduce_lgp, [*BALANCE, "--n-jobs", "0"], "n_jobs"),
        (benchmark_novelty, ["--data-dir", "nowhere"], "holds no CSV file"),
    ],
)
def test_a_mistake_ends_with_one_line_that_names_it(script, arguments, message, tmp_path, capsys):
    assert quick(script, tmp_path, *arguments) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_the_novelty_benchmark_scores_every_detector_on_every_table(data_dir, tmp_path):
    (data_dir / "notes.csv").write_text("a,b\n1,2\n")
    assert quick(benchmark_novelty, tmp_path, "--data-dir", data_dir) == 0
    table = report_rows(tmp_path, "Novelty detection").set_index("table").astype(float)
    assert table.index.tolist() == [*reproduce_lgp.PAPER, "mean"]
    detectors = ["LGPNoveltyDetector", "IsolationForest", "OneClassSVM", "LocalOutlierFactor"]
    assert (table[detectors] > 80).all(axis=None)  # chance is 50
