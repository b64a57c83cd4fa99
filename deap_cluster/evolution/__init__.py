"""What the methods share: individuals, stacked populations, operators, the generation loop and its hooks.

`evolve`, `evolve_islands` and `HEPCD` also work on any plain DEAP toolbox.
"""

from .budget import Budget
from .generation import Generation, evolve
from .hepcd import HEPCD, Stage
from .individual import WORST, Individual, MaxFitness, SizeFitness, Space
from .islands import evolve_islands
from .lexicase import Lexicase
from .loop import run_generations
from .objective import BatchFitness
from .operators import Crossover, Evaluation, Mutation, Selection, Tournament
from .run import Hook, Run
from .stack import Stack
from .table_evaluation import TableEvaluation
from .table_toolbox import TableToolbox
from .toolbox import Toolbox

__all__ = [
    "HEPCD",
    "WORST",
    "BatchFitness",
    "Budget",
    "Crossover",
    "Evaluation",
    "Generation",
    "Hook",
    "Individual",
    "Lexicase",
    "MaxFitness",
    "Mutation",
    "Run",
    "Selection",
    "SizeFitness",
    "Space",
    "Stack",
    "Stage",
    "TableEvaluation",
    "TableToolbox",
    "Toolbox",
    "Tournament",
    "evolve",
    "evolve_islands",
    "run_generations",
]
