"""The search behind `LGPRegressor`: short programs evolve as the parts of one formula.

part: a program whose output, or the logarithm of that, is one summand.
shape: how the sum of the parts becomes a prediction, such as by taking its root.
form: a shape on some rows, which is a least-squares problem.
combination: the best weighted sum of some parts in a form.
attempt: the generations that improve one combination.
candidate: the formula that an attempt ends with, judged on all rows. A record is the best one for a shape.
"""

from .algorithm import PRIMITIVES, evolve, make_toolbox
from .finishing import finished_model

__all__ = ["PRIMITIVES", "evolve", "finished_model", "make_toolbox"]
