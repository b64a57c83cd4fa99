"""The workbook, as LibreOffice calculates it and as its reader finds it."""

import math

import numpy as np
import openpyxl
import pandas as pd
import pytest
from export_cases import (
    APPLICANTS,
    NO_WAVES,
    PAIRS,
    ROWS,
    TEXT_CELLS,
    TYPED_CELLS,
    every_primitive,
    scorecard,
)
from export_engines import assert_agrees, from_rows, recalculated
from hypothesis import given
from model_shapes import AGE, COLUMNS, awkward_model, binary, deep_model, examples, models, tables

from deap_cluster.data.column import Column
from deap_cluster.data.training import TrainingData
from deap_cluster.fitted import Model
from deap_cluster.model.terms import Feature

BOOLEAN = '"TRUE";"TRUE";"FALSE"'  # to LibreOffice, a boolean is a number in this format


def paste(model, cells, path):
    """As a user would: over the inputs of a model of one column."""
    name = model.columns[model.used_columns[0]].name
    model.to_excel(path, {name: [None] * len(cells)})
    book = openpyxl.load_workbook(path)
    for row, value in enumerate(pd.Series(cells).tolist(), start=2):
        cell = book["Model"].cell(row, 1, None if pd.isna(value) else value)
        cell.number_format = BOOLEAN if isinstance(value, bool) else "General"
    book.save(path)
    return model, pd.DataFrame({name: cells})


@pytest.fixture(scope="module")
def workbooks(tmp_path_factory):
    """Models, their rows, and the calculated first sheet of each."""
    folder = tmp_path_factory.mktemp("workbooks")
    many = Column("town", "category", tuple(f"town number {n}" for n in range(500)), ordered=True)
    towns = binary(
        [Feature(0, "in", tuple(range(0, 500, 2))), Feature(0, "rank")], [1.0, -0.01], columns=[many]
    )
    cases = [
        (scorecard(), APPLICANTS),
        *((scorecard().replace(threshold=threshold), APPLICANTS) for threshold in (0, 0.2, 0.8, 1)),
        (towns, pd.DataFrame({"town": [*many.categories[::55], "other"]})),
        (
            binary([Feature(0, "missing")], columns=[Column("on", "date")]),
            pd.DataFrame({"on": ["2020", None]}),
        ),
        awkward_model(),
        (every_primitive(NO_WAVES), PAIRS),
        (every_primitive(), ROWS),
        (deep_model(), ROWS),
        (binary([], bias=0.3), ROWS),
    ]

    @examples(16)
    @given(models(NO_WAVES) | models(NO_WAVES, regression=True), tables())
    def collect(model, table):
        cases.append((model, table))

    collect()
    for number, (model, table) in enumerate(cases):
        model.to_excel(folder / f"{number}.xlsx", table)
    numbers = Model(COLUMNS, None, [AGE], [[1.0]], [0.0]), ["7", " 2.5 ", " ", "NaN", "n/a", "True", True, 3]
    for model, cells in [*TEXT_CELLS, *TYPED_CELLS, numbers]:
        cases.append(paste(model, cells, folder / f"{len(cases)}.xlsx"))
    sheets = recalculated([folder / f"{number}.xlsx" for number in range(len(cases))], folder)
    return [(*case, sheet) for case, sheet in zip(cases, sheets, strict=True)]


def test_the_results_agree(workbooks):
    for model, table, (headings, *rows) in workbooks:
        at = len(model.used_columns)
        assert headings[:at] == [model.columns[place].name for place in model.used_columns]
        assert_agrees(model, table, from_rows(model, [row[at:] for row in rows]))


def test_the_contributions_are_the_models(workbooks):
    for model, table, (headings, *rows) in workbooks:
        at = headings.index("baseline")
        found = np.array([row[at : at + 1 + len(model.terms)] for row in rows], float)
        labels = model.predict(table).tolist() if len(model.biases) > 1 else [None] * len(table)
        by_label = {label: model.contributions(table, label=label) for label in set(labels)}
        expected = [by_label[label].iloc[row] for row, label in enumerate(labels)]
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
        names = [f"contribution of {name[:1000]}" for name in expected[0].index[1:]]
        assert [each.rstrip("_") for each in headings[at + 1 :][: len(names)]] == [
            n.rstrip("_") for n in names
        ]


def test_it_opens_on_a_typical_row_with_drop_down_lists_and_shows_the_formula(tmp_path):
    X = pd.DataFrame({"age": [20, 30, 45, 50, 90], "job": ["=1+1", "nurse", "nurse", "nurse", "cook"]})
    data = TrainingData.of(X, [0, 1, 0, 1, 1], None, task="classification")
    model = Model.trained(data, [Feature(0), Feature(1, "in", (0, 1))], [[0.1, 2.0]], [-4.0])
    model.to_excel(tmp_path / "model.xlsx")
    book = openpyxl.load_workbook(tmp_path / "model.xlsx")

    headings, example = book["Model"].values
    assert headings[:6] == ("age", "job", "prediction", "probability_0", "probability_1", "score")
    assert example[:2] == (45, "nurse")
    assert all(cell.startswith("=") for cell in example[2:])
    assert str(model) in "\n".join(line or "" for (line,) in book["Formula"].values)
    [choices] = [rule for rule in book["Model"].data_validations.dataValidation if rule.type == "list"]
    assert "B2" in choices.sqref
    listed = [cell for (cell,) in book["Names"][choices.formula1.removeprefix("Names!")]]
    assert [(cell.value, cell.data_type) for cell in listed] == [("=1+1", "s"), ("cook", "s"), ("nurse", "s")]


def test_a_workbook_past_its_limit_is_refused_and_harms_no_file(tmp_path):
    path = tmp_path / "model.xlsx"
    path.write_text("mine")
    with pytest.raises(ValueError, match="formulas, but the limit"):
        deep_model().to_excel(path, {"age": np.full(100_000, math.pi), "x1": np.zeros(100_000)})
    assert path.read_text() == "mine"
