import errno
import io
import json
import os
import re
import subprocess
import sys
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deap_cluster
from deap_cluster import LGPClassifier
from deap_cluster.cli import folds, main, scoring

QUICK = ["--target", "label", "--population-size", "40", "--generations", "4"]
LGP = [*QUICK, "--method", "lgp"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=90).round(4), "area": random.choice(["NA", "EU"], 90)})
    frame["label"] = np.where(frame["size"] > 0.4, "None", "NA")
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def fits(monkeypatch):
    """The settings, rows and weights of each fit that LGPClassifier makes."""
    calls, fit = [], LGPClassifier.fit

    def recording_fit(self, X, y, sample_weight=None):
        calls.append(
            self.get_params() | {"rows": set(getattr(X, "cells", X)[:, 0]), "weights": sample_weight}
        )
        return fit(self, X, y, sample_weight=sample_weight)

    monkeypatch.setattr(LGPClassifier, "fit", recording_fit)
    return calls


def read(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


@pytest.mark.parametrize("method", ["formula", "lgp", "punn"])
def test_fit_then_predict(run, table, method):
    options = ["--generations", "20", "--method", method, "--folds", "2", "--out", "m.json"]
    out = run("fit", "t.csv", *QUICK, *options).out
    model = deap_cluster.load("m.json")
    assert str(model) in out
    assert "Cross-validated scores (2 folds)" in out
    assert re.search(rf"baseline +0.500 +[\d.]+ +{(table.label == 'NA').mean():.1%}", out)
    assert "category: 'EU', 'NA'" in out
    written = read(run("predict", "m.json", "t.csv").out)
    assert list(written) == [*table, "prediction", "probability_NA", "probability_None"]
    assert written.prediction.tolist() == model.predict(table).tolist()
    assert (written.prediction == table.label).mean() > 0.85
    assert_allclose(written.iloc[:, -2:], model.predict_proba(table), atol=1e-12)


def test_runs_repeat_and_progress_stays_off_standard_output(run):
    quiet, shown = run("fit", "t.csv", *LGP), run("fit", "t.csv", *LGP, "--progress", "--n-jobs", "2")
    assert quiet.out == shown.out
    assert "scoring" in shown.err
    assert "scoring" not in quiet.err


def test_a_row_alone_gets_its_answer_from_the_used_columns_only(run, table):
    run("fit", "t.csv", *LGP, "--folds", "0", "--out", "m.json")
    model = deap_cluster.load("m.json")
    table.loc[[7], [model.columns[i].name for i in model.used_columns]].to_excel("one.xlsx", index=False)
    whole, alone = (
        json.loads(run("predict", "m.json", path, "--json").out) for path in ("t.csv", "one.xlsx")
    )
    assert alone["probabilities"] == [whole["probabilities"][7]]


def test_a_row_number_in_a_sheet_sorted_by_class_is_left_out(run, table):
    table.assign(label=["a"] * 45 + ["b"] * 45, n=range(1, 91)).to_excel("sorted.xlsx", index=False)
    report = json.loads(run("fit", "sorted.xlsx", *LGP, "--json").out)
    assert report["columns"][-1]["kind"] == "ignored"
    assert report["score"]["accuracy"] < 0.75


def test_scores_come_from_rows_that_the_fit_never_saw(run, fits, table):
    score = json.loads(run("evaluate", "t.csv", *LGP, "--folds", "3", "--json").out)["score"]
    held_out = [set(table["size"]) - call["rows"] for call in fits]
    assert sorted(row for rows in held_out for row in rows) == sorted(table["size"])
    assert score["accuracy"] == pytest.approx(np.mean([fold["accuracy"] for fold in score["folds"]]))
    assert np.sum(score["confusion"], axis=1).tolist() == table.label.value_counts().sort_index().tolist()
    assert score["baseline"]["balanced_accuracy"] == 0.5


@pytest.mark.parametrize(("refit_below", "rows"), [(1000, [90, 72]), (50, [80])])
def test_large_tables_are_fitted_fewer_times(run, fits, monkeypatch, refit_below, rows):
    for name, value in {"CROSS_VALIDATE_BELOW": 50, "REFIT_BELOW": refit_below, "HELD_OUT": 10}.items():
        monkeypatch.setattr(folds, name, value)
    assert f"Held-out scores ({90 - rows[-1]} rows)" in run("fit", "t.csv", *LGP).out
    assert [len(call["rows"]) for call in fits] == rows


@pytest.mark.parametrize("others", [["a"], ["a", "b"]])
def test_a_class_with_a_single_row_is_scored(run, table, others):
    table.assign(label=["rare", *(others * 89)[:89]]).to_csv("t.csv", index=False)
    assert json.loads(run("fit", "t.csv", *LGP, "--json").out)["score"]["recall"]["rare"] == 0


def test_options_reach_the_estimator_and_fits_share_the_time(run, fits, table, tmp_path):
    table.assign(w=[10, 30] * 45).to_csv("t.csv", index=False)
    options = (
        "--weight w --max-time 600 --stall 3 --seed 7 --class-weight balanced --checkpoint saved --folds 2"
    )
    scoring._load_kernels.cache_clear()
    assert "weighted" in run("fit", "t.csv", *LGP, *options.split(), "--weight-meaning", "importance").out
    assert fits.pop(0)["max_time"] is None  # the kernels load before the clock starts
    assert fits[0]["weights"].tolist() == [10, 30] * 45
    assert {call["weight_meaning"] for call in fits} == {"importance"}
    assert {(call["stall"], call["random_state"], call["class_weight"]) for call in fits} == {
        (3, 7, "balanced")
    }
    assert all(0 < call["max_time"] <= share for call, share in zip(fits, (200, 300, 600), strict=True))
    assert [len(list(tmp_path.glob(f"{folder}/*.npz"))) for folder in ("saved", "saved/folds")] == [1, 2]


@pytest.mark.parametrize("method", ["lgp", "punn"])
def test_a_given_population_starts_the_model_but_no_scoring_run(run, method):
    def fit(*options):
        command = ["fit", "t.csv", *QUICK, "--method", method, "--folds", "2", "--json", *options]
        return json.loads(run(*command).out)

    fit("--checkpoint", "saved")
    fresh, started = (fit("--generations", "0", "--seed", "1", *o) for o in ([], ["--start-from", "saved"]))
    assert started["formula"] != fresh["formula"]
    assert started["score"] == fresh["score"]
    assert "fresh runs" in started["notes"][0]
    fit("--checkpoint", "saved", "--seed", "2")
    assert "holds 2 runs" in run("fit", "t.csv", *LGP, "--start-from", "saved", status=1).err


def test_a_hook_from_the_working_folder_watches_and_stops_each_run(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "watching.py").write_text("def stop(gen, people, log):\n print(gen)\n return gen == 1\n")
    out, err = run("evaluate", "t.csv", *LGP, "--folds", "2", "--json", "--hook", "watching:stop")
    assert json.loads(out)["score"]
    assert err.split() == ["0", "1", "0", "1"]


def test_max_size_and_plots(run, tmp_path):
    out = run("fit", "t.csv", *QUICK, "--max-size", "6", "--plots", "plots", "--folds", "0", "--json").out
    assert json.loads(out)["size"] <= 6
    assert {path.name for path in (tmp_path / "plots").iterdir()} == {
        f"{name}.png" for name in ("convergence", "front", "term-effects")
    }


@pytest.mark.parametrize("stopped_fit", [1, 2])
def test_ctrl_c_keeps_the_best_model_so_far(run, fits, monkeypatch, stopped_fit):
    def interrupt(gen, population, logbook):
        if gen == 2 and len(fits) == stopped_fit:
            raise KeyboardInterrupt

    monkeypatch.setattr(
        deap_cluster, "LGPClassifier", partial(LGPClassifier, hooks=[interrupt]), raising=False
    )
    report = json.loads(run("fit", "t.csv", *LGP, "--out", "m.json", "--json", status=130).out)
    assert report["formula"] == str(deap_cluster.load("m.json"))
    assert (report["score"], report["interrupted"], len(fits)) == (None, stopped_fit == 1, stopped_fit)


def test_odd_names_and_labels_stay_text(run, table):
    odd = table.set_axis(['=A1 "x"\n%', "prediction", "label"], axis=1).replace({"None": "=1+1"})
    odd.to_csv("t.csv", index=False)
    run("fit", "t.csv", *LGP, "--folds", "0", "--out", "m.json")
    run("predict", "m.json", "t.csv", "--out", "p.xlsx")
    sheet = openpyxl.load_workbook("p.xlsx").active
    assert [cell.value for cell in sheet[1]][:4] == [*odd, "new_prediction"]
    assert {(cell.value, cell.data_type) for cell in sheet["D"][1:]} == {("NA", "s"), ("=1+1", "s")}


def test_export(run, tmp_path):
    run("fit", "t.csv", *LGP, "--folds", "0", "--out", "m.json")
    model = deap_cluster.load("m.json")
    for form, text in {"text": str(model), "latex": model.to_latex(), "sql": model.to_sql("rows")}.items():
        assert run("export", "m.json", "--format", form, "--table", "rows").out.strip() == text.strip()
    run("export", "m.json", "--out", "m.py")
    assert (tmp_path / "m.py").read_text("utf-8").strip() == model.to_python().strip()
    run("export", "m.json", "--format", "excel")
    assert openpyxl.load_workbook("m.xlsx").sheetnames
    assert "m.xlsx exists" in run("export", "m.json", "--format", "excel", status=1).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit t.csv --target nope --out old.csv", "the columns are 'size', 'area', 'label'"),
        ("fit t.csv --target size --task classification --out old.csv", "continuous"),
        ("fit t.csv --target label --positive maybe", "the classes are 'NA' and 'None'"),
        ("fit t.csv --target size --positive 1", "this is a regression"),
        ("fit t.csv --target size --threshold 0.2", "--threshold needs two classes"),
        ("fit t.csv --target size --class-weight balanced", "--class-weight needs classes"),
        ("fit t.csv --target label --loss huber", "only for a regression"),
        ("fit t.csv --target label --increasing size --decreasing size", "cannot be both"),
        ("fit t.csv --target label --method punn --increasing size", "only with --method formula"),
        ("evaluate t.csv --target label --group area", "5 folds of 2 groups"),
        ("export cut.json --format python --dialect mysql", "--dialect works only with --format sql"),
        ("refit cut.json t.csv --out cut.json", "refusing to overwrite"),
        ("report cut.json t.csv --out t.csv", "refusing to overwrite"),
        ("fit absent.csv --target label", "absent.csv: No such file"),
        ("fit t.csv --target label --out ./t.csv", "refusing to overwrite"),
        ("fit t.csv --target label --out absent/m.json", "does not exist"),
        ("fit t.csv --target label --weight size", "at least 0"),
        ("fit t.csv --target label --method lgp --max-size 9", "only with --method formula"),
        ("fit t.csv --target label --hook absent:stop", "cannot load --hook absent:stop"),
        ("fit t.csv --target label --hook math:pi", "math:pi is not a function"),
        ("fit t.csv --target label --start-from .", "holds no checkpoint"),
        ("fit t.csv --target label --method lgp --start-from old.csv", "old.csv is damaged"),
        ("predict cut.json t.csv --out p.xls", "cannot write .xls"),
        ("evaluate t.csv --target label --folds 91", "91 folds of 90 rows"),
        ("predict cut.json t.csv --out old.csv", "cut.json"),
        ("predict cut.json t.csv --out t.csv", "refusing to overwrite"),
        ("export cut.json --out cut.json", "refusing to overwrite"),
    ],
)
def test_errors_are_one_line_and_harm_no_file(run, tmp_path, command, message):
    (tmp_path / "old.csv").write_text("kept")
    (tmp_path / "cut.json").write_text('{"format": ')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    out, err = run(*command.split(), status=1)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_bad_option_is_one_line_too(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "t.csv", "--target", "label", "--max-time", "-1"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "--max-time: must be a positive number" in line


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "deap_cluster", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "numba", "pandas"))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("fraction", ["{},5", "{}.000,5"])
def test_a_lone_cell_is_read_with_the_decimal_mark_of_training(run, separator, fraction):
    pay = np.random.default_rng(0).integers(1000, 9000, 60)
    written = {"pay": [f"{p // 1000}.{p % 1000:03}" for p in pay], "label": pay > 3000}
    pd.DataFrame(written | {"rate": fraction.format(1)}).to_csv("t.csv", sep=separator, index=False)
    run("fit", "t.csv", *QUICK, "--folds", "0", "--out", "m.json")
    pd.DataFrame({"pay": ["7.234"], "rate": [2]}).to_csv("new.csv", index=False)
    output = run("predict", "m.json", "new.csv")
    assert read(output.out).prediction.tolist() == [True]
    assert "'7.234' is read with a decimal comma, as in training" in output.err
    assert read(run("predict", "m.json", "new.csv", "--decimal", "point").out).prediction.tolist() == [False]


def test_predict_notes_numbers_on_another_scale(run, table):
    table.assign(size=table["size"].map("{:.2f}%".format)).to_csv("percent.csv", index=False)
    run("fit", "percent.csv", *QUICK, "--folds", "0", "--out", "m.json")
    assert not run("predict", "m.json", "percent.csv").err
    assert "is far outside the training values" in run("predict", "m.json", "t.csv").err


def test_a_formula_without_columns_is_pointed_out(run, table):
    assert "uses no column" not in run("fit", "t.csv", *QUICK, "--folds", "0").out
    table.assign(size=1, area="EU").to_csv("t.csv", index=False)
    assert "uses no column" in run("fit", "t.csv", *QUICK, "--folds", "0").out


@pytest.mark.parametrize("command", ["predict m.json t.csv --reasons 2", "export m.json --format sql"])
def test_predict_and_export_start_without_the_heavy_libraries(run, command):
    run("fit", "t.csv", *QUICK, "--folds", "0", "--out", "m.json")
    python = [sys.executable, "-X", "importtime", "-m", "deap_cluster"]
    done = subprocess.run([*python, *command.split()], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert imported.isdisjoint({"sklearn", "scipy", "numba", "matplotlib", "jinja2", "deap", "sympy"})


@pytest.mark.parametrize("is_piped", [False, True])
def test_the_file_behind_standard_input_is_never_overwritten(run, tmp_path, monkeypatch, is_piped):
    name = "t.csv" if is_piped else "rows"
    before = (path := (tmp_path / "t.csv").rename(name)).read_bytes()
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(before)) if is_piped else file)
        assert "refusing to overwrite" in run("fit", "-", *QUICK, "--out", name, status=1).err
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [
        f"fit t.csv {' '.join(LGP)} --folds 0 --out new.json",
        "predict m.json t.csv --out new.csv",
        "predict m.json t.csv --out new.xlsx",
        "refit m.json t.csv --out new.txt",
        "report m.json t.csv --out new.html",
        "export m.json --out new.sql",
    ],
)
def test_a_failed_save_is_one_line_and_leaves_nothing(run, tmp_path, monkeypatch, command):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    run("fit", "t.csv", *LGP, "--folds", "0", "--out", "m.json")
    monkeypatch.setattr(os, "fsync", full_disk)
    (line,) = run(*command.split(), status=1).err.splitlines()
    assert line.endswith(f"cannot write {command.split()[-1]}: No space left on device")
    assert {path.name for path in tmp_path.iterdir()} == {"t.csv", "m.json"}


def test_without_a_header_the_columns_are_numbered_from_one(run, table):
    table.to_csv("bare.csv", index=False, header=False)
    options = ["--no-header", *QUICK[2:], "--target", "3", "--folds", "0", "--out", "m.json", "--json"]
    assert json.loads(run("fit", "bare.csv", *options).out)["rows"] == 90
    score = json.loads(run("score", "m.json", "bare.csv", "--no-header", "--json").out)
    assert (score["rows"], score["target"]) == (90, "3")
    assert score["auc"] > 0.95
    assert (
        len(json.loads(run("predict", "m.json", "bare.csv", "--no-header", "--json").out)["predictions"])
        == 90
    )
