"""Plain Python and the kernel predict the same bits, and only the kernel loads numba."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

from deap_cluster.model.primitives import BUILTINS
from deap_cluster.model.runner import Runner
from deap_cluster.model.terms import Feature, step

EDGES = [np.nan, -np.inf, -1e200, -700.0, -1.0, -1e-9, -0.0, 0.0, 1e-300, 2e-9, 1.0, 2.0, 51.0, 1e100]
FEATURES = [
    Feature(0),
    Feature(1, fill=0.5, offset=0.1, scale=3.0, low=-20.0, high=7.0),
    Feature(2, "in", (0, 2), offset=-1.0),
    Feature(2, "rank", fill=1.5),
    Feature(1, "missing"),
]
SERVING = """
import sys
import numpy as np
from deap_cluster.model.runner import Runner
from deap_cluster.model.terms import Feature, step
runner = Runner([step("exp", Feature(0))])
for _ in range({calls}):
    runner.values(np.ones(({rows}, 1)))
print("numba" in sys.modules)
"""


def test_plain_python_gives_the_kernels_bits():
    import numba  # noqa: F401 - once it is loaded, runners use the kernel

    generator = np.random.default_rng(0)
    edges = np.array(list(itertools.product(EDGES, EDGES, [np.nan, -1, 0, 1, 2, 3])))
    cells = np.vstack([edges, generator.standard_normal((2000, 3)).round(4) * [9, 9, 0]])
    terms = [*FEATURES, 2.5]
    for each in BUILTINS.values():
        terms += [
            step(each, *operands) for operands in itertools.permutations([*FEATURES[:2], 0.7], each.arity)
        ]
    runner = Runner(terms)
    head = generator.standard_normal((3, len(terms) + 1)).round(0) / 3
    assert np.array_equal(runner.plain_values(cells), runner.values(cells))
    assert np.array_equal(runner.plain_scores(cells, head), runner.scores(cells, head))
    assert runner.plain_scores(cells[:0], head).shape == (3, 0)


@pytest.mark.parametrize(("calls", "rows", "loaded"), [(3, 500, False), (100, 1, True), (1, 10**6, True)])
def test_numba_is_loaded_only_for_many_rows_or_many_calls(calls, rows, loaded):
    command = [sys.executable, "-c", SERVING.format(calls=calls, rows=rows)]
    assert subprocess.check_output(command, text=True) == f"{loaded}\n"
