"""A series of attempts, and the best formula that they have found for each shape."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...evolution.operators import Evaluation
from ...randomness import Randomness
from ..rewiring import Menu
from .attempts import Attempt, distinct_best
from .candidates import Candidate, candidate_of
from .combination import Combination
from .forms import LAW_ROWS, PRODUCT, Parts, Shape
from .problem import Problem
from .schedule import Schedule

_LAW_PARTS = (1, 2, 2, 2, 3, 3, 4, 6, 8)  # the limits that attempts at a law draw from
_LAW_EVIDENCE = (24, 48, 128)  # and the observations that their rows count as
_OPENING_OFFERS = 64


class Record(NamedTuple):
    """Parts, whether they fitted an attempt's rows exactly, and the formula that they give on all rows."""

    parts: Parts
    was_exact: bool
    candidate: Candidate


class Search(Evaluation):
    """The state of a search. As `toolbox.evaluate`, it gives the present attempt's `errors`."""

    def __init__(self, problem: Problem, randomness: Randomness, max_parts: int) -> None:
        self.problem = problem
        self.randomness = randomness
        self.max_parts = min(max_parts, max(len(problem.data.targets) // 3, 1))
        self.schedule = Schedule()
        self.records: dict[Shape, Record] = {}
        # The same rows for every seed, so that a checkpoint's first generation can be checked.
        self.attempt = self._new_attempt(problem.shapes[0], np.random.default_rng(0))

    def values(self, genes: np.ndarray) -> np.ndarray:
        self.problem.space.check(genes)
        return self.attempt.errors(genes[:, 0])[:, None]

    def randomise(self, genes: np.ndarray) -> None:
        """Fill a stack of genes with small programs."""
        genes[:, 0] = self.attempt.new_programs(len(genes), self.randomness.generator())

    @property
    def best(self) -> Record:
        return min(self.records.values(), key=lambda record: record.candidate.length)

    def open(self, programs: np.ndarray) -> None:
        """Give each shape a first record, from the columns alone and from the first population."""
        generator = self.randomness.generator()
        for shape in self.problem.shapes:
            if self.problem.budget.seconds_left() <= 0 and not shape.standardised:
                continue
            attempt = self._new_attempt(shape, generator)
            numbers = generator.permutation(len(self.problem.space.inputs))[: len(programs)]
            offers = np.concatenate([self.problem.rewiring.inputs(numbers), programs])
            self.conclude(attempt.offered(offers[distinct_best(attempt.errors(offers), _OPENING_OFFERS)]))
            # The best programs of an earlier fit come first, and may help only together.
            earlier = programs[: self.max_parts]
            parts = attempt.combination.form.parts(earlier, np.zeros(len(earlier), bool))
            self.conclude(attempt.offered(earlier) if shape == PRODUCT else attempt.given(parts))

    def conclude(self, attempt: Attempt) -> None:
        """Fit an attempt's parts to all rows, and keep them if they are the best for their shape."""
        record = self._record(attempt.shape, attempt.combination.parts, attempt.combination.is_exact)
        if (
            attempt.shape not in self.records
            or record.candidate.length < self.records[attempt.shape].candidate.length
        ):
            self.records = self.records | {attempt.shape: record}

    def _record(self, shape: Shape, parts: Parts, was_exact: bool) -> Record:
        form = self.problem.form(shape, self.problem.usable_rows(shape), relative=was_exact)
        return Record(parts, was_exact, candidate_of(Combination(form, parts).pruned(), self.problem.data))

    def restart(self) -> None:
        """End the attempt and begin another, afresh or from some of the parts of a record."""
        self.conclude(self.attempt)
        generator = self.randomness.generator()
        schedule = self.schedule.after(self.attempt.shape, self.attempt.work)
        shape, builds_on_record = schedule.choose({key: each.candidate for key, each in self.records.items()})
        # A law hides among its approximations. Dearer or fewer parts, and fewer primitives, thin those out.
        attempt = self._new_attempt(shape, generator, float(generator.choice(_LAW_EVIDENCE)))
        if builds_on_record:
            parts = self.records[shape].parts
            share = generator.uniform(0.5, 1.5) if shape.standardised else generator.uniform(0.3, 1.0)
            attempt = attempt.given(parts.take(generator.random(len(parts.costs)) < share))
        elif not shape.standardised:
            max_parts = min(int(generator.choice(_LAW_PARTS)), self.max_parts)
            attempt = replace(attempt, max_parts=max_parts, menu=self.problem.short_menu(generator))
        self.schedule, self.attempt = schedule, attempt

    def _new_attempt(
        self, shape: Shape, generator: np.random.Generator, evidence: float = LAW_ROWS
    ) -> Attempt:
        rows = self.problem.sample(shape, generator)
        max_parts = self.max_parts if shape.standardised else min(_LAW_PARTS[-1], self.max_parts)
        return Attempt(self.problem.start(shape, rows, evidence), rows, self.problem.menu(shape), max_parts)

    def state(self) -> Any:
        attempt, combination = self.attempt, self.attempt.combination
        return {
            "schedule": list(self.schedule),
            "records": [[key.name, list(each.parts), each.was_exact] for key, each in self.records.items()],
            "combination": [attempt.shape.name, list(combination.parts), combination.n_fixed],
            "rows": attempt.rows,
            "evidence": combination.form.evidence,
            "menu": list(attempt.menu),
            "counts": [attempt.max_parts, attempt.milestone, attempt.idle, attempt.age],
        }

    def restore(self, state: Any) -> None:
        shapes = {shape.name: shape for shape in self.problem.shapes}
        self.schedule = Schedule(*state["schedule"])
        self.records = {
            shapes[name]: self._record(shapes[name], Parts(*parts), was_exact)
            for name, parts, was_exact in state["records"]
        }
        name, parts, n_fixed = state["combination"]
        form = self.problem.start(shapes[name], state["rows"], state["evidence"]).form
        combination = Combination(form, Parts(*parts), n_fixed)
        self.attempt = Attempt(combination, state["rows"], Menu(*state["menu"]), *state["counts"])
