"""A short sum of readable terms, for classes or numbers.

>>> toolbox = formula.make_toolbox(X, y)
>>> population, log = formula.evolve(toolbox.population(n=1), toolbox)
>>> model = toolbox.compile(population[0])
"""

from .algorithm import evolve
from .individual import Formula
from .score_test import ScoreTest
from .toolbox import make_toolbox

__all__ = ["Formula", "ScoreTest", "evolve", "make_toolbox"]
