"""A table made ready for the search: its inputs, and the forms that suit it."""

from dataclasses import replace

import numpy as np

from ...data.training import TrainingData
from ...evolution.budget import Budget
from ...model.features import plain_features, standardised_features
from ...model.primitives import ARITHMETIC, Primitive
from ...model.table import Table
from ...model.terms import Feature, Term
from ..interpreter import Interpreter
from ..program import ProgramSpace
from ..rewiring import Menu, Rewiring
from .combination import Combination
from .forms import (
    LAW_ROWS,
    LOGARITHM,
    PRODUCT,
    RECIPROCAL,
    ROOT,
    SIMPLE_NUMBERS,
    STANDARD_SCORES,
    STANDARDISED_SUM,
    SUM,
    Form,
    Shape,
)

_REGISTERS = 6
_TABLE_ROWS = 2048
_MOST_FACTORS = 48  # columns whose powers are fitted all at once
_USABLE_SHARE = 0.8  # of the rows, whose targets a product needs to differ from 0
_LARGEST_LOGARITHM = 20
_ORDINARY_SIZES = (1e-3, 1e7)
_FUNCTION_CHANCES = (0.0, 0.3, 0.5, 0.8)  # that a short menu has each further primitive
_CONSTANTS_CHANCE = 0.6
_ALWAYS = (*ARITHMETIC, "square")


class Problem:
    """Makes the `Form` of each shape, on a sample of the rows or on all of them."""

    def __init__(
        self, data: TrainingData, primitives: tuple[Primitive, ...], length: int, budget: Budget
    ) -> None:
        self.data, self.budget = data, budget
        self._machines: dict[bool, tuple[Interpreter, Rewiring]] = {}
        for standardised in (False, True):
            inputs: list[Term] = [*(standardised_features if standardised else _law_features)(data)]
            space = ProgramSpace(inputs or [0.0], primitives, _REGISTERS, (1, length))
            interpreter = Interpreter(space, Table.of(data, space.inputs), budget)
            self._machines[standardised] = interpreter, Rewiring(space)
        interpreter, self.rewiring = self._machines[False]
        self.space = interpreter.space

        self._factors = _factors_of(self.space, interpreter.table)
        self._nonzero = np.flatnonzero(np.abs(data.targets) > 1e-100 * np.abs(data.targets).max())
        names = {primitive.name for primitive in primitives}
        suits = {
            PRODUCT: len(self._nonzero) >= _USABLE_SHARE * len(data.targets),
            SUM: True,
            STANDARDISED_SUM: True,
            ROOT: data.targets.min() >= 0 or data.targets.max() <= 0,
            LOGARITHM: np.abs(data.targets).max() < _LARGEST_LOGARITHM,
            RECIPROCAL: len(self._nonzero) == len(data.targets),
        }
        self.shapes = [shape for shape, suited in suits.items() if suited and names.issuperset(shape.needs)]

    def usable_rows(self, shape: Shape) -> np.ndarray:
        return self._nonzero if shape == PRODUCT else np.arange(len(self.data.targets))

    def sample(self, shape: Shape, generator: np.random.Generator) -> np.ndarray:
        """The rows for one attempt."""
        rows, count = self.usable_rows(shape), _TABLE_ROWS if shape.standardised else LAW_ROWS
        return rows if len(rows) <= count else np.sort(generator.choice(rows, count, replace=False))

    def menu(self, shape: Shape) -> Menu:
        """The primitives and constants that suit a shape's inputs."""
        if not shape.standardised:
            return Menu(np.arange(len(self.space.primitives)), SIMPLE_NUMBERS)
        # Standardised inputs cross 0, where these have poles and kinks that mean nothing.
        suited = [primitive.name not in ("div", "log", "sqrt", "pow") for primitive in self.space.primitives]
        return Menu(np.flatnonzero(np.array(suited) | (not any(suited))), STANDARD_SCORES)

    def short_menu(self, generator: np.random.Generator) -> Menu:
        """Arithmetic, some of the other primitives, and sometimes no constant but 1."""
        names, chance = self.space.layout["primitives"], generator.choice(_FUNCTION_CHANCES)
        chosen = [name for name in dict.fromkeys(names) if name in _ALWAYS or generator.random() < chance]
        constants = SIMPLE_NUMBERS if generator.random() < _CONSTANTS_CHANCE else np.ones(1)
        return Menu(np.flatnonzero([name in (chosen or names) for name in names]), constants)

    def form(self, shape: Shape, rows: np.ndarray, relative: bool) -> Form:
        interpreter, rewiring = self._machines[shape.standardised]
        if len(rows) < interpreter.table.n_rows:
            interpreter = interpreter.on(interpreter.table.take(rows))
        return Form.of(shape, interpreter, rewiring, relative)

    def start(self, shape: Shape, rows: np.ndarray, evidence: float = LAW_ROWS) -> Combination:
        """The combination that an attempt starts from. A product has a power of each column for free.

        In a search for a law, the rows count as `evidence` observations.
        """
        form = self.form(shape, rows, relative=not shape.standardised)
        form = form if shape.standardised else replace(form, evidence=evidence)
        factors = self._factors if shape == PRODUCT else self._factors[:0]
        parts = form.parts(self.rewiring.inputs(factors), np.ones(len(factors), bool))
        return Combination(form, parts, len(factors)).pruned()


def _law_features(data: TrainingData) -> list[Feature]:
    """The plain columns, but for those in very small or large units, which are divided by a power of 1000.

    Simple constants then suit them, and a protected division does not take them for 0.
    """
    sizes, (low, high) = np.abs(data.ends).max(axis=0), _ORDINARY_SIZES

    def rescaled(feature: Feature) -> Feature:
        if feature.kind != "number" or low < sizes[feature.column] < high:
            return feature
        return feature._replace(scale=10.0 ** (3 * round(np.log10(max(sizes[feature.column], 1e-300)) / 3)))

    return list(map(rescaled, plain_features(data)))


def _factors_of(space: ProgramSpace, table: Table) -> np.ndarray:
    """The inputs that are numbers and never 0, unless there are too many to fit a power of each."""
    numbers = (
        i for i, each in enumerate(space.inputs) if isinstance(each, Feature) and each.kind == "number"
    )
    factors = [i for i in numbers if table.input_values(np.array([i])).all()]
    return np.array(factors if len(factors) <= min(_MOST_FACTORS, table.n_rows // 3) else [], np.int64)
