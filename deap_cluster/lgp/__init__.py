"""Linear genetic programming, for classification after George and Heywood (2006), and for regression.

>>> toolbox = lgp.make_toolbox(X, y, fitness="cluster")
>>> population, log = lgp.evolve(toolbox.population(n=500), toolbox, ngen=50)
>>> model = toolbox.compile(tools.selBest(population, 1)[0])
"""

from ..evolution.objective import BatchFitness
from .algorithm import evolve
from .fitness import FITNESSES
from .instructions import Instruction
from .program import Program
from .toolbox import make_toolbox

__all__ = ["FITNESSES", "BatchFitness", "Instruction", "Program", "evolve", "make_toolbox"]
