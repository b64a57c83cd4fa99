"""Pictures of runs and models. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from .diagrams import data_flow, network
from .rows import class_outputs, decision_boundary, term_effects
from .runs import convergence, front, stage_clusters

__all__ = [
    "class_outputs",
    "convergence",
    "data_flow",
    "decision_boundary",
    "front",
    "network",
    "stage_clusters",
    "term_effects",
]
