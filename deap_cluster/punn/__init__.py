"""Product-unit networks evolved by HEPCD for labels or numbers, after Martínez-Estudillo et al. (2007).

>>> toolbox = punn.make_toolbox(X, y)
>>> stage = punn.HEPCD(toolbox)
>>> population, log = punn.evolve(toolbox.population(n=1000), toolbox, ngen=200, hooks=[stage])
>>> model = toolbox.compile(stage.best)
"""

from .algorithm import evolve
from .hepcd import HEPCD, Stage
from .network import Network
from .toolbox import make_toolbox

__all__ = ["HEPCD", "Network", "Stage", "evolve", "make_toolbox"]
