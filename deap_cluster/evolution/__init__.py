"""What both methods share: individuals, stacked populations, operators, the generation loop and its hooks."""

from .hooks import Hook
from .individual import WORST, Individual, MaxFitness, SizeFitness, Space
from .islands import evolve_islands
from .loop import run_generations
from .operators import Crossover, Evaluation, Mutation, Selection, Tournament
from .run import Run
from .stack import Stack
from .toolbox import Toolbox

__all__ = [
    "WORST",
    "Crossover",
    "Evaluation",
    "Hook",
    "Individual",
    "MaxFitness",
    "Mutation",
    "Run",
    "Selection",
    "SizeFitness",
    "Space",
    "Stack",
    "Toolbox",
    "Tournament",
    "evolve_islands",
    "run_generations",
]
