"""An attempt: one combination of parts, and the programs that are bred to improve it."""

from dataclasses import dataclass, replace

import numpy as np

from ..rewiring import Chances, Menu
from .combination import Combination
from .forms import Parts, Shape
from .tuning import with_new_constants, with_tuned_constants

_FINALISTS = 24
_MOVES = 3  # in a generation
_PATIENCE = 8  # generations without progress
_TUNING_TIMES = (3,)  # generations without progress
_LONGEST_TURN = 30  # generations, for the standardised sum, which could go on improving for long
_LAW_PROGRESS = 0.1  # a fall in the logarithm of the error
_SMALL_PROGRESS = 1.0  # nats
_FROM_PARTS, _FROM_INPUTS = 0.4, 0.15  # shares of the offspring; the rest descend from the population
_OVERHEAD = 800  # a program costs about as much as this many rows do


def distinct_best(errors: np.ndarray, count: int) -> np.ndarray:
    """The places of the lowest values, one for each value that differs by more than rounding."""
    return np.unique(errors.astype(np.float32), return_index=True)[1][:count]


@dataclass(frozen=True)
class Attempt:
    """`age` counts generations, and `idle` those since the length last fell well below `milestone`."""

    combination: Combination
    rows: np.ndarray
    menu: Menu
    max_parts: int
    milestone: float = np.inf
    idle: int = 0
    age: int = 0

    @property
    def shape(self) -> Shape:
        return self.combination.form.shape

    @property
    def is_over(self) -> bool:
        return self.idle >= _PATIENCE or (self.shape.standardised and self.age >= _LONGEST_TURN)

    @property
    def work(self) -> int:
        """A measure of the time spent that does not depend on the machine."""
        return self.age * (len(self.rows) + _OVERHEAD)

    def errors(self, programs: np.ndarray) -> np.ndarray:
        """The share of the variance left unexplained with each program's help, raised by the parts' cost."""
        lengths = self.combination.lengths_with(programs, self.max_parts).min(axis=0)
        return np.exp(np.minimum(2 * lengths / self.combination.form.evidence, 80))

    def given(self, parts: Parts) -> "Attempt":
        """With these parts too, less any that do not pay."""
        old = self.combination
        combination = Combination(old.form, old.parts.joined(parts), old.n_fixed).pruned()
        return replace(
            self, combination=combination if self.shape.standardised else with_tuned_constants(combination)
        )

    def offered(self, programs: np.ndarray) -> "Attempt":
        """After as many of these programs as help have joined."""
        return replace(self, combination=self.combination.adopting(programs, self.max_parts, len(programs)))

    def advanced(self, programs: np.ndarray, errors: np.ndarray, generator: np.random.Generator) -> "Attempt":
        """After a generation, whose best programs join the combination if they help."""
        combination = self.combination.adopting(
            programs[distinct_best(errors, _FINALISTS)], self.max_parts, _MOVES
        )
        if self.idle in _TUNING_TIMES:
            combination = with_tuned_constants(combination)
            if not self.shape.standardised:
                combination = with_new_constants(combination, generator)
        seeks_law = not (self.shape.standardised or combination.is_exact)
        needed = _LAW_PROGRESS * combination.form.evidence / 2 if seeks_law else _SMALL_PROGRESS
        older = replace(self, combination=combination, age=self.age + 1, idle=self.idle + 1)
        if combination.length < self.milestone - needed:
            return replace(older, milestone=combination.length, idle=0)
        return older

    def new_programs(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """Small random programs."""
        rewiring = self.combination.form.rewiring
        programs = rewiring.inputs(generator.integers(len(rewiring.space.inputs), size=count))
        self._edit(programs, programs, generator)
        return programs

    def vary(self, programs: np.ndarray, generator: np.random.Generator) -> None:
        """Turn selected programs into offspring. Some give way to the present parts, and some to inputs."""
        combination, rewiring = self.combination, self.combination.form.rewiring
        parts = combination.parts.programs[combination.n_fixed :]
        donors = np.concatenate([parts, programs[-max(len(parts), 4) :]])
        n_inputs, n_parts = int(_FROM_INPUTS * len(programs)), int(_FROM_PARTS * len(programs))
        programs[:n_inputs] = rewiring.inputs(generator.integers(len(rewiring.space.inputs), size=n_inputs))
        if len(parts):
            programs[n_inputs : n_inputs + n_parts] = parts[np.arange(n_parts) % len(parts)]
        self._edit(programs, donors, generator)

    def _edit(self, programs: np.ndarray, donors: np.ndarray, generator: np.random.Generator) -> None:
        rows, partners = np.arange(len(programs)), generator.integers(len(donors), size=len(programs))
        seed = int(generator.integers(2**63))
        self.combination.form.rewiring.edit(programs, rows, donors, partners, self.menu, Chances(), seed)
