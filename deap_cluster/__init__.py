"""Evolve classifiers small enough to read."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets, formula, lgp, novelty, plot, punn
    from .estimators.formula import FormulaClassifier
    from .estimators.lgp import LGPClassifier
    from .estimators.novelty import LGPNoveltyDetector
    from .estimators.punn import PUNNClassifier
    from .model.model import Model
    from .model.storage import load

__version__ = "0.1.0"
__all__ = [
    "FormulaClassifier",
    "LGPClassifier",
    "LGPNoveltyDetector",
    "Model",
    "PUNNClassifier",
    "datasets",
    "formula",
    "lgp",
    "load",
    "novelty",
    "plot",
    "punn",
]

_HOMES = {
    "FormulaClassifier": ".estimators.formula",
    "LGPClassifier": ".estimators.lgp",
    "LGPNoveltyDetector": ".estimators.novelty",
    "PUNNClassifier": ".estimators.punn",
    "Model": ".model.model",
    "load": ".model.storage",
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
