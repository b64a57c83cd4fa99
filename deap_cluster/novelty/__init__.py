"""One-class linear GP: each program predicts one input from the other columns of the normal rows.

A row is normal when its inputs, and the programs' errors on it, all have a high Gaussian membership.

>>> toolbox = novelty.make_toolbox(X)
>>> population, log = lgp.evolve(toolbox.population(n=100), toolbox, ngen=60)
>>> model = toolbox.compile(tools.selBest(population, 1)[0], contamination=0.05)
"""

from .toolbox import PRIMITIVES, make_toolbox

__all__ = ["PRIMITIVES", "make_toolbox"]
