"""Pictures of runs and models.

Each function draws on `ax`, or on a new figure, and returns the Axes. `column_effects` returns a figure.
"""

from .diagrams import data_flow, network
from .effects import column_effect, column_effects, decision
from .rows import class_outputs, decision_boundary, term_effects
from .runs import convergence, front, stage_clusters

__all__ = [
    "class_outputs",
    "column_effect",
    "column_effects",
    "convergence",
    "data_flow",
    "decision",
    "decision_boundary",
    "front",
    "network",
    "stage_clusters",
    "term_effects",
]
