"""What must hold of a model from a file or a text. Each check raises a ValueError that names the cause."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from ..data.column import DECIMAL, Column
from .losses import HuberLoss, LogLoss, Loss, PoissonLoss, SquaredLoss
from .primitives import LIMIT
from .profiles import Profile
from .terms import Feature

MAX_WEIGHT = 1e200  # so that a sum of weighted terms stays finite


def require(holds: Any, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def check_labels(labels: Sequence[Any]) -> None:
    require(len(set(labels)) == len(labels) > 1, "a classifier needs two or more classes, all different")


def loss_named(name: str, delta: float | None, classes: Any) -> Loss:
    """The loss of a classifier, or of a regression if `classes` is None."""
    require((name == "huber") == (delta is not None), "the loss huber needs a delta, and no other has one")
    if classes is not None:
        require(name == LogLoss.name, f"a classifier's loss is log, not {name[:40]!r}")
        return LogLoss(len(classes))
    if delta is not None:
        require(delta > 0, "the loss huber needs a delta above 0")
        return HuberLoss(delta)
    losses = {loss.name: loss for loss in (SquaredLoss(), PoissonLoss())}
    require(
        name in losses, f"a model without classes has the loss squared, huber or poisson, not {name[:40]!r}"
    )
    return losses[name]


def check_monotonic(monotonic: Mapping[str, int], loss: Loss) -> None:
    require(set(monotonic.values()) <= {1, -1}, "a monotone direction is 1 or -1")
    require(not monotonic or loss.n_scores == 1, "a model of more than two classes has no monotone direction")


def check_column(column: Column) -> None:
    name, categories = repr(column.name[:60]), set(column.categories)
    require(len(categories) == len(column.categories), f"column {name} lists a category twice")
    keys = set(map(column.key, categories))
    require(len(keys) == len(categories), f"column {name} has categories that differ only in case or spaces")
    for spelling, category in column.aliases:
        require(
            not category or category in categories, f"column {name} has no category for {spelling[:40]!r}"
        )
    if column.match == "number":
        are_numbers = all(key in ("true", "false") or DECIMAL.fullmatch(key) for key in keys)
        require(keys and are_numbers, f"column {name} matches by number, so its categories must be numbers")


def check_feature(feature: Feature, columns: Sequence[Column], name: str) -> None:
    require(0 <= feature.column < len(columns), f"{name} reads a column that does not exist")
    column = columns[feature.column]
    fits = {
        "number": column.kind == "number",
        "in": column.kind == "category",
        "rank": column.kind == "category" and column.ordered and column.categories,
        "missing": column.kind != "ignored",
    }
    codes = (-1, *feature.categories, len(column.categories))
    codes_fit = bool(feature.categories) == (feature.kind == "in") and all(a < b for a, b in pairwise(codes))
    require(fits[feature.kind] and codes_fit, f"{name} does not fit column {column.name[:60]!r}")
    require(-LIMIT <= feature.low <= feature.high <= LIMIT, f"{name} has limits out of order or out of range")
    require(feature.scale != 0, f"{name} has a scale of 0")


def check_profile(profile: Profile, column: Column) -> None:
    if column.kind == "category" and profile.shares:
        fits = not profile.edges and len(profile.shares) == len(column.categories)
        fits = fits and profile.typical in range(len(column.categories))
    else:
        fits = len(profile.shares) in (0, len(profile.edges)) and all(
            a < b for a, b in pairwise(profile.edges)
        )
        fits = fits and (bool(profile.edges) or profile.missing == 1 or column.kind == "date")
        fits = fits and (column.kind != "category" or not profile.edges)
    shares_fit = all(0 <= share <= 1 for share in (profile.missing, *profile.shares))
    require(fits and shares_fit, f"the profile of {column.name[:60]!r} does not fit that column")
