"""Evolve models small enough to read."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets, formula, lgp, novelty, plot, punn
    from .estimators.formula import FormulaClassifier, FormulaRegressor
    from .estimators.lgp import LGPClassifier, LGPRegressor
    from .estimators.novelty import LGPNoveltyDetector
    from .estimators.punn import PUNNClassifier, PUNNRegressor
    from .evolution import HEPCD, evolve, evolve_islands
    from .experiments import compare
    from .fitted import Model, load, parse

__version__ = "0.2.0"
__all__ = [
    "HEPCD",
    "FormulaClassifier",
    "FormulaRegressor",
    "LGPClassifier",
    "LGPNoveltyDetector",
    "LGPRegressor",
    "Model",
    "PUNNClassifier",
    "PUNNRegressor",
    "compare",
    "datasets",
    "evolve",
    "evolve_islands",
    "formula",
    "lgp",
    "load",
    "novelty",
    "parse",
    "plot",
    "punn",
]

_HOMES = {
    "FormulaClassifier": ".estimators.formula",
    "FormulaRegressor": ".estimators.formula",
    "LGPClassifier": ".estimators.lgp",
    "LGPRegressor": ".estimators.lgp",
    "LGPNoveltyDetector": ".estimators.novelty",
    "PUNNClassifier": ".estimators.punn",
    "PUNNRegressor": ".estimators.punn",
    "Model": ".fitted",
    "load": ".fitted",
    "parse": ".fitted",
    "HEPCD": ".evolution",
    "evolve": ".evolution",
    "evolve_islands": ".evolution",
    "compare": ".experiments",
}


def __getattr__(name: str) -> Any:
    # Importing numba and scikit-learn takes a second, which `deap-cluster --help` must not pay.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name in __all__:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
