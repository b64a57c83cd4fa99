"""Linear genetic programming for classification, after George and Heywood (2006).

>>> toolbox = lgp.make_toolbox(X, y, fitness="cluster")
>>> population, log = lgp.evolve(toolbox.population(n=500), toolbox, ngen=50)
>>> model = toolbox.compile(tools.selBest(population, 1)[0])
"""

from .algorithm import evolve
from .fitness import FITNESSES, BatchFitness
from .program import Program
from .toolbox import make_toolbox

__all__ = ["FITNESSES", "BatchFitness", "Program", "evolve", "make_toolbox"]
