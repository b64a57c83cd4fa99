"""`make_toolbox`: linear GP's operators for teams that have a program for each predicted input."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data.sampling import hashes_of
from ..data.training import TrainingData
from ..evolution.operators import Tournament
from ..evolution.toolbox import Toolbox
from ..lgp.program import MAX_LENGTH, Program, ProgramSpace
from ..lgp.variation import ProgramMutation, SegmentCrossover
from ..model.features import standardised_features
from ..model.primitives import PrimitiveLike, as_primitives
from ..settings import check_count
from .fitness import TeamEvaluation
from .membership import Membership

PRIMITIVES = ("add", "sub", "mul", "min", "max")
_REGISTER_STARTS = (0.0, 0.0, 1.0)  # constants, since a register that began as an input could leak the target
_TOURNAMENT_SIZE = 4
_SEARCH_ROWS = 500


def make_toolbox(
    X: Any,
    *,
    max_programs: int = 64,
    primitives: Iterable[PrimitiveLike] = PRIMITIVES,
    program_length: int = 16,
    sample_weight: Any = None,
    random_state: Any = None,
) -> Toolbox:
    """A toolbox for `lgp.evolve`, with the aliases of `lgp.make_toolbox`. X holds normal rows only.

    max_programs: with more inputs than this, an evenly spaced choice of them is predicted.
    """
    settings: dict[str, Any] = {
        "max_programs": check_count("max_programs", max_programs, 1, 1000),
        "primitives": as_primitives(primitives),
        "program_length": check_count("program_length", program_length, 1, MAX_LENGTH),
    }
    data = TrainingData.of(X, None, sample_weight, task="novelty")
    if all(column.kind == "ignored" for column in data.columns):
        raise ValueError("no column can be used: each is empty, or holds identifiers, dates or free text")
    toolbox = Toolbox(data, random_state, settings)
    features = standardised_features(data)
    count = min(len(features), max_programs)
    targets = [features[k * len(features) // count] for k in range(count)]
    shape = (max(count, 1), program_length)
    space = ProgramSpace([*_REGISTER_STARTS, *features], settings["primitives"], len(_REGISTER_STARTS), shape)
    # At least half of the rows are kept from the programs, to set the threshold on.
    distinct = data.condensed()
    seen = distinct.take(np.flatnonzero(distinct.folds(2) == 0)).condensed(_SEARCH_ROWS)
    is_unseen = ~np.isin(hashes_of(distinct.cells), hashes_of(seen.cells))
    evaluation = TeamEvaluation(space, seen, targets, toolbox.budget)
    mutation = ProgramMutation(space, toolbox.randomness)

    toolbox.define_individuals(Program(np.zeros(space.shape), space), mutation.randomise)
    toolbox.register("evaluate", evaluation)
    toolbox.register("mate", SegmentCrossover(toolbox.randomness))
    toolbox.register("mutate", mutation)
    toolbox.register("select", Tournament(toolbox.randomness, _TOURNAMENT_SIZE))
    toolbox.register("compile", Membership(distinct, is_unseen, features, evaluation))
    return toolbox
