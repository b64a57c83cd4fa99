"""The search behind `LGPRegressor`: short programs evolve as the parts of one formula."""

from .algorithm import PRIMITIVES, evolve, make_toolbox
from .finishing import finished_model

__all__ = ["PRIMITIVES", "evolve", "finished_model", "make_toolbox"]
