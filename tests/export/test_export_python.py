"""The Python export stands alone, and reads like the printed formula."""

import ast
import math
import subprocess
import sys

import numpy as np
import pytest
from export_cases import ROWS, scorecard
from export_engines import assert_agrees, python_module, run_python
from model_shapes import AGE, RED, X1, binary

from deap_cluster.data.column import Column
from deap_cluster.model.terms import Feature, step


def test_the_source_shows_the_printed_formula():
    source = scorecard().to_python()
    assert "+ 0.8 * (job in {'a', 'b'} and age <= 30.0)\n" in source
    assert "- 0.01 * max(income - 120.0, 0.0)\n" in source
    assert "+ 0.3 * log(amount)\n" in source
    assert "+ 0.5 * (job not in {'c'} or age > 60.0)\n" in source


def test_a_long_shared_step_is_written_once():
    held = AGE._replace(low=0.0, high=99.0)
    shared = step("tanh", step("mul", step("add", step("mul", held, math.pi), math.e), 1 / 7))
    model = binary([step("div", shared, step("max", shared, X1)), shared])
    assert model.to_python().count(str(math.pi)) == model.to_sql("t").count(str(math.pi)) == 1


def test_it_runs_without_any_package(tmp_path):
    model = binary([step("mul", AGE, RED)], bias=-1.0)
    call = "print(predict({'age': [2, None], 'colour': ['red', 'b']}))"
    (tmp_path / "run.py").write_text(model.to_python() + call)
    printed = subprocess.check_output([sys.executable, "-I", "-S", tmp_path / "run.py"], text=True)
    assert ast.literal_eval(printed) == ["yes", "no"]


def test_it_reads_pandas_gaps_and_single_values():
    model = binary([AGE, RED, Feature(1, "missing")], [0.01, 1.0, -2.0])
    for table in (ROWS.convert_dtypes(), {"age": 3, "colour": "red"}):
        assert_agrees(model, table, run_python(model, table))


def test_it_counts_numpy_durations_in_seconds():
    model = binary([Feature(0, fill=7.0)], columns=[Column("wait", duration=True)])
    waits = np.array([1500, "NaT"], "timedelta64[ms]").astype("timedelta64[ns]")
    assert run_python(model, {"wait": waits}).scores == run_python(model, {"wait": list(waits)}).scores
    assert run_python(model, {"wait": waits}).scores == [[1.5], [7.0]]


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"age": [1]}, "lacks.*x1"),
        ({"age": [1, 2], "x1": [1]}, "differ in length"),
        ({"age": ["old"], "x1": [1]}, "'age'.*'old'"),
        ({"age": [1], "x1": [math.inf]}, "'x1'.*inf"),
    ],
)
def test_it_refuses_what_predict_refuses(table, complaint):
    model = binary([AGE, X1])
    for predict in (model.predict, python_module(model)["predict"]):
        with pytest.raises(ValueError, match=complaint):
            predict(table)


def test_exports_say_when_class_weights_bent_the_probabilities():
    weighted = scorecard().replace(info={"class_weighted": 1})
    for export in ("to_python", "to_sql", "to_latex"):
        assert "classes were weighted" in getattr(weighted, export)()
        assert "classes were weighted" not in getattr(scorecard(), export)()


def test_writing_python_and_sql_imports_neither_numba_nor_scikit_learn(tmp_path):
    scorecard().save(tmp_path / "model.json")
    program = (
        "import sys, deap_cluster; model = deap_cluster.load(sys.argv[1]); model.to_python(); "
        "model.to_sql(dialect='postgres'); print(*{'numba', 'sklearn', 'sympy'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.json"]).strip()
